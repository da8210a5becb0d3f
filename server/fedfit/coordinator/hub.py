"""The sites' open streams, and the rounds that wait on them."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fedfit_common.errors import Unreachable
from fedfit_common.wire import AttendRequest, AttendResponse, Standing

TICK_SECONDS = 0.1

# Envelopes to send, then the reason for ending the stream.
Stream = queue.SimpleQueue[AttendResponse | str]
# Is told who holds a round up, or "" if nobody does; and whether that is a site's operator.


class Patience(NamedTuple):
    """How long a study waits for a site that is away, what ends its wait, and who hears what it is waiting for."""

    timeout: float
    interrupt: threading.Event
    report: Callable[[str, bool], None]


class Interrupted(Exception):
    """The study was cancelled, or the coordinator is stopping."""


@dataclass
class _Round:
    envelopes: Mapping[str, AttendResponse]
    answers: dict[str, AttendRequest] = field(default_factory=dict)
    waiting: dict[str, str] = field(default_factory=dict)
    complete: threading.Event = field(default_factory=threading.Event)


class Hub:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._streams: dict[str, Stream] = {}
        self._rounds: dict[str, _Round] = {}
        self._arrival = threading.Condition(self._lock)
        # Of each site that has connected: its certificate, and whose studies it would run at once.
        self.certificates: dict[str, bytes] = {}
        self.standings: dict[str, Standing] = {}
        # Ends of studies that a site was away for, so that it can free them and drop them from its pending list.
        self._missed: dict[str, list[AttendResponse]] = {}

    def connected(self) -> set[str]:
        with self._lock:
            return set(self._streams)

    def attach(self, site: str, certificate: bytes, standing: Standing, greeting: AttendResponse) -> Stream:
        """A site's new stream replaces its old one, and is sent every request that the site has not answered."""
        stream: Stream = queue.SimpleQueue()
        stream.put(greeting)
        with self._lock:
            if site in self._streams:
                self._streams[site].put(f"Another daemon has connected as {site}.")
            self._streams[site], self.certificates[site], self.standings[site] = stream, certificate, standing
            self._arrival.notify_all()
            for envelope in self._missed.pop(site, []):
                stream.put(envelope)
            for each in self._rounds.values():
                if site in each.envelopes and site not in each.answers:
                    stream.put(each.envelopes[site])
        return stream

    def detach(self, site: str, stream: Stream | None = None, reason: str = "") -> None:
        with self._lock:
            if site in self._streams and stream in (None, self._streams[site]):
                self._streams.pop(site).put(reason)

    def deliver(self, site: str, answer: AttendRequest, stream: Stream) -> None:
        """`site` comes from the stream's certificate. A reply on an ended stream, or for no open round, is dropped."""
        reply = answer.reply
        with self._lock:
            current = self._rounds.get(reply.study)
            if self._streams.get(site) is not stream or not current:
                return
            if site not in current.envelopes or site in current.answers:
                return
            request = current.envelopes[site].request
            if (reply.attempt, reply.round) != (request.attempt, request.round):
                return
            if reply.HasField("waiting"):
                current.waiting[site] = reply.waiting.reason
                return
            current.answers[site] = answer
            if len(current.answers) == len(current.envelopes):
                current.complete.set()

    def announce(self, envelopes: Mapping[str, AttendResponse]) -> None:
        with self._lock:
            for site, envelope in envelopes.items():
                if site in self._streams:
                    self._streams[site].put(envelope)
                else:
                    self._missed[site] = [*self._missed.get(site, [])[-99:], envelope]

    def gather(self, sites: Collection[str], patience: Patience) -> None:
        """Waits until these sites are all connected."""
        (timeout, interrupt, report), began = patience, time.monotonic()
        with self._arrival:
            while absent := sorted(set(sites) - self._streams.keys()):
                if interrupt.is_set():
                    raise Interrupted
                if time.monotonic() - began >= timeout:
                    raise _stayed_away(absent, timeout)
                report(_in_words(dict.fromkeys(absent, "a connection")), False)
                self._arrival.wait(TICK_SECONDS)

    def exchange(
        self, study: str, envelopes: Mapping[str, AttendResponse], patience: Patience
    ) -> dict[str, AttendRequest]:
        """Waits as long as every site is connected, and `timeout` seconds in all for one that is not."""
        (timeout, interrupt, report), current = patience, _Round(envelopes)
        with self._lock:
            self._rounds[study] = current
            for site in envelopes.keys() & self._streams.keys():
                self._streams[site].put(envelopes[site])
        try:
            away = dict.fromkeys(envelopes, 0.0)
            checked = time.monotonic()
            while not interrupt.is_set():
                if current.complete.wait(TICK_SECONDS):
                    return current.answers
                with self._lock:
                    answers = dict(current.answers)
                    absent = sorted(envelopes.keys() - answers.keys() - self._streams.keys())
                    stalled = {site: why for site, why in current.waiting.items() if site not in answers}
                doomed = any(each.reply.WhichOneof("kind") in ("refusal", "failure") for each in answers.values())
                if doomed and envelopes.keys() == {*answers, *absent, *stalled}:
                    return answers
                elapsed, checked = time.monotonic() - checked, time.monotonic()
                # Time away adds up, or a site that keeps dropping out would hold the study for ever.
                # A wait for an operator has no timeout, even while that site is down.
                away |= {site: away[site] + elapsed for site in absent if site not in stalled}
                if late := [site for site in absent if away[site] >= timeout]:
                    raise _stayed_away(late, timeout)
                report(_in_words(stalled | dict.fromkeys(absent, "a connection")), bool(stalled))
            raise Interrupted
        finally:
            with self._lock:
                del self._rounds[study]


def _stayed_away(sites: Sequence[str], timeout: float) -> Unreachable:
    return Unreachable(
        f"Site {', '.join(sites)} stayed away for {timeout:g} s. Its operator can run `fedfit-site check`. "
        "Raise --timeout, or leave it out with --sites."
    )


def _in_words(reasons: Mapping[str, str]) -> str:
    alike = defaultdict(list)
    for site, why in sorted(reasons.items()):
        alike[why].append(site)
    return "; ".join(
        f"{sites[0]} is waiting for {why}" if len(sites) == 1 else f"each of {', '.join(sites)} is waiting for {why}"
        for why, sites in alike.items()
    )
