"""Keeps one outbound stream to the coordinator, and passes its requests to the gate."""

import logging
import queue
import random
import sqlite3
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import grpc

from fedfit_client.greeting import Greeter
from fedfit_client.release.gate import Gate
from fedfit_client.shortage import end_shortage, note_shortage
from fedfit_client.site import Site
from fedfit_common.errors import CheckFailed, FedfitError
from fedfit_common.files import lock_home, printable
from fedfit_common.room import check_room, is_lack_of_room
from fedfit_common.trust.channels import HEADERS, dial, explain, next_to_send
from fedfit_common.trust.enrolment import renewed
from fedfit_common.wire import AttendRequest, AttendResponse
from fedfit_common.wire.v1.services_pb2_grpc import SiteServiceStub

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.1, 10.0
TICK_SECONDS = 0.25
RENEWAL_RETRY_SECONDS = 60.0
SWEEP_SECONDS = 60.0
WORKERS = 16
# Also the name of a lock that is held while connected. Unlike a record, a crash or a full disk cannot leave it stale.
CONNECTED = "connected"

log = logging.getLogger("fedfit.site")


class _Waiting(NamedTuple):
    envelope: AttendResponse
    answer: AttendRequest
    # The desk's, when it was last tried.
    stamp: object


class Daemon:
    def __init__(self, site: Site, *, use_proxy: bool = True, turns: threading.Semaphore | None = None) -> None:
        """Daemons in one process can share `turns`, since many busy threads slow one another down."""
        self._turns = turns or nullcontext()
        self.site, self._gate, self._use_proxy = site, Gate(site), use_proxy
        self._workers = ThreadPoolExecutor(WORKERS, "fedfit-site")
        self._outgoing: queue.SimpleQueue[AttendRequest | None] = queue.SimpleQueue()
        self._waiting: dict[str, _Waiting] = {}
        self._ended: deque[str] = deque(maxlen=256)
        self._study_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._call: Any = None
        self._state, self._delay = "", FIRST_RETRY_SECONDS
        self._log_failure = ""
        self._greeter, self._desk_stamp = Greeter(site), site.desk.stamp()
        self._next_sweep = 0.0

    def run(self) -> None:
        """Until `stop`, whatever happens to the link."""
        chores = threading.Thread(target=self._do_chores, daemon=True)
        chores.start()
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._attend()
                cause = "The coordinator closed the stream."
            except grpc.RpcError as error:
                cause = explain(error, self.site.credentials.address).message
            except (FedfitError, OSError, sqlite3.Error) as error:
                cause = str(error)
            self._report(f"disconnected: {self._log_failure or cause}")
            lasted = time.monotonic() - began
            self._delay = FIRST_RETRY_SECONDS if lasted > 1 else min(1.5 * self._delay, LONGEST_RETRY_SECONDS)
            self._stopping.wait(self._delay * random.uniform(0.5, 1))
        chores.join()
        self._workers.shutdown(cancel_futures=True)

    def stop(self) -> None:
        self._stopping.set()
        if self._call:
            self._call.cancel()

    def _attend(self) -> None:
        if self._log_failure:  # stay away until the log works, so that studies time out and name this site
            check_room(self.site.home)
            self.site.audit.append("resumed", {})
            self._log_failure = ""
        self._outgoing = queue.SimpleQueue()
        outgoing = self._outgoing
        outgoing.put(self._greeter.hello())
        self._waiting.clear()
        try:
            with dial(self.site.credentials, use_proxy=self._use_proxy) as channel, ExitStack() as connected:
                answers = iter(lambda: next_to_send(outgoing, AttendRequest()), None)
                self._call = SiteServiceStub(channel).Attend(answers, metadata=HEADERS)
                if self._stopping.is_set():  # `stop` came too early to see this call
                    return
                for count, envelope in enumerate(self._call):
                    if envelope.HasField("greeting"):
                        self._gate.meet(envelope.greeting.certificate)
                    self._greeter.hear(envelope)
                    if not count:
                        connected.enter_context(lock_home(self.site.home, "a site daemon", CONNECTED))
                        self._report(CONNECTED)
                    if envelope.HasField("request"):
                        self._dispatch(envelope)
        finally:
            outgoing.put(None)

    def _dispatch(self, envelope: AttendResponse) -> None:
        if envelope.request.HasField("close"):
            self._ended.append(envelope.request.study)
            self._delay = FIRST_RETRY_SECONDS  # the link has carried a study to its end
        self._workers.submit(self._handle, envelope)

    def _handle(self, envelope: AttendResponse) -> None:
        with self._lock:
            study_lock = self._study_locks.setdefault(envelope.request.study, threading.Lock())
        try:
            with study_lock:  # or a study's end could overtake its request, which would then begin it again
                self._serve(envelope)
        except (OSError, sqlite3.Error, CheckFailed) as error:
            self._log_failure = f"Its records cannot be written, so it releases nothing. Is the disk full? ({error})"
            if is_lack_of_room(error):
                note_shortage(self.site.home, self.site.desk)
            self._call.cancel()
        except Exception as error:  # whatever a message holds, the daemon serves on
            log.error("%s", printable(f"A message for study {envelope.request.study[:80]} was dropped: {error!r}"))

    def _serve(self, envelope: AttendResponse) -> None:
        study = envelope.request.study
        if envelope.request.HasField("close"):
            self._waiting.pop(study, None)
            self._gate.close(study)
            return
        if study in self._ended:
            self._waiting.pop(study, None)
            return
        stamp = self.site.desk.stamp()
        with self._turns:
            answer = self._gate.answer(envelope)
        self._follow_room(answer)
        known = self._waiting.pop(study, None)
        if answer.reply.HasField("waiting"):
            self._waiting[study] = _Waiting(envelope, answer, stamp)
            if known and known.envelope is envelope and known.answer is answer:
                return
            log.info("%s", printable(f"Study {study} waits for {answer.reply.waiting.reason}."))
        self._outgoing.put(answer)

    def _follow_room(self, answer: AttendRequest) -> None:
        if self.site.lacked_room:
            self.site.lacked_room = False
            note_shortage(self.site.home, self.site.desk)
        elif answer.reply.HasField("values"):
            end_shortage(self.site.desk)

    def _do_chores(self) -> None:
        next_renewal = 0.0
        while not self._stopping.wait(TICK_SECONDS):
            try:
                self._follow_desk()
                self._gate.forget_idle()
                if self._state == CONNECTED and time.monotonic() >= next_renewal:
                    self.site.credentials = renewed(self.site.credentials, self.site.home, use_proxy=self._use_proxy)
            except (FedfitError, OSError, sqlite3.Error) as error:
                log.warning("Upkeep failed, and will be tried again: %s", error)
                next_renewal = time.monotonic() + RENEWAL_RETRY_SECONDS

    def _follow_desk(self) -> None:
        """Takes up whatever the operator has decided."""
        stamp = self.site.desk.stamp()
        for waiting in list(self._waiting.values()):
            if waiting.stamp != stamp:
                self._waiting[waiting.envelope.request.study] = waiting._replace(stamp=stamp)
                self._workers.submit(self._handle, waiting.envelope)
        if self._state == CONNECTED and (news := self._greeter.news(stamp != self._desk_stamp)):
            self._outgoing.put(news)
        if stamp != self._desk_stamp or time.monotonic() >= self._next_sweep:
            self._desk_stamp, self._next_sweep = stamp, time.monotonic() + SWEEP_SECONDS
            self.site.drop_ended_snapshots()

    def _report(self, state: str) -> None:
        if state != self._state and not self._stopping.is_set():
            self._state = state
            log.info("%s", printable(f"{self.site.name} is {state}"))
            with suppress(sqlite3.Error):  # a full disk must not stop the daemon from reconnecting
                self.site.desk.set_flag("link", state)
