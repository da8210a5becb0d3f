"""Runs each study on its own thread, through restarts of the sites and of the coordinator."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fedfit.coordinator.hub import Interrupted
from fedfit.coordinator.links import LiveLink, Station
from fedfit.coordinator.store import Store
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.replies import AttemptLost
from fedfit.studies.conduct import check_request, conduct, is_id, study_of
from fedfit.studies.validation import check_is_stored
from fedfit_common import RELEASE
from fedfit_common.errors import BadInput, CheckFailed, FedfitError, NoFit, Unreachable
from fedfit_common.formula import suggest
from fedfit_common.studies import roster_of
from fedfit_common.studies.kinds import MOST_ATTEMPTS
from fedfit_common.trust.audit import JSON, AuditLog, read_entries
from fedfit_common.trust.audit.rounds import LoggedRound, logged_rounds
from fedfit_common.trust.signatures import signer_of
from fedfit_common.wire import AttendResponse, Close, Open, Request, Result, Study, WatchResponse

MOST_RUNNING = 100
LARGEST_ANALYSIS = 2**21
PROGRESS_SECONDS = 0.25
WRITE_RETRY_SECONDS = 1.0


log = logging.getLogger("fedfit.coordinator")


@dataclass
class _Run:
    name: str
    opening: Open
    attempt: int = 1
    # Where the study's entries start in the log, if it is being resumed.
    log_offset: int | None = None
    conversation: Conversation | None = None
    progress: str = "starting"
    waiting: bool = False
    cancelled: bool = False
    # Since when its records could not be written.
    blocked: float | None = None
    interrupt: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)

    def report(self, progress: str, waiting: bool) -> None:
        self.progress, self.waiting = progress, waiting

    def cancel(self) -> None:
        self.cancelled = True
        self.interrupt.set()

    def insist[T](self, write: Callable[[], T], give_up: threading.Event | None = None) -> T:
        """A full disk holds a study up until there is room. It never goes on without its records."""
        while True:
            try:
                written = write()
            except (OSError, sqlite3.Error, CheckFailed) as error:
                if self.blocked is None:
                    log.error("Study %s waits until its records can be written: %s", self.name, error)
                    self.blocked, self.progress = time.monotonic(), "the coordinator cannot write its records"
                if (give_up or self.interrupt).wait(WRITE_RETRY_SECONDS):
                    raise Interrupted from None
            else:
                self.blocked = None
                return written


class Studies:
    def __init__(self, home: Path, station: Station, audit: AuditLog) -> None:
        self.store, self._station, self._audit = Store(home), station, audit
        self._submitting = threading.Lock()
        self._runs: dict[str, _Run] = {}
        self._stopping = threading.Event()

    def resume(self, *, cancel: bool = False) -> None:
        # A site that was away when a study was given up may still be asking its operator about it.
        for study in self.store.studies(MOST_RUNNING):
            if study.state in ("failed", "cancelled"):
                end = AttendResponse(request=Request(study=study.name, close=Close()))
                self._station.sites.announce(dict.fromkeys(roster_of(study.analysis), end))
        for name, opening, attempt, offset in self.store.unfinished():
            run = _Run(name, opening, attempt, offset)
            if not opening.signature:
                self._end(run, "failed", NoFit("The coordinator was upgraded while this study ran. Ask for it again."))
                continue
            if cancel:
                run.cancel()
            self._start(run)

    def submit(self, name: str, opening: Open, known: list[str]) -> None:
        """A site that is invited but has not joined is `known` too, and is waited for."""
        analysis = opening.analysis
        if self._stopping.is_set():
            raise Unreachable("The coordinator is stopping. Try again when it is back.")
        if analysis.ByteSize() > LARGEST_ANALYSIS:
            raise BadInput(f"The request is larger than {LARGEST_ANALYSIS // 2**20} MiB. Use `.` for many terms.")
        if len(self._runs) >= MOST_RUNNING:
            raise Unreachable(f"{MOST_RUNNING} studies are running already. Wait for one, or `fedfit cancel` one.")
        check_request(analysis)
        signer_of(name, opening, self._station.credentials().authority)
        if analysis.HasField("validation"):
            check_is_stored(analysis, self.store.result(self.store.study(analysis.validation.fit).name))
        if site := min(set(roster_of(analysis)) - set(known), default=""):
            raise BadInput(f"There is no site `{site}`.{suggest(site, known)} The sites are {', '.join(known)}.")
        fields: dict[str, JSON] = {"study": name, "analyst": opening.analyst}
        fields |= {"release": RELEASE, "version": study_of(analysis).VERSION}
        with self._submitting:
            if not is_id(name) or self.store.holds(name):
                raise BadInput("The study's id is malformed, or is taken. Ask for the study again.")
            offset = self._audit.size
            self._audit.append("submitted", fields, {"open": opening.SerializeToString()})
            self.store.add(name, opening, offset)
            self._start(_Run(name, opening))

    def watch(self, name: str, analyst: str | None) -> Iterator[WatchResponse]:
        """The study's state a few times a second, and last its end."""
        name = self.store.study(name, analyst).name
        run, study = self._runs.get(name), self.store.study(name)
        while run and not run.ended.is_set() and study.state == "running":
            if (blocked := run.blocked) and time.monotonic() - blocked > study.analysis.timeout_seconds:
                raise Unreachable(
                    "The coordinator cannot write its records. Is its disk full? "
                    f"The study goes on when there is room: `fedfit show {name}`."
                )
            yield WatchResponse(study=self.with_progress(study))
            run.ended.wait(PROGRESS_SECONDS)
        yield WatchResponse(study=self.store.study(name), result=self.store.result(name))

    def with_progress(self, study: Study) -> Study:
        if study.state == "running" and (run := self._runs.get(study.name)):
            study.message, study.waiting = run.progress, run.waiting
        return study

    def cancel(self, name: str, analyst: str | None) -> None:
        name = self.store.study(name, analyst).name
        if run := self._runs.get(name):
            run.cancel()
            run.ended.wait(10)
        state = self.store.study(name).state
        if state in ("done", "failed"):
            raise BadInput(f"The study {name} is not running; it is {state}. See `fedfit show {name}`.")

    def cancel_all_of(self, analyst: str) -> None:
        for run in list(self._runs.values()):
            if run.opening.analyst == analyst:
                run.cancel()

    def stop(self) -> None:
        """Running studies stay so in the store, and resume at the next start."""
        self._stopping.set()
        runs = list(self._runs.values())
        for run in runs:
            run.interrupt.set()
        for run in runs:
            run.ended.wait(10)

    def _start(self, run: _Run) -> None:
        self._runs[run.name] = run
        threading.Thread(target=self._run, args=[run], name=f"fedfit-{run.name}", daemon=True).start()

    def _run(self, run: _Run) -> None:
        try:
            with suppress(Interrupted):  # the coordinator is stopping
                self._conclude(run)
        finally:
            run.ended.set()
            del self._runs[run.name]

    def _conclude(self, run: _Run) -> None:
        try:
            result = self._attempts(run)
        except Interrupted:
            if run.cancelled:
                self._end(run, "cancelled", NoFit(f"The study {run.name} was cancelled."))
        except FedfitError as error:
            self._end(run, "failed", error)
        except Exception:
            log.exception("Study %s failed", run.name)
            self._end(run, "failed", NoFit("The coordinator met an internal error. Its operator has the details."))
        else:
            self._end(run, "done", result=result)

    def _attempts(self, run: _Run) -> Result:
        analysis, began = run.opening.analysis, time.perf_counter()
        while run.attempt <= MOST_ATTEMPTS:
            link = LiveLink(self._station, run, analysis.timeout_seconds, self._logged(run))
            run.conversation = Conversation(link, run.name, run.attempt, run.opening)
            try:
                result = conduct(run.conversation, analysis)
            except AttemptLost:
                run.attempt, run.log_offset = run.attempt + 1, None
                run.insist(partial(self.store.set_attempt, run.name, run.attempt))
                continue
            result.study, result.seconds = run.name, time.perf_counter() - began
            return result
        raise Unreachable(f"Sites restarted {MOST_ATTEMPTS} times during the study. Have their operators check them.")

    def _logged(self, run: _Run) -> list[LoggedRound]:
        """The attempt's rounds from before a restart."""
        if run.log_offset is None:
            return []
        entries = read_entries(self._audit.folder, run.log_offset)
        place = run.name, run.attempt
        return list(logged_rounds(e for e in entries if (e.fields.get("study"), e.fields.get("attempt")) == place))

    def _end(self, run: _Run, state: str, error: FedfitError | None = None, result: Result | None = None) -> None:
        message = error.message if error else ""
        payloads = {"result": result.SerializeToString()} if result else {}
        fields: dict[str, JSON] = {"study": run.name, "attempt": run.attempt, "message": message}
        head = run.insist(lambda: self._audit.append(state, fields, payloads), self._stopping)
        if result:
            result.audit_hash = head.hash
        run.insist(lambda: self.store.finish(run.name, state, error, result), self._stopping)
        if run.conversation:
            run.conversation.close()
        log.info("Study %s: %s", run.name, state)
