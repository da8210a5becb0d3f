"""The rounds in a coordinator's log: each request, joined to what the sites answered."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.audit import Entry
from fedfit_common.wire import Outcome, Request


@dataclass
class LoggedRound:
    asked: Entry
    # None if the sites had not all answered when the attempt ended.
    answered: Entry | None = None

    @property
    def seq(self) -> int:
        return self.asked.seq

    @cached_property
    def request(self) -> Request:
        return Request.FromString(self.asked.payload("request"))

    @property
    def outcome(self) -> Outcome | None:
        return Outcome.FromString(self.answered.payload("outcome")) if self.answered else None

    @property
    def replies(self) -> Mapping[str, str]:
        """Their hashes."""
        return self.answered.fields["replies"] if self.answered else {}

    @property
    def sites(self) -> list[str]:
        return list(self.asked.fields.get("sites", self.replies))


def logged_rounds(entries: Iterable[Entry]) -> Iterator[LoggedRound]:
    """Of one study. In release 0.1.0, one entry held both halves of a round."""
    last: LoggedRound | None = None
    for entry in (each for each in entries if each.event in ("asked", "round")):
        if entry.has_payload("request"):
            yield from [last] if last else []
            last = LoggedRound(entry, entry if entry.event == "round" else None)
        elif last is None or last.answered or _place(last.asked) != _place(entry):
            raise CheckFailed(f"Log entry {entry.seq} holds replies to a request that the log lacks.")
        else:
            last.answered = entry
    yield from [last] if last else []


def _place(entry: Entry) -> tuple[object, object]:
    return entry.fields["attempt"], entry.fields["round"]
