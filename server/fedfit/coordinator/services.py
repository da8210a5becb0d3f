"""The gRPC services. Each call first finds out who is calling, from the certificate alone."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import grpc

from fedfit.coordinator.heads import STOPPED, Heads
from fedfit.coordinator.hub import Hub, Stream
from fedfit.coordinator.members import INVITED, Members
from fedfit.coordinator.studies import Studies
from fedfit_common.errors import BadInput, FedfitError, Unreachable
from fedfit_common.trust.certificates import Holder, Role, holder_of
from fedfit_common.trust.channels import PROTOCOL, PROTOCOL_HEADER, next_to_send
from fedfit_common.trust.enrolment import SIGNING_REQUEST_HEADER
from fedfit_common.wire import Open
from fedfit_common.wire.v1 import services_pb2 as wire

Context = grpc.ServicerContext
ANALYSTS = (Role.ANALYST, Role.OPERATOR)
HEALTH = "/grpc.health.v1.Health/"
ENROL = "/fedfit.v1.IdentityService/Enrol"
# Who may make each call. One that is not here is served to nobody.
ROLES = {
    ENROL: tuple(INVITED),
    "/fedfit.v1.IdentityService/Check": (Role.SITE, *ANALYSTS),
    "/fedfit.v1.IdentityService/Renew": (Role.SITE, Role.ANALYST),
    "/fedfit.v1.IdentityService/Leave": (Role.SITE,),
    "/fedfit.v1.SiteService/Attend": (Role.SITE,),
    "/fedfit.v1.StudyService/Submit": ANALYSTS,
    "/fedfit.v1.StudyService/Watch": ANALYSTS,
    "/fedfit.v1.StudyService/Cancel": ANALYSTS,
    "/fedfit.v1.StudyService/ListStudies": ANALYSTS,
    "/fedfit.v1.StudyService/ListSites": ANALYSTS,
    "/fedfit.v1.MembershipService/Invite": (Role.OPERATOR,),
    "/fedfit.v1.MembershipService/Revoke": (Role.OPERATOR,),
    "/fedfit.v1.MembershipService/ConfirmRestore": (Role.OPERATOR,),
    f"{HEALTH}Check": (Role.SITE, *ANALYSTS),
    f"{HEALTH}Watch": (Role.SITE, *ANALYSTS),
}

log = logging.getLogger("fedfit.coordinator")


class Admission(grpc.ServerInterceptor):
    """Serves every call as a stream of requests, so that no message is read before its sender is let in."""

    def __init__(self, members: Members, heads: Heads) -> None:
        self._members, self._heads = members, heads

    def intercept_service(self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails) -> Any:
        method, handler = details.method, continuation(details)
        if handler is None or method not in ROLES:
            return None
        serve = handler.unary_unary or handler.unary_stream or handler.stream_stream

        def admitted(requests: Iterator[object], context: Context) -> Any:
            self._admit(method, context)
            if handler.request_streaming or method == ENROL:
                return serve(requests, context)
            for request in requests:
                return serve(request, context)
            raise BadInput("The call came without its request.")

        def one(requests: Iterator[object], context: Context) -> Any:
            with _as_status(context):
                return admitted(requests, context)

        def many(requests: Iterator[object], context: Context) -> Iterator[Any]:
            with _as_status(context):
                yield from admitted(requests, context)

        codecs = handler.request_deserializer, handler.response_serializer
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(many, *codecs)
        return grpc.stream_unary_rpc_method_handler(one, *codecs)

    def _admit(self, method: str, context: Context) -> None:
        holder, roles = _caller(context), ROLES[method]
        version = dict(context.invocation_metadata()).get(PROTOCOL_HEADER, "none")
        if version != PROTOCOL and not method.startswith(HEALTH):  # standard probes send no such header
            raise Unreachable(
                f"The coordinator speaks version {PROTOCOL} of fedfit's protocol, and the caller version "
                f"{version!s:.20}. Install the same release of fedfit on both."
            )
        _check_tls(context)
        if holder.role not in roles:
            raise Unreachable(f"{holder.name} has the role `{holder.role}`, and this needs `{'` or `'.join(roles)}`.")
        if holder.expires < time.time():
            raise Unreachable(f"The certificate of {holder.name} has expired. Ask the operator for an invitation.")
        self._members.check(holder)
        if holder.role != Role.OPERATOR or method.endswith("/Submit"):
            self._heads.check_running()


@dataclass
class Services:
    """One object serves all four services, behind Admission. Method names are the RPCs'."""

    members: Members
    studies: Studies
    hub: Hub
    heads: Heads
    # What the coordinator says to a site that connects, but for that site's own head.
    greeting: Callable[[], wire.AttendResponse]
    address: str = ""

    def Enrol(self, unread: object, context: Context) -> wire.EnrolResponse:
        invitation = _caller(context)
        request = dict(context.invocation_metadata()).get(SIGNING_REQUEST_HEADER)
        certificate = self.members.enrol(invitation, request if isinstance(request, bytes) else b"")
        self.hub.detach(invitation.name, reason=f"{invitation.name} has enrolled again.")
        log.info("%s has joined", invitation.name)
        return wire.EnrolResponse(certificate=certificate)

    def Check(self, request: wire.CheckRequest, context: Context) -> wire.CheckResponse:
        return wire.CheckResponse()

    def Renew(self, request: wire.RenewRequest, context: Context) -> wire.RenewResponse:
        return wire.RenewResponse(certificate=self.members.renew(_caller(context), request.signing_request))

    def Leave(self, request: wire.LeaveRequest, context: Context) -> wire.LeaveResponse:
        site = _caller(context)
        self._revoke(site.name, site)
        return wire.LeaveResponse()

    def Attend(self, answers: Iterator[wire.AttendRequest], context: Context) -> Iterator[wire.AttendResponse]:
        site = _caller(context)
        hello = next(answers, wire.AttendRequest()).greeting
        self.heads.compare(site.name, hello.seen)
        if self.heads.stopped:
            for other in self.hub.connected():
                self.hub.detach(other, reason=STOPPED)
            raise Unreachable(STOPPED)
        greeting = self.greeting()
        if seen := self.heads.of(site.name):
            greeting.greeting.seen.CopyFrom(seen)
        stream = self.hub.attach(site.name, _certificate(context), hello.standing, greeting)
        log.info("%s is connected", site.name)
        threading.Thread(target=self._listen, args=[site, stream, answers], daemon=True).start()
        self.members.check(site)  # it may have been revoked a moment before it was attached
        while not isinstance(envelope := next_to_send(stream, wire.AttendResponse()), str):
            if site.expires < time.time():  # the site comes straight back with its renewed certificate
                return
            yield envelope
        if envelope:
            raise Unreachable(envelope)

    def _listen(self, site: Holder, stream: Stream, answers: Iterator[wire.AttendRequest]) -> None:
        with suppress(grpc.RpcError):
            for answer in answers:
                if answer.HasField("greeting"):
                    self.hub.standings[site.name] = answer.greeting.standing
                    if answer.HasField("head"):
                        self.heads.note(site.name, answer.head)
                elif answer.HasField("reply"):
                    self.hub.deliver(site.name, answer, stream)
        self.hub.detach(site.name, stream)
        if site.name not in self.hub.connected():
            log.info("%s is away", site.name)

    def Submit(self, request: wire.SubmitRequest, context: Context) -> wire.SubmitResponse:
        opening = Open(analysis=request.analysis, signature=request.signature)
        opening.analyst, opening.certificate = _caller(context).name, _certificate(context)
        self.studies.submit(request.study, opening, sorted(self.members.sites() + self.members.sites("invited")))
        return wire.SubmitResponse()

    def Watch(self, request: wire.WatchRequest, context: Context) -> Iterator[wire.WatchResponse]:
        analyst = _caller(context)
        for update in self.studies.watch(request.study, _owner(analyst)):
            self.members.check(analyst)
            yield update

    def Cancel(self, request: wire.CancelRequest, context: Context) -> wire.CancelResponse:
        self.studies.cancel(request.study, _owner(_caller(context)))
        return wire.CancelResponse()

    def ListStudies(self, request: wire.ListStudiesRequest, context: Context) -> wire.ListStudiesResponse:
        studies = self.studies.store.studies(request.limit, _owner(_caller(context)))
        return wire.ListStudiesResponse(studies=map(self.studies.with_progress, studies))

    def ListSites(self, request: wire.ListSitesRequest, context: Context) -> wire.ListSitesResponse:
        connected, sees_all = self.hub.connected(), _caller(context).role == Role.OPERATOR
        members = [each for each in self.members.listed() if each.role == Role.SITE or sees_all]
        for each in members:
            if each.role == Role.SITE and each.state == "enrolled":
                each.state = "connected" if each.name in connected else "away"
        return wire.ListSitesResponse(members=members)

    def Invite(self, request: wire.InviteRequest, context: Context) -> wire.InviteResponse:
        role = Role.ANALYST_INVITATION if request.analyst else Role.SITE_INVITATION
        certificate = self.members.invite(request.name, role, request.seconds, request.signing_request)
        return wire.InviteResponse(certificate=certificate, address=self.address)

    def Revoke(self, request: wire.RevokeRequest, context: Context) -> wire.RevokeResponse:
        self._revoke(request.name, _caller(context))
        return wire.RevokeResponse()

    def ConfirmRestore(self, request: wire.ConfirmRestoreRequest, context: Context) -> wire.ConfirmRestoreResponse:
        self.heads.confirm(each.name for each in self.members.listed())
        return wire.ConfirmRestoreResponse()

    def _revoke(self, name: str, by: Holder) -> None:
        self.members.revoke(name, by.name)
        self.hub.detach(name, reason=f"The certificate of {name} was revoked. Ask the operator for a new invitation.")
        self.studies.cancel_all_of(name)
        # The sites keep this head, so that a backup from before the revocation is noticed.
        self.hub.announce(dict.fromkeys(self.hub.connected(), self.greeting()))
        log.info("%s was revoked by %s", name, by.name)


