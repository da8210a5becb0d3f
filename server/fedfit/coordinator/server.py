"""A coordinator on one port: its home, its own certificates, and the gRPC server."""

import ipaddress
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import grpc
lazy from grpc_health.v1 import health, health_pb2_grpc

from fedfit.coordinator.heads import Heads
from fedfit.coordinator.hub import Hub
from fedfit.coordinator.links import Station
from fedfit.coordinator.members import CERTIFICATE_SECONDS, MOST_SITES, OPERATOR, Members
from fedfit.coordinator.services import Admission, Services
from fedfit.coordinator.studies import Studies
from fedfit_common.errors import BadInput, Unreachable
from fedfit_common.files import lock_home
from fedfit_common.rounds import head_to_wire
from fedfit_common.trust.audit import AuditLog
from fedfit_common.trust.certificates import Authority, Credentials, Role, hosts_of, new_key, signing_request
from fedfit_common.trust.channels import OPTIONS, split_address
from fedfit_common.trust.enrolment import CREDENTIALS, renewal_time
from fedfit_common.trust.witness import COORDINATOR
from fedfit_common.wire import AttendResponse, Greeting
from fedfit_common.wire.v1 import services_pb2_grpc as stubs

SERVER_CREDENTIALS = "coordinator.json"
# Port 0 is any free one. A home with this address is a rehearsal's.
REHEARSAL_ADDRESS = "127.0.0.1:0"
CHORE_SECONDS = 0.25
MOST_CALLS = MOST_SITES + 500
SERVER_OPTIONS = [
    *OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.http2.lookahead_bytes", 2**22),  # or a large reply would wait a round trip for each megabyte
    ("grpc.so_reuseport", 0),  # or a second server would share the port without a word
]

log = logging.getLogger("fedfit.coordinator")


class Coordinator:
    """Serves from construction until `stop`."""

    def __init__(
        self, home: Path, address: str | None = None, listen: str | None = None, lifetime: float = CERTIFICATE_SECONDS
    ) -> None:
        """`lifetime` is that of the certificates it issues, in seconds."""
        self.home, self._lifetime, self._stopping = home, lifetime, threading.Event()
        self._named = _address(home, address)
        host, port = split_address(self._named)
        listen = listen or (self._named if _is_loopback(host) else f"[::]:{port}")
        listen_host = split_address(listen)[0]
        local = "127.0.0.1" if listen_host in ("::", "0.0.0.0") else listen_host
        # Sites keep the address that they were invited with, so a name is never dropped.
        own = home / SERVER_CREDENTIALS
        earlier = hosts_of(Credentials.load(own).certificate) if own.exists() else []
        self._hosts = list(dict.fromkeys([host, local, "localhost", *earlier]))
        with ExitStack() as stack:
            stack.enter_context(lock_home(home, "a coordinator"))
            self.authority = Authority.open(home)
            self._own = self._certify(SERVER_CREDENTIALS, COORDINATOR, Role.COORDINATOR, self._named)
            self.audit = stack.enter_context(closing(AuditLog(home / "audit", self._own)))
            self.hub = Hub()
            self.members = stack.enter_context(closing(Members(home, self.authority, self.audit, lifetime)))
            self.heads = stack.enter_context(closing(Heads(home, self.audit, self._own.certificate)))
            self.station = Station(self.hub, self.audit, lambda: self._own, self.members.directory)
            self.studies = Studies(home, self.station, self.audit)
            stack.callback(self.studies.store.close)
            services = Services(self.members, self.studies, self.hub, self.heads, self._greeting)
            self._server, bound = self._bind(services, listen)
            self.address = services.address = _join(host, port or bound)
            self._local = _join(local, bound)
            self.operator = self._certify(CREDENTIALS, OPERATOR, Role.OPERATOR, self._local)
            self.studies.resume(cancel=self._named == REHEARSAL_ADDRESS)
            self._server.start()
            self._resources = stack.pop_all()
        self._chores = threading.Thread(target=self._do_chores, daemon=True)
        self._chores.start()

    def stop(self) -> None:
        self._stopping.set()
        self.studies.stop()
        for site in self.hub.connected():
            self.hub.detach(site)
        self._server.stop(grace=2).wait()
        self._chores.join()
        self._resources.close()

    def _greeting(self) -> AttendResponse:
        return AttendResponse(greeting=Greeting(certificate=self._own.certificate), head=head_to_wire(self.audit.head))

    def _bind(self, services: Services, listen: str) -> tuple[grpc.Server, int]:
        server = grpc.server(
            ThreadPoolExecutor(MOST_CALLS),
            interceptors=[Admission(self.members, self.heads)],
            options=SERVER_OPTIONS,
            maximum_concurrent_rpcs=MOST_CALLS,
        )
        untyped: Any = stubs
        for name in ("Identity", "Site", "Study", "Membership"):
            getattr(untyped, f"add_{name}ServiceServicer_to_server")(services, server)
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)

        def current() -> grpc.ServerCertificateConfiguration:
            own = self._own
            return grpc.ssl_server_certificate_configuration([(own.key, own.certificate)], own.authority)

        try:
            return server, server.add_secure_port(listen, grpc.dynamic_ssl_server_credentials(current(), current, True))
        except RuntimeError:
            privilege = (
                " One below 1024 also needs CAP_NET_BIND_SERVICE." if 0 < split_address(listen)[1] < 1024 else ""
            )
            message = f"The coordinator cannot listen on {listen}. Is the port in use?{privilege} Try --listen."
            raise Unreachable(message) from None

    def _certify(self, file: str, name: str, role: Role, address: str) -> Credentials:
        """A fresh certificate for the key that the file holds, or for a new one."""
        path = self.home / file
        key = Credentials.load(path).key if path.exists() else new_key()
        certificate = self.authority.issue(signing_request(key), name, role, self._lifetime, self._hosts)
        credentials = Credentials(key, certificate, self.authority.certificate, address)
        credentials.save(path)
        return credentials

    def _do_chores(self) -> None:
        next_renewal = 0.0
        while not self._stopping.wait(min(self._lifetime / 10, CHORE_SECONDS)):
            self.heads.save()
            if time.time() >= max(renewal_time(self._own), next_renewal):
                next_renewal = time.time() + min(self._lifetime / 10, 3600)
                try:
                    self.operator = self._certify(CREDENTIALS, OPERATOR, Role.OPERATOR, self._local)
                    self._own = self._certify(SERVER_CREDENTIALS, COORDINATOR, Role.COORDINATOR, self._named)
                except OSError as error:
                    log.error("The coordinator's certificates could not be renewed: %s", error)


def _address(home: Path, given: str | None) -> str:
    if not (home / SERVER_CREDENTIALS).exists():
        if (home / CREDENTIALS).exists():
            raise BadInput(f"{home} is a site's or an analyst's home. Give the coordinator its own, with --home.")
        if given is None:
            raise BadInput("Say where sites will reach the coordinator, as in --address coord.example.org:7443.")
        return given
    if not (home / "authority.json").exists():
        raise BadInput(f"{home} has lost authority.json. Restore it: a new authority would void every certificate.")
    stored = Credentials.load(home / SERVER_CREDENTIALS).address
    if given == REHEARSAL_ADDRESS != stored:
        raise BadInput(f"{home} belongs to a real coordinator. Give the rehearsal another --home.")
    if stored == REHEARSAL_ADDRESS != given:
        raise BadInput(f"{home} holds a rehearsal, with its made-up sites. Give the coordinator another --home.")
    return given or stored


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
