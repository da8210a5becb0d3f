"""Checking a round's replies, and adding them up."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fedfit.methods.federation import TooFar
from fedfit_common.errors import Refused, error_for
from fedfit_common.trust.masks import unmask
from fedfit_common.wire.arrays import encode, length
from fedfit_common.wire.rounds import RINGS
from fedfit_common.wire.v1 import rounds_pb2 as wire

EXPECTED = {"open": "opened", "count": "accepted", "verdict": "accepted", "compute": "values"}
DECLINED = ("refusal", "failure", "lost", "too_far", "needs_counts")


class AttemptLost(Exception):
    """A site has lost its keys or state, so the study must start again."""


def combine(request: wire.Request, replies: Mapping[str, wire.Reply]) -> wire.Outcome:
    """Nothing is added unless every reply is for this design and has the length asked for."""
    outcome = wire.Outcome()
    ring = RINGS.get(request.compute.encoding)
    values = []
    for site, reply in sorted(replies.items()):
        data = reply.values
        if fault := _fault(request, reply, data):
            message = f"Its reply {fault}, and was not used. Check that the site runs the same version of fedfit."
            reply = wire.Reply(failure=wire.Failure(exit_status=2, message=message))
        elif reply.HasField("values"):
            values.append(data)
            if ring:
                reply = wire.Reply(values=b"", outbox=reply.outbox, bindings=reply.bindings)
        outcome.replies[site].CopyFrom(reply)
    if len(values) == len(replies):
        total = unmask(values, ring) if ring else sum(np.frombuffer(each, "<f8") for each in values)
        outcome.total.CopyFrom(encode(total))
    return outcome


def _fault(request: wire.Request, reply: wire.Reply, data: bytes) -> str:
    kind = reply.WhichOneof("kind")
    if kind in DECLINED and not (request.HasField("open") and kind in ("too_far", "needs_counts")):
        return ""
    if kind != EXPECTED[str(request.WhichOneof("kind"))]:
        return "was of the wrong kind"
    if reply.design_hash != request.design_hash:
        return "was for another design"
    if kind == "values":
        ring = RINGS.get(request.compute.encoding)
        if len(data) != length(request.compute.quantities) * (ring.size if ring else 8):
            return "had the wrong shape"
        if not ring and not np.isfinite(np.frombuffer(data, "<f8")).all():
            return "held a number that is not finite"
    return ""


def check_replies(outcome: wire.Outcome) -> None:
    """Raises what the sites said in place of an answer. Sites that said the same are named together."""
    failures: dict[tuple[int, str], list[str]] = defaultdict(list)
    refusals: dict[tuple[str, ...], list[str]] = defaultdict(list)
    replies = sorted(outcome.replies.items())
    for site, reply in replies:
        if reply.HasField("failure"):
            failures[reply.failure.exit_status, reply.failure.message].append(site)
        elif reply.HasField("refusal"):
            refusals[reply.refusal.rule, reply.refusal.term, reply.refusal.reason, reply.refusal.remedy].append(site)
    if failures:
        lines = [f"At {_named(sites)}: {message}" for (_, message), sites in failures.items()]
        raise error_for(next(iter(failures))[0], "\n".join(lines))
    if refusals:
        raise Refused(
            "\n".join(
                f"Refused by {_named(sites)} under the `{rule}` rule, for {_quoted(term)}: {reason}.\n"
                f"What to do: {remedy}."
                for (rule, term, reason, remedy), sites in refusals.items()
            ),
            by={site: rule for (rule, *_), sites in refusals.items() for site in sites},
        )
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