def _check_tls(context: Context) -> None:
    versions: list[Any] = list(context.auth_context().get("ssl_tls_version", ()))
    if not versions:
        raise Unreachable("The coordinator's gRPC does not say which TLS is in use. Its operator must upgrade grpcio.")
    if versions != [b"TLSv1.3"]:
        raise Unreachable("The coordinator accepts only TLS 1.3.")


def _caller(context: Context) -> Holder:
    return holder_of(_certificate(context))


def _certificate(context: Context) -> bytes:
    certificates: Any = context.auth_context()["x509_pem_cert"]
    return bytes(certificates[0])


def _owner(caller: Holder) -> str | None:
    """An analyst sees only that analyst's studies, and the operator all."""
    return None if caller.role == Role.OPERATOR else caller.name


@contextmanager
def _as_status(context: Context) -> Iterator[None]:
    try:
        yield
    except FedfitError as error:
        bad = isinstance(error, BadInput)
        code = grpc.StatusCode.INVALID_ARGUMENT if bad else grpc.StatusCode.PERMISSION_DENIED
        context.abort(code, error.message.encode()[:2000].decode(errors="ignore"))  # it must fit in a header
    except (OSError, sqlite3.Error) as error:
        log.error("A call failed, as its records could not be written: %s", error)
        message = "The coordinator cannot write its records. Is its disk full?"
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, message)
