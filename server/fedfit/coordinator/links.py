"""Where a round's replies come from: the live sites, with every round logged, or the log itself."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, MutableSequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from google.protobuf.message import Message

from fedfit.coordinator.hub import Patience
from fedfit.rounds.replies import AttemptLost, Inboxes, check_signatures, hashes_of, total_of
from fedfit_common.errors import BadInput, CheckFailed
from fedfit_common.rounds import head_from_wire, head_to_wire, request_name
from fedfit_common.trust.audit import JSON, Journal
from fedfit_common.trust.audit.records import head_to_json
from fedfit_common.trust.audit.rounds import LoggedRound
from fedfit_common.trust.certificates import Credentials, holder_of
from fedfit_common.trust.signatures import sign_request
from fedfit_common.wire import (
    Array,
    AttendRequest,
    AttendResponse,
    Open,
    Outcome,
    Request,
    Standing,
    decode,
    digest,
    serialised,
)


class Sites(Protocol):
    """The hub, or a simulation's sites."""

    certificates: dict[str, bytes]
    standings: dict[str, Standing]

    def gather(self, sites: Collection[str], patience: Patience) -> None: ...

    def exchange(
        self, study: str, envelopes: Mapping[str, AttendResponse], patience: Patience
    ) -> dict[str, AttendRequest]: ...

    def announce(self, envelopes: Mapping[str, AttendResponse]) -> None: ...


@dataclass(frozen=True)
class Station:
    """What all of a coordinator's studies share."""

    sites: Sites
    audit: Journal
    credentials: Callable[[], Credentials]
    # The fingerprints of the enrolled sites.
    directory: Callable[[], Mapping[str, str]]


class Watcher(Protocol):
    """One study's run."""

    interrupt: threading.Event

    def report(self, progress: str, waiting: bool) -> None: ...

    def insist(self, write: Callable[[], object]) -> object:
        """Repeats a write until it succeeds."""


class LiveLink:
    def __init__(self, station: Station, run: Watcher, timeout: float, logged: Iterable[LoggedRound] = ()) -> None:
        """`logged` holds this attempt's rounds from before a restart."""
        self._station, self._run, self._timeout, self._logged = station, run, timeout, deque(logged)
        self._certificates: dict[str, bytes] = {}

    def introductions(self, opening: Open, sites: Collection[str]) -> Mapping[str, str] | None:
        if self._logged:
            return _introductions(self._logged[0])
        hub = self._station.sites
        hub.gather(sites, Patience(self._timeout, self._run.interrupt, self._run.report))
        keys = {site: holder_of(hub.certificates[site]).fingerprint for site in sites}
        analyst = holder_of(opening.certificate).fingerprint
        if all(_runs_at_once(hub.standings[site], analyst, site, keys) for site in sites):
            return None
        return self._station.directory()

    def exchange(self, request: Request, inboxes: Inboxes) -> Outcome:
        request_hash, earlier = digest(request), self._logged.popleft() if self._logged else None
        if earlier and earlier.request != request:
            raise AttemptLost
        if earlier is None:
            self._log("asked", request, {"sites": sorted(inboxes)}, {"request": serialised(request)})
        if earlier and (outcome := earlier.outcome):
            hashes = earlier.replies
        else:
            outcome, hashes = self._ask(request, request_hash, inboxes)
        self._certificates.update(outcome.certificates)
        try:
            check_signatures(request_hash, hashes, outcome, self._certificates)
        except CheckFailed as error:
            raise BadInput(f"{error} Check that the site runs the same version of fedfit.") from None
        return outcome

    def announce(self, request: Request, inboxes: Inboxes) -> None:
        self._station.sites.announce(self._envelopes(request, b"", inboxes))

    def _ask(self, request: Request, request_hash: bytes, inboxes: Inboxes) -> tuple[Outcome, Mapping[str, str]]:
        def report(delay: str, waiting: bool) -> None:
            self._run.report(delay or f"round {request.round}", waiting)

        report("", False)
        hub, signature = self._station.sites, sign_request(self._station.credentials(), request_hash)
        envelopes = self._envelopes(request, signature, inboxes)
        patience = Patience(self._timeout, self._run.interrupt, report)
        answers = dict(sorted(hub.exchange(request.study, envelopes, patience).items()))
        outcome = Outcome(
            replies={site: each.reply for site, each in answers.items()},
            signatures={site: each.signature for site, each in answers.items()},
            total=total_of(request, {site: each.reply for site, each in answers.items()}),
        )
        outcome.certificates.update(
            {site: hub.certificates[site] for site in answers if hub.certificates[site] != self._certificates.get(site)}
        )
        outcome.bytes = (
            len(inboxes) * request.ByteSize()
            + sum(sealed.ByteSize() for inbox in inboxes.values() for sealed in inbox)
            + sum(each.reply.ByteSize() for each in answers.values())
        )
        fields: dict[str, JSON] = {
            "replies": (hashes := hashes_of(outcome)),
            "heads": {site: head_to_json(head_from_wire(each.head)) for site, each in answers.items()},
        }
        self._log("round", request, fields, {"outcome": outcome.SerializeToString()})
        return outcome, hashes

    def _log(self, event: str, request: Request, fields: Mapping[str, JSON], payloads: Mapping[str, bytes]) -> None:
        where: dict[str, JSON] = {"study": request.study, "attempt": request.attempt, "round": request.round}
        logged = {**where, "request": request_name(request), **fields}
        self._run.insist(lambda: self._station.audit.append(event, logged, payloads))

    def _envelopes(self, request: Request, signature: bytes, inboxes: Inboxes) -> dict[str, AttendResponse]:
        head = head_to_wire(self._station.audit.head)
        return {
            site: AttendResponse(request=request, inbox=inbox, head=head, signature=signature)
            for site, inbox in inboxes.items()
        }


