"""Runs each study on its own thread, through restarts of the sites and of the coordinator."""

import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from fedfit.coordinator.conduct import conduct, needs_of
from fedfit.coordinator.hub import Hub, Interrupted
from fedfit.coordinator.links import LiveLink, logged_rounds
from fedfit.coordinator.replies import AttemptLost
from fedfit.coordinator.rounds import Rounds
from fedfit.coordinator.store import Store
from fedfit.tasks.validation import check_is_stored
from fedfit_common.errors import BadInput, CheckFailed, FedfitError, NoFit, Unreachable
from fedfit_common.formula import suggest
from fedfit_common.trust.audit import JSON, AuditLog
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Close, Open, Request
from fedfit_common.wire.v1.services_pb2 import AttendResponse, WatchResponse

MOST_RUNNING = 100
MOST_ATTEMPTS = 100
LARGEST_ANALYSIS = 2**21
PROGRESS_SECONDS = 0.25
WRITE_RETRY_SECONDS = 1.0

T = TypeVar("T")

log = logging.getLogger("fedfit.coordinator")


@dataclass
class _Run:
    name: str
    opening: Open
    attempt: int = 1
    # Where the study's entries start in the log, if it is being resumed.
    log_offset: int | None = None
    rounds: Rounds | None = None
    progress: str = "starting"
    cancelled: bool = False
    # Since when its records could not be written.
    blocked: float | None = None
    interrupt: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)

    def report(self, progress: str) -> None:
        self.progress = progress

    def cancel(self) -> None:
        self.cancelled = True
        self.interrupt.set()

    def insist(self, write: Callable[[], T], give_up: threading.Event | None = None) -> T:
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
    def __init__(self, home: Path, hub: Hub, audit: AuditLog) -> None:
        self.store, self._log_folder, self._hub, self._audit = Store(home), home / "audit", hub, audit
        self._runs: dict[str, _Run] = {}
        self._stopping = threading.Event()

    def resume(self, *, cancel: bool = False) -> None:
        # A site that was away when a study was given up may still be asking its operator about it.
        for study in self.store.studies(MOST_RUNNING):
            if study.state in ("failed", "cancelled"):
                end = AttendResponse(request=Request(study=study.name, close=Close()))
                self._hub.announce(dict.fromkeys(study.analysis.sites, end))
        for name, opening, attempt, offset in self.store.unfinished():
            run = _Run(name, opening, attempt, offset)
            if cancel:
                run.cancel()
            self._start(run)

    def submit(self, analysis: Analysis, analyst: str, enrolled: list[str], invited: list[str]) -> str:
        """A site that is invited but has not joined takes part only if it is named, and is then waited for."""
        if self._stopping.is_set():
            raise Unreachable("The coordinator is stopping. Try again when it is back.")
        if analysis.ByteSize() > LARGEST_ANALYSIS:
            raise BadInput(f"The request is larger than {LARGEST_ANALYSIS // 2**20} MiB. Use `.` for many terms.")
        if len(self._runs) >= MOST_RUNNING:
            raise Unreachable(f"{MOST_RUNNING} studies are running already. Wait for one, or `fedfit cancel` one.")
        needs = needs_of(analysis)
        if analysis.HasField("validation"):
            check_is_stored(analysis, self.store.result(self.store.study(analysis.validation.fit).name))
        known = sorted(enrolled + invited)
        if not known or not (enrolled or analysis.sites):
            raise Unreachable("No site has joined yet. Use `fedfit invite`, then `fedfit-site run --join` at each.")
        for site in set(analysis.sites) - set(known):
            raise BadInput(f"There is no site `{site}`.{suggest(site, known)} The sites are {', '.join(known)}.")
        analysis.sites[:] = sorted(set(analysis.sites or enrolled))
        run = _Run(
            f"{time.strftime('%Y%m%d')}-{secrets.token_hex(4)}", Open(analysis=analysis, analyst=analyst, needs=needs)
        )
        offset = self._audit.size
        self._audit.append(
            "submitted", {"study": run.name, "analyst": analyst}, {"open": run.opening.SerializeToString()}
        )
        self.store.add(run.name, run.opening, offset)
        self._start(run)
        return run.name

    def watch(self, name: str, analyst: str | None) -> Iterator[WatchResponse]:
        """The study's state a few times a second, and last its end."""
        run = self._runs.get(name)
        study = self.store.study(name, analyst)
        while run and not run.ended.is_set():
            if (blocked := run.blocked) and time.monotonic() - blocked > study.analysis.timeout_seconds:
                raise Unreachable(
                    "The coordinator cannot write its records. Is its disk full? "
                    f"The study goes on when there is room: `fedfit show {name}`."
                )
            study.message = run.progress
            yield WatchResponse(study=study)
            run.ended.wait(PROGRESS_SECONDS)
        yield WatchResponse(study=self.store.study(name), result=self.store.result(name))

    def progress(self, name: str) -> str:
        return run.progress if (run := self._runs.get(name)) else ""

    def cancel(self, name: str, analyst: str | None) -> None:
        self.store.study(name, analyst)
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
            logged = (
                iter(())
                if run.log_offset is None
                else logged_rounds(self._log_folder, run.name, run.attempt, run.log_offset)
            )
            link = LiveLink(
                self._hub, self._audit, analysis.timeout_seconds, run.interrupt, run.report, logged, run.insist
            )
            run.rounds = Rounds(link, run.name, run.attempt, run.opening)
            try:
                result = conduct(run.rounds, analysis)
            except AttemptLost:
                run.attempt, run.log_offset = run.attempt + 1, None
                run.insist(partial(self.store.set_attempt, run.name, run.attempt))
                continue
            result.study, result.seconds = run.name, time.perf_counter() - began
            return result
        raise Unreachable(f"Sites restarted {MOST_ATTEMPTS} times during the study. Have their operators check them.")

    def _end(self, run: _Run, state: str, error: FedfitError | None = None, result: Result | None = None) -> None:
        message = error.message if error else ""
        payloads = {"result": result.SerializeToString()} if result else {}
        fields: dict[str, JSON] = {"study": run.name, "attempt": run.attempt, "message": message}
        head = run.insist(lambda: self._audit.append(state, fields, payloads), self._stopping)
        if result:
            result.audit_hash = head.hash
        run.insist(lambda: self.store.finish(run.name, state, error, result), self._stopping)
        if run.rounds:
            run.rounds.close()
        log.info("Study %s: %s", run.name, state)
