"""Where a round's replies come from: the live sites, with every round logged, or the log itself."""

import threading
from collections.abc import Callable, Iterator, Mapping, MutableSequence
from pathlib import Path

import numpy as np
from google.protobuf.message import Message

from fedfit.coordinator.hub import Hub
from fedfit.coordinator.replies import AttemptLost, combine
from fedfit.coordinator.rounds import Inboxes
from fedfit_common.errors import CheckFailed
from fedfit_common.trust.audit import JSON, AuditLog, Entry, read_entries
from fedfit_common.trust.audit.records import head_to_json
from fedfit_common.wire.arrays import decode, digest
from fedfit_common.wire.rounds import head_from_wire, head_to_wire, kind_of
from fedfit_common.wire.v1.array_pb2 import Array
from fedfit_common.wire.v1.rounds_pb2 import Outcome, Request
from fedfit_common.wire.v1.services_pb2 import AttendResponse


def logged_rounds(folder: Path, study: str, attempt: int, offset: int = 0) -> Iterator[Entry]:
    for entry in read_entries(folder, offset):
        if entry.event == "round" and (entry.fields["study"], entry.fields["attempt"]) == (study, attempt):
            yield entry


class LiveLink:
    def __init__(
        self,
        hub: Hub,
        audit: AuditLog,
        timeout: float,
        interrupt: threading.Event,
        report: Callable[[str], None],
        logged: Iterator[Entry],
        insist: Callable[[Callable[[], object]], object],
    ) -> None:
        """`logged` holds this attempt's rounds from before a restart. `insist` repeats a write until it succeeds."""
        self._insist = insist
        self._hub, self._audit, self._timeout, self._interrupt, self._report = hub, audit, timeout, interrupt, report
        self._logged = iter(list(logged))

    def exchange(self, request: Request, inboxes: Inboxes) -> Outcome:
        if entry := next(self._logged, None):
            if Request.FromString(entry.payload("request")) != request:
                raise AttemptLost
            return Outcome.FromString(entry.payload("outcome"))

        def report(delay: str) -> None:
            self._report(delay or f"round {request.round}")

        report("")
        envelopes = self._envelopes(request, inboxes)
        answers = self._hub.exchange(request.study, envelopes, self._timeout, self._interrupt, report)
        outcome = combine(request, {site: answer.reply for site, answer in answers.items()})
        outcome.bytes = (
            len(inboxes) * request.ByteSize()
            + sum(sealed.ByteSize() for inbox in inboxes.values() for sealed in inbox)
            + sum(answer.reply.ByteSize() for answer in answers.values())
        )
        fields: dict[str, JSON] = {
            "study": request.study,
            "attempt": request.attempt,
            "round": request.round,
            "request": kind_of(request),
            "replies": {site: digest(answer.reply).hex() for site, answer in sorted(answers.items())},
            "heads": {site: head_to_json(head_from_wire(answer.head)) for site, answer in sorted(answers.items())},
        }
        payloads = {"request": request.SerializeToString(), "outcome": outcome.SerializeToString()}
        self._insist(lambda: self._audit.append("round", fields, payloads))
        return outcome

    def announce(self, request: Request, inboxes: Inboxes) -> None:
        self._hub.announce(self._envelopes(request, inboxes))

    def _envelopes(self, request: Request, inboxes: Inboxes) -> dict[str, AttendResponse]:
        head = head_to_wire(self._audit.head)
        return {site: AttendResponse(request=request, inbox=inbox, head=head) for site, inbox in inboxes.items()}


class ReplayLink:
    """Answers from the log, and checks that each logged request is the one that the method makes."""

    def __init__(self, logged: Iterator[Entry]) -> None:
        self._logged = logged

    def exchange(self, request: Request, inboxes: Inboxes) -> Outcome:
        entry = next(self._logged, None)
        if entry is None:
            raise CheckFailed(f"The method needs a round {request.round}, which the log does not hold.")
        if not alike(Request.FromString(entry.payload("request")), request):
            raise CheckFailed(
                f"Round {request.round} (log entry {entry.seq}) is not the request that the method makes."
            )
        return Outcome.FromString(entry.payload("outcome"))

    def announce(self, request: Request, inboxes: Inboxes) -> None:
        if entry := next(self._logged, None):
            raise CheckFailed(f"Log entry {entry.seq} is a round that the method does not make.")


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
        return len(first) == len(second) and all(map(alike, first, second))
    return first == second
