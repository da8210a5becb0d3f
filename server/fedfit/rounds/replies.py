"""Checking a round's replies, and adding them up."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fedfit_common.errors import BadInput, CheckFailed, Refused, TooFar, error_for
from fedfit_common.rounds import RINGS
from fedfit_common.trust.certificates import holder_of
from fedfit_common.trust.masks import unmask
from fedfit_common.trust.rings import WIDE, Ring
from fedfit_common.trust.signatures import check_reply
from fedfit_common.wire import Array, digest, encode, length
from fedfit_common.wire.v1 import rounds_pb2 as wire

EXPECTED = {
    "consent": ("accepted",),
    "open": ("opened", "unjudged"),
    "count": ("values",),
    "tell": ("told",),
    "verdict": ("accepted", "needs_counts"),
    "compute": ("values", "needs_counts", "too_far"),
}
DECLINED = ("refusal", "failure", "lost")

Inboxes = Mapping[str, Sequence[wire.Sealed]]


class SitesRefused(Refused):
    """With every breach that each site gave."""

    refusals: Mapping[str, Sequence[wire.Refusal]]


class AttemptLost(Exception):
    """A site has lost its keys or state, so the study must start again."""


def total_of(request: wire.Request, replies: Mapping[str, wire.Reply]) -> Array | None:
    """Nothing is added unless every reply is for this design and has the length asked for."""
    if not replies or any(not each.HasField("values") or _fault(request, each) for each in replies.values()):
        return None
    values, ring = [reply.values for _, reply in sorted(replies.items())], _ring(request)
    return encode(unmask(values, ring) if ring else sum(np.frombuffer(each, "<f8") for each in values))


def hashes_of(outcome: wire.Outcome) -> dict[str, str]:
    return {site: digest(reply).hex() for site, reply in sorted(outcome.replies.items())}


def check_signatures(
    request_hash: bytes, hashes: Mapping[str, str], outcome: wire.Outcome, certificates: Mapping[str, bytes]
) -> None:
    for site, reply_hash in hashes.items():
        if site not in certificates or holder_of(certificates[site]).name != site:
            raise CheckFailed(f"The reply of {site} has no certificate of that site.")
        check_reply(certificates[site], request_hash, bytes.fromhex(reply_hash), outcome.signatures.get(site, b""))


def _ring(request: wire.Request) -> Ring | None:
    return WIDE if request.HasField("count") else RINGS.get(request.compute.encoding)


def _fault(request: wire.Request, reply: wire.Reply) -> str:
    kind = reply.WhichOneof("kind")
    if kind in DECLINED:
        return ""
    if kind not in EXPECTED[str(request.WhichOneof("kind"))]:
        return "was of the wrong kind"
    if kind != "values":
        return ""
    if reply.design_hash != request.design_hash:
        return "was for another design"
    data, ring = reply.values, _ring(request)
    numbers = 1 if request.HasField("count") else length(request.compute.quantities)
    if len(data) != numbers * (ring.size if ring else 8):
        return "had the wrong shape"
    if not ring and not np.isfinite(np.frombuffer(data, "<f8")).all():
        return "held a number that is not finite"
    return ""


def check_replies(request: wire.Request, outcome: wire.Outcome, asked: Collection[str]) -> None:
    """Raises what the sites said in place of an answer. Sites that said the same are named together."""
    failures: dict[tuple[int, str], list[str]] = defaultdict(list)
    refusals: dict[tuple[str, ...], list[str]] = defaultdict(list)
    replies = sorted(outcome.replies.items())
    for site, reply in replies:
        if not outcome.HasField("total") and (fault := _fault(request, reply)):
            message = f"Its reply {fault}, and was not used. Check that the site runs the same version of fedfit."
            failures[BadInput.exit_status, message].append(site)
        elif reply.HasField("failure"):
            failures[reply.failure.exit_status, reply.failure.message].append(site)
        elif reply.HasField("refusal"):
            refusals[reply.refusal.rule, reply.refusal.term, reply.refusal.reason, reply.refusal.remedy].append(site)
    if failures:
        lines = [f"At {_named(sites)}: {message}" for (_, message), sites in failures.items()]
        raise error_for(next(iter(failures))[0], "\n".join(lines))
    if refusals:
        refused = SitesRefused(
            "\n".join(
                f"Refused by {_named(sites)} under the `{rule}` rule, for {_quoted(term)}: {reason}.\n"
                f"What to do: {remedy}."
                for (rule, term, reason, remedy), sites in refusals.items()
            ),
            by={site: rule for (rule, *_), sites in refusals.items() for site in sites},
        )
        refused.refusals = {site: [each.refusal, *each.refusal.more] for site, each in replies if site in refused.by}
        raise refused
    if absent := sorted(set(asked) - set(outcome.replies)):
        raise CheckFailed(f"Round {request.round} lacks a reply from {_named(absent)}.")
    if any(reply.HasField("lost") for _, reply in replies):
        raise AttemptLost
    for site, reply in sorted(replies, key=lambda each: each[1].too_far.null_model):
        if reply.HasField("too_far"):
            raise TooFar(site, null_model=reply.too_far.null_model, undefined=reply.too_far.undefined)


def _named(sites: list[str]) -> str:
    more = f" and {len(sites) - 8} more" if len(sites) > 8 else ""
    return f"site{'s' * (len(sites) > 1)} {', '.join(sites[:8])}{more}"


def _quoted(term: str) -> str:
    return term if term.startswith("the ") else f"`{term}`"