def _runs_at_once(standing: Standing, analyst: str, site: str, keys: Mapping[str, str]) -> bool:
    is_trusted = standing.analysts.get(analyst, 0) > time.time()
    pinned = all(standing.peers.get(peer) == key for peer, key in keys.items() if peer != site)
    return standing.everyone or (is_trusted and pinned)


def _introductions(logged: LoggedRound) -> Mapping[str, str] | None:
    return logged.request.consent.sites if logged.request.HasField("consent") else None


class LogEnded(Exception):
    """The method goes on where the log does not."""


class ReplayLink:
    """Answers from the log. Each logged request must be the method's, and each total the sum of signed replies."""

    def __init__(self, logged: Iterable[LoggedRound]) -> None:
        self._logged = deque(logged)
        self._certificates: dict[str, bytes] = {}

    def introductions(self, opening: Open, sites: Collection[str]) -> Mapping[str, str] | None:
        return _introductions(self._logged[0]) if self._logged else None

    def exchange(self, request: Request, inboxes: Inboxes) -> Outcome:
        if not self._logged:
            raise LogEnded
        logged = self._logged.popleft()
        where, made = f"Round {request.round} (log entry {logged.seq})", logged.request
        if not alike(made, request) or logged.sites != sorted(inboxes):
            raise CheckFailed(f"{where} is not the request that the method makes.")
        if (outcome := logged.outcome) is None:
            raise LogEnded
        self._certificates.update(outcome.certificates)
        if logged.replies != hashes_of(outcome):
            raise CheckFailed(f"{where} lists other replies than it holds.")
        check_signatures(digest(made), logged.replies, outcome, self._certificates)
        if (total_of(made, outcome.replies) or Array()) != outcome.total:
            raise CheckFailed(f"{where} holds a total that is not the sum of its replies.")
        return outcome

    def announce(self, request: Request, inboxes: Inboxes) -> None:
        if self._logged:
            raise CheckFailed(f"Log entry {self._logged[0].seq} is a round that the method does not make.")


def alike(first: object, second: object) -> bool:
    """Equal, but for the rounding in which builds of BLAS differ."""
    if isinstance(first, Array) and isinstance(second, Array):
        a, b = decode(first), decode(second)
        return a.shape == b.shape and np.allclose(a, b, 1e-6, 1e-9 * np.abs(np.nan_to_num(a)).max(initial=0), True)
    if isinstance(first, float) and isinstance(second, float):
        return bool(np.isclose(first, second, 1e-6, 1e-12, True))
    if isinstance(first, Message) and isinstance(second, Message):
        return first == second or all(
            (not each.has_presence or first.HasField(each.name) == second.HasField(each.name))
            and alike(getattr(first, each.name), getattr(second, each.name))
            for each in first.DESCRIPTOR.fields
        )
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return set(first) == set(second) and all(alike(first[key], second[key]) for key in first)
    if isinstance(first, MutableSequence) and isinstance(second, MutableSequence):
        return len(first) == len(second) and all(map(alike, first, second, strict=True))
    return first == second
