"""The one gate. Every reply is made here, and for each:

1. the request is one that the coordinator signed;
2. the site is neither paused, nor restored from a backup and unconfirmed;
3. the analyst signed the study, and it has a grant (`Attempt`);
4. the request is within what the study needs, and the rows pass the rules (`Stage`);
5. the statistic passes the tripwire, and is masked (`Stage`);
6. the reply is signed, and is on disk in the site's log before it is handed over to be sent.
"""

import logging
import sqlite3
import threading
import time
import traceback
from dataclasses import dataclass, field

from fedfit_client.desk import PAUSED, RESTORED, WITHDRAWN
from fedfit_client.grants.consent import MustWait
from fedfit_client.release.attempt import Attempt
from fedfit_client.release.stages.model import NeedsCounts
from fedfit_client.release.stages.plan import Unjudged
from fedfit_client.release.stages.stage import Release
from fedfit_client.rules.rulebook import Breach
from fedfit_client.site import Site
from fedfit_common.errors import BadInput, CheckFailed, FedfitError, TooFar, Unreachable
from fedfit_common.files import printable
from fedfit_common.rounds import head_from_wire, head_to_wire, request_name
from fedfit_common.trust.audit import JSON
from fedfit_common.trust.audit.records import head_to_json
from fedfit_common.trust.certificates import Role, check_issued
from fedfit_common.trust.signatures import check_request, sign_reply
from fedfit_common.trust.witness import COORDINATOR
from fedfit_common.wire import AttendRequest, AttendResponse, digest, serialised
from fedfit_common.wire.v1 import rounds_pb2 as wire

MOST_STUDIES = 256
IDLE_SECONDS = 3600

log = logging.getLogger("fedfit.site")


@dataclass
class _Study:
    lock: threading.Lock = field(default_factory=threading.Lock)
    attempt: Attempt | None = None
    # The attempt and round of the last request, its hash, and the answer to it.
    position: tuple[int, int] = (0, 0)
    request_hash: bytes = b""
    answer: AttendRequest | None = None
    used: float = field(default_factory=time.monotonic)


