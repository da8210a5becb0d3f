"""The gRPC services. Each call first finds out who is calling, from the certificate alone."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import grpc

from fedfit.coordinator.hub import Hub, Stream
from fedfit.coordinator.members import INVITED, Members
from fedfit.coordinator.studies import Studies
from fedfit_common.errors import BadInput, FedfitError, Unreachable
from fedfit_common.trust.certificates import Holder, Role, holder_of
from fedfit_common.wire.channels import PROTOCOL, PROTOCOL_HEADER
from fedfit_common.wire.v1 import services_pb2 as wire

Context = grpc.ServicerContext
ANALYSTS = (Role.ANALYST, Role.OPERATOR)


@dataclass
class Services:
    """One object serves all four services. Method names are the RPCs'."""

    members: Members
    studies: Studies
    hub: Hub
    address: str = ""

    @contextmanager
    def _caller(self, context: Context, *roles: Role) -> Iterator[Holder]:
        try:
            authenticated = context.auth_context()
            holder = holder_of(next(iter(authenticated["x509_pem_cert"])))
            version = dict(context.invocation_metadata()).get(PROTOCOL_HEADER, "none")
            if version != PROTOCOL:
                raise Unreachable(
                    f"The coordinator speaks version {PROTOCOL} of fedfit's protocol, and the caller version "
                    f"{version!s:.20}. Install the same release of fedfit on both."
                )
            if list(authenticated.get("ssl_tls_version", [b"TLSv1.3"])) != [b"TLSv1.3"]:
                raise Unreachable("The coordinator accepts only TLS 1.3.")
            if holder.role not in roles:
                raise Unreachable(
                    f"{holder.name} has the role `{holder.role}`, and this needs `{'` or `'.join(roles)}`."
                )
            if holder.expires < time.time():
                raise Unreachable(f"The certificate of {holder.name} has expired. Ask the operator for an invitation.")
            self.members.check(holder)
            yield holder
        except FedfitError as error:
            bad = isinstance(error, BadInput)
            context.abort(
                grpc.StatusCode.INVALID_ARGUMENT if bad else grpc.StatusCode.PERMISSION_DENIED, error.message[:2000]
            )
        except (OSError, sqlite3.Error):
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION, "The coordinator cannot write its records. Is its disk full?"
            )

    def Enrol(self, request: wire.EnrolRequest, context: Context) -> wire.EnrolResponse:
        with self._caller(context, *INVITED) as invitation:
            certificate = self.members.enrol(invitation, request.signing_request)
            self.hub.detach(invitation.name, reason=f"{invitation.name} has enrolled again.")
            return wire.EnrolResponse(certificate=certificate)

    def Check(self, request: wire.CheckRequest, context: Context) -> wire.CheckResponse:
        with self._caller(context, Role.SITE, *ANALYSTS):
            return wire.CheckResponse()

    def Renew(self, request: wire.RenewRequest, context: Context) -> wire.RenewResponse:
        with self._caller(context, Role.SITE, Role.ANALYST) as holder:
            return wire.RenewResponse(certificate=self.members.renew(holder, request.signing_request))

    def Leave(self, request: wire.LeaveRequest, context: Context) -> wire.LeaveResponse:
        with self._caller(context, Role.SITE) as site:
            self._revoke(site.name, site)
            return wire.LeaveResponse()

    def Attend(self, answers: Iterator[wire.AttendRequest], context: Context) -> Iterator[wire.AttendResponse]:
        with self._caller(context, Role.SITE) as site:
            stream = self.hub.attach(site.name)
            threading.Thread(target=self._listen, args=[site, stream, answers], daemon=True).start()
            self.members.check(site)  # it may have been revoked a moment before it was attached
            while not isinstance(envelope := stream.get(), str):
                if site.expires < time.time():  # the site comes straight back with its renewed certificate
                    return
                yield envelope
            if envelope:
                raise Unreachable(envelope)

    def _listen(self, site: Holder, stream: Stream, answers: Iterator[wire.AttendRequest]) -> None:
        with suppress(grpc.RpcError):
            for answer in answers:
                self.hub.deliver(site.name, answer, stream)
        self.hub.detach(site.name, stream)

    def Submit(self, request: wire.SubmitRequest, context: Context) -> wire.SubmitResponse:
        with self._caller(context, *ANALYSTS) as analyst:
            return wire.SubmitResponse(study=self.studies.submit(request.analysis, analyst.name, self.members.sites()))

    def Watch(self, request: wire.WatchRequest, context: Context) -> Iterator[wire.WatchResponse]:
        with self._caller(context, *ANALYSTS) as analyst:
            for update in self.studies.watch(request.study, _owner(analyst)):
                self.members.check(analyst)
                yield update

    def Cancel(self, request: wire.CancelRequest, context: Context) -> wire.CancelResponse:
        with self._caller(context, *ANALYSTS) as analyst:
            self.studies.cancel(request.study, _owner(analyst))
            return wire.CancelResponse()

    def ListStudies(self, request: wire.ListStudiesRequest, context: Context) -> wire.ListStudiesResponse:
        with self._caller(context, *ANALYSTS) as analyst:
            studies = self.studies.store.studies(request.limit, _owner(analyst))
            for study in studies:
                study.message = study.message or self.studies.progress(study.name)
            return wire.ListStudiesResponse(studies=studies)

    def ListSites(self, request: wire.ListSitesRequest, context: Context) -> wire.ListSitesResponse:
        with self._caller(context, *ANALYSTS) as caller:
            connected = self.hub.connected()
            members = [each for each in self.members.listed() if each.role == Role.SITE or caller.role == Role.OPERATOR]
            for each in members:
                if each.role == Role.SITE and each.state == "enrolled":
                    each.state = "connected" if each.name in connected else "away"
            return wire.ListSitesResponse(members=members)

    def Invite(self, request: wire.InviteRequest, context: Context) -> wire.InviteResponse:
        with self._caller(context, Role.OPERATOR):
            role = Role.ANALYST_INVITATION if request.analyst else Role.SITE_INVITATION
            certificate = self.members.invite(request.name, role, request.seconds, request.signing_request)
            return wire.InviteResponse(certificate=certificate, address=self.address)

    def Revoke(self, request: wire.RevokeRequest, context: Context) -> wire.RevokeResponse:
        with self._caller(context, Role.OPERATOR) as operator:
            self._revoke(request.name, operator)
            return wire.RevokeResponse()

    def _revoke(self, name: str, by: Holder) -> None:
        self.members.revoke(name, by.name)
        self.hub.detach(name, reason=f"The certificate of {name} was revoked. Ask the operator for a new invitation.")
        self.studies.cancel_all_of(name)


def _owner(caller: Holder) -> str | None:
    """An analyst sees only that analyst's studies, and the operator all."""
    return None if caller.role == Role.OPERATOR else caller.name
