"""The one gate. Every reply is made here, and is on disk in the site's log before it is handed over to be sent."""

import logging
import threading
import time
import traceback
from dataclasses import dataclass, field

from fedfit_client.release.attempt import Attempt, Release
from fedfit_client.release.authorisation import MustWait
from fedfit_client.release.judge import NeedsCounts
from fedfit_client.release.rules import Breach
from fedfit_client.site import Site
from fedfit_client.statistics.workspace import TooFar
from fedfit_common.errors import FedfitError, NoFit, Unreachable
from fedfit_common.files import printable
from fedfit_common.trust.audit import JSON
from fedfit_common.trust.audit.records import head_to_json
from fedfit_common.trust.witness import COORDINATOR
from fedfit_common.wire.arrays import digest
from fedfit_common.wire.rounds import head_from_wire, head_to_wire, kind_of
from fedfit_common.wire.v1 import rounds_pb2 as wire
from fedfit_common.wire.v1.services_pb2 import AttendRequest, AttendResponse

MOST_STUDIES = 256
IDLE_SECONDS = 3600

log = logging.getLogger("fedfit.site")


@dataclass
class _Study:
    lock: threading.Lock = field(default_factory=threading.Lock)
    attempt: Attempt | None = None
    position: tuple[int, int] = (0, 0)
    request_hash: bytes = b""
    answer: AttendRequest | None = None
    used: float = field(default_factory=time.monotonic)


class Gate:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._studies: dict[str, _Study] = {}
        self._lock = threading.Lock()

    def answer(self, envelope: AttendResponse) -> AttendRequest:
        """A repeated request gets the same bytes. If the log cannot be written, it raises OSError."""
        request = envelope.request
        with self._lock:
            study = self._studies.setdefault(request.study, _Study())
        with study.lock:
            study.used, request_hash = time.monotonic(), digest(request)
            repeated = study.answer if request_hash == study.request_hash else None
            if repeated and not repeated.reply.HasField("waiting"):
                return repeated
            release, detail = self._decide(study, envelope, bool(repeated))
            reply = release.reply
            reply.study, reply.attempt, reply.round = request.study, request.attempt, request.round
            if repeated and reply == repeated.reply:
                return repeated
            try:
                answer = self._log(study, envelope, release, detail)
            except OSError:
                study.attempt = None
                raise
            if (request.attempt, request.round) >= study.position:
                study.position, study.request_hash, study.answer = (
                    (request.attempt, request.round),
                    request_hash,
                    answer,
                )
            return answer

    def is_busy(self, name: str) -> bool:
        return name in self._studies and self._studies[name].lock.locked()

    def close(self, envelope: AttendResponse) -> None:
        self._site.desk.decide(envelope.request.study, "withdrawn")
        with self._lock:
            study = self._studies.pop(envelope.request.study, None)
        if study:
            with study.lock:
                if study.attempt:
                    study.attempt.close(envelope.inbox)

    def forget_idle(self) -> None:
        """Frees studies whose end was never heard of. One that goes on after all starts a new attempt."""
        for name, study in list(self._studies.items()):
            if time.monotonic() - study.used > IDLE_SECONDS and not study.lock.locked():
                self.close(AttendResponse(request=wire.Request(study=name)))

    def _decide(self, study: _Study, envelope: AttendResponse, was_waiting: bool) -> tuple[Release, str]:
        """The reply, and what only the site's own log may hold."""
        request, detail, from_data = envelope.request, "", False
        fresh = was_waiting or (request.attempt, request.round) > study.position
        try:
            if self._site.desk.flag("paused"):
                raise MustWait("its operator, who has paused it")
            if fresh and request.HasField("open"):
                if len(self._studies) > MOST_STUDIES:
                    raise Unreachable(f"The site already has {MOST_STUDIES} studies open. Try again later.")
                if study.attempt:
                    study.attempt.close(envelope.inbox)
                study.attempt = Attempt(self._site, request)
                return study.attempt.open(), ""
            if not (fresh and study.attempt and request.attempt == study.position[0]):
                return Release(wire.Reply(lost=wire.Lost())), ""
            return _sealed(study.attempt, request, study.attempt.answer(request, envelope.inbox)), ""
        except MustWait as wait:
            return Release(wire.Reply(waiting=wire.Waiting(reason=str(wait)))), ""
        except NeedsCounts as need:
            reply = wire.Reply(needs_counts=wire.NeedsCounts(row_sets=need.row_sets))
        except TooFar as far:
            reply = wire.Reply(too_far=wire.TooFar(null_model=far.null_model, undefined=far.undefined))
        except Breach as breach:
            reply, from_data = wire.Reply(refusal=breach.to_wire()), breach.from_data
        except FedfitError as error:
            reply = wire.Reply(failure=wire.Failure(exit_status=error.exit_status, message=error.message))
            # That the site has no fit of its own is said only of rows that have passed the rules.
            detail, from_data = (
                error.detail,
                bool(study.attempt and study.attempt.saw_rows and not isinstance(error, NoFit)),
            )
        except Exception:  # a library's own words may quote cells
            message = "The site could not answer. Its operator will find the cause with `fedfit-site audit show`."
            reply = wire.Reply(failure=wire.Failure(exit_status=Unreachable.exit_status, message=message))
            detail = traceback.format_exc()
        if not study.attempt:
            return Release(reply), detail
        if from_data:  # an error such as log(0) answers a question about the rows, just as a refusal does
            self._site.desk.count_refusal(study.attempt.analyst, study.attempt.holder)
        peers = study.attempt.peers
        notes = {name: wire.Note(withheld=True) for name in peers.others} if peers and study.attempt.design_hash else {}
        return _sealed(study.attempt, request, Release(reply, notes=notes)), detail

    def _log(self, study: _Study, envelope: AttendResponse, release: Release, detail: str) -> AttendRequest:
        request, reply = envelope.request, release.reply
        decision = str(reply.WhichOneof("kind"))
        fields: dict[str, JSON] = {
            "study": request.study,
            "attempt": request.attempt,
            "round": request.round,
            "analyst": study.attempt.analyst if study.attempt else request.open.analyst,
            "request": kind_of(request),
            "decision": decision,
            "replies": {self._site.name: digest(reply).hex()},
        }
        if envelope.HasField("head"):
            fields["heads"] = {COORDINATOR: head_to_json(head_from_wire(envelope.head))}
        if detail:
            fields["detail"] = detail
            log.warning("%s", printable(f"Study {request.study} at {self._site.name}: {detail}"))
        payloads = {"request": request.SerializeToString()}
        if decision != "values":
            payloads["reply"] = reply.SerializeToString()
        if release.numbers is not None:
            payloads["numbers"] = release.numbers.astype("<f8").tobytes()
        return AttendRequest(reply=reply, head=head_to_wire(self._site.audit.append("reply", fields, payloads)))


def _sealed(attempt: Attempt, request: wire.Request, release: Release) -> Release:
    release.reply.design_hash = attempt.design_hash
    if attempt.peers:
        release.reply.outbox.extend(attempt.peers.seal(request.round, release.notes))
    return release