class Gate:
    def __init__(self, site: Site) -> None:
        self._site, self._coordinator = site, b""
        self._studies: dict[str, _Study] = {}
        self._lock = threading.Lock()

    def meet(self, certificate: bytes) -> None:
        """Takes the certificate under which the coordinator signs its requests."""
        holder = check_issued(certificate, self._site.credentials.authority)
        if holder.role != Role.COORDINATOR:
            raise CheckFailed("The coordinator showed another party's certificate.")
        if self._site.desk.flag(COORDINATOR) != holder.fingerprint:
            self._site.audit.append("met", {"certificate": certificate.decode()})
            self._site.desk.set_flag(COORDINATOR, holder.fingerprint)
        self._coordinator = certificate

    def answer(self, envelope: AttendResponse) -> AttendRequest:
        """A repeated request gets the same bytes. It raises if the log or the desk cannot be written."""
        request, request_hash = envelope.request, digest(envelope.request)
        try:
            check_request(self._coordinator, request_hash, envelope.signature)  # 1
        except CheckFailed:
            unsigned = Release(_failure(BadInput("The request is not signed by the coordinator.")))
            return self._log(_Study(), AttendResponse(request=request), request_hash, unsigned, "")
        with self._lock:
            study = self._studies.setdefault(request.study, _Study())
        with study.lock:
            study.used = time.monotonic()
            repeated = study.answer if request_hash == study.request_hash else None
            if repeated and not repeated.reply.HasField("waiting"):
                return repeated
            is_new = bool(repeated) or (request.attempt, request.round) > study.position
            release, detail = self._decide(study, envelope, request_hash) if is_new else (_lost(), "")
            if repeated and release.reply.waiting == repeated.reply.waiting:
                return repeated
            try:
                answer = self._log(study, envelope, request_hash, release, detail)  # 6
            except OSError:
                study.attempt = None
                raise
            if is_new:
                study.position, study.request_hash, study.answer = (
                    (request.attempt, request.round),
                    request_hash,
                    answer,
                )
            return answer

    def close(self, study: str) -> None:
        self._site.desk.close_request(study, WITHDRAWN)
        with self._lock:
            self._studies.pop(study, None)

    def forget_idle(self) -> None:
        """Frees studies whose end was never heard of. One that goes on after all starts a new attempt."""
        with self._lock:
            for name, study in list(self._studies.items()):
                waits = study.answer is not None and study.answer.reply.HasField("waiting")
                if time.monotonic() - study.used > IDLE_SECONDS and not (waits or study.lock.locked()):
                    del self._studies[name]

    def _decide(self, study: _Study, envelope: AttendResponse, request_hash: bytes) -> tuple[Release, str]:
        """The reply, and what only the site's own log may hold."""
        detail = ""
        try:
            return self._release(study, envelope, request_hash), detail
        except MustWait as wait:
            reply = wire.Reply(waiting=wire.Waiting(reason=str(wait)))
        except NeedsCounts:
            reply = wire.Reply(needs_counts=wire.NeedsCounts())
        except Unjudged as plan:
            reply = wire.Reply(unjudged=wire.Unjudged(rows=plan.rows))
        except TooFar as far:
            reply = wire.Reply(too_far=wire.TooFar(null_model=far.null_model, undefined=far.undefined))
        except Breach as breach:
            reply = wire.Reply(refusal=breach.to_wire())
        except FedfitError as error:
            reply, detail = _failure(error), error.detail
        except sqlite3.OperationalError:  # as with the log, the study waits until the desk can be written
            study.attempt = None
            raise
        except Exception:  # a library's own words may quote cells
            message = "The site could not answer. Its operator will find the cause with `fedfit-site audit show`."
            reply, detail = _failure(Unreachable(message)), traceback.format_exc()
        return Release(reply), detail

    def _release(self, study: _Study, envelope: AttendResponse, request_hash: bytes) -> Release:
        request, desk = envelope.request, self._site.desk
        if request.attempt != study.position[0]:
            study.attempt = None
        if desk.flag(RESTORED):  # 2
            raise MustWait("its operator, who must run `fedfit-site confirm-restore`: its home is behind its own log")
        if desk.flag(PAUSED):
            raise MustWait("its operator, who has paused it")
        if request.recipient not in ("", self._site.name):
            raise BadInput("The request is for another site.")
        if study.attempt is None:
            if not (request.HasField("consent") or request.HasField("open")):
                return _lost()
            if len(self._studies) > MOST_STUDIES:
                raise Unreachable(f"The site already has {MOST_STUDIES} studies open. Try again later.")
            signed = request.open if request.HasField("open") else request.consent.study
            study.attempt = Attempt(self._site, request.study, signed)
        release = study.attempt.answer(request, request_hash, envelope.inbox)  # 3, 4 and 5
        release.reply.design_hash = request.design_hash
        return release

    def _log(
        self, study: _Study, envelope: AttendResponse, request_hash: bytes, release: Release, detail: str
    ) -> AttendRequest:
        request, reply = envelope.request, release.reply
        reply.study, reply.attempt, reply.round = request.study, request.attempt, request.round
        decision, reply_hash = str(reply.WhichOneof("kind")), digest(reply)
        fields: dict[str, JSON] = {
            "study": request.study,
            "attempt": request.attempt,
            "round": request.round,
            "request": request_name(request),
            "decision": decision,
            "replies": {self._site.name: reply_hash.hex()},
        }
        if study.attempt:
            fields |= {"analyst": study.attempt.analyst.name, "grants": study.attempt.cover.ids}
        if envelope.signature:
            fields["signature"] = envelope.signature.hex()
        if envelope.HasField("head"):
            fields["heads"] = {COORDINATOR: head_to_json(head_from_wire(envelope.head))}
        if detail:
            fields["detail"] = detail
            log.warning("%s", printable(f"Study {request.study} at {self._site.name}: {detail}"))
        payloads = {"request": serialised(request)}
        if decision != "values":
            payloads["reply"] = serialised(reply)
        if release.numbers is not None:
            payloads["numbers"] = release.numbers.astype("<f8").tobytes()
        head = self._site.audit.append("reply", fields, payloads)
        signature = sign_reply(self._site.credentials, request_hash, reply_hash)
        # A restored site's head would replace the later one, which is the proof.
        shown = None if decision == "waiting" else head_to_wire(head)
        return AttendRequest(reply=reply, head=shown, signature=signature)


def _failure(error: FedfitError) -> wire.Reply:
    return wire.Reply(failure=wire.Failure(exit_status=error.exit_status, message=error.message))


def _lost() -> Release:
    return Release(wire.Reply(lost=wire.Lost()))
