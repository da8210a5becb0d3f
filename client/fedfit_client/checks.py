"""`fedfit-site check`: each step either says "ok" or raises an error that names the cause."""

import base64
import socket
import ssl
import tempfile
import time
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import SplitResult, unquote

import numpy as np

from fedfit_client.settings import Settings
from fedfit_client.site import serve_table
from fedfit_common.columns import Kind
from fedfit_common.dictionary import conform, entries_of, kind_under, wrong_type
from fedfit_common.errors import BadInput, Unreachable
from fedfit_common.spelling import name_key
from fedfit_common.text import aligned
from fedfit_common.trust.certificates import Credentials, Role
from fedfit_common.trust.channels import CALL_SECONDS, HEADERS, dial, explained, proxy_for, split_address
from fedfit_common.wire import CheckRequest, Dictionary
from fedfit_common.wire.v1.services_pb2_grpc import IdentityServiceStub

CONNECT_SECONDS = 10
# OpenSSL's codes for why a certificate failed.
NOT_YET_VALID, EXPIRED, WRONG_NAME, WRONG_ADDRESS = 9, 10, 62, 64


def check_tables(settings: Settings, dictionary: Dictionary | None = None, site: str = "") -> Iterator[str]:
    faults, entries = [], entries_of(dictionary) if dictionary else {}
    with tempfile.TemporaryDirectory(prefix="fedfit-") as scratch:
        for name in settings.tables:
            served = serve_table(settings.tables[name], Path(scratch), site).under(dictionary or Dictionary())
            table, rows = served.table, []
            derived = [
                each.name for each in entries.values() if each.HasField("expression") and served.serves(each.name)
            ]
            for column in (columns := [*served.columns, *derived]):
                entry = entries.get(name_key(column))
                try:
                    kind = kind_under(table.kind(column), entry)
                    if entry and kind not in (entry.type, Kind.EMPTY):
                        raise wrong_type(entry)
                    parts = (part.read([column])[column] for part in table.parts)
                    conformed = (conform(each, entry) if entry else each for each in parts)
                    missing = sum(int(np.count_nonzero(each.missing())) for each in conformed)
                except BadInput as error:
                    faults.append(f"{error.message} {error.detail}")
                    continue
                hidden = table.identifier_like(column) and not settings.policy.serve_identifiers
                unlisted = "not in the dictionary" if dictionary is not None and not entry else ""
                remark = "like an identifier: never served" if hidden else unlisted
                rows.append(["  ", column, kind, f"{missing:,} missing", remark])
            yield f"{'ok' if len(rows) == len(columns) else '!!'}  table {name}: {table.rows:,} rows"
            yield from aligned(rows)
            keys = set(map(name_key, columns))
            if absent := [each.name for key, each in entries.items() if key not in keys]:
                yield f"--  in the dictionary, but not served from this table: {', '.join(absent)}"
    if faults:
        raise BadInput("\n".join(faults))


def check_link(credentials: Credentials) -> Iterator[str]:
    host, port = split_address(credentials.address)
    with dial(credentials) as channel:
        yield f"ok  certificate, valid until {time.strftime('%Y-%m-%d', time.gmtime(credentials.holder.expires))}"
        proxy = proxy_for(host)
        first, first_port = (str(proxy.hostname), proxy.port or 443) if proxy else (host, port)
        whose = "the proxy" if proxy else "the coordinator"
        try:
            socket.getaddrinfo(first, first_port)
        except OSError, UnicodeError:
            raise Unreachable(f"DNS: the name of {whose}, {first}, is not known here. Check it, and the VPN.") from None
        yield f"ok  DNS: {first}"
        try:
            connection = socket.create_connection((first, first_port), CONNECT_SECONDS)
        except OSError as error:
            raise Unreachable(
                f"TCP: no connection to {whose} at {first}:{first_port} ({error.strerror or error}). Check that it is "
                "running, that the firewall lets this port out, and whether `https_proxy` should be set."
            ) from None
        with connection:
            yield f"ok  TCP: {first}:{first_port}"
            if not proxy:
                _shake_hands(connection, host, credentials.authority)
        if proxy:
            with _tunnel(proxy, host, port) as connection:
                yield f"ok  proxy: it connects to {credentials.address}"
                _shake_hands(connection, host, credentials.authority)
        yield f"ok  TLS: it is the coordinator, and its certificate names {host}"
        if credentials.holder.role == Role.SITE:  # an invitation can do nothing but enrol
            with explained(credentials.address):
                IdentityServiceStub(channel).Check(CheckRequest(), metadata=HEADERS, timeout=CALL_SECONDS)
            yield f"ok  the coordinator accepts {credentials.holder.name}"


def _tunnel(proxy: SplitResult, host: str, port: int) -> socket.socket:
    login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
    connection = HTTPConnection(str(proxy.hostname), proxy.port or 443, CONNECT_SECONDS)
    connection.set_tunnel(host, port, {"Proxy-Authorization": f"Basic {login}"} if proxy.username else None)
    try:
        connection.connect()
    except (OSError, HTTPException) as error:
        connection.close()
        raise Unreachable(
            f"Proxy: it would not connect to {host}:{port} ({error}). "
            "Check that the coordinator is running, and ask for CONNECT to that port to be allowed."
        ) from None
    tunnel: socket.socket = connection.sock
    return tunnel


def _shake_hands(connection: socket.socket, host: str, authority: bytes) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=authority.decode())
    context.set_alpn_protocols(["h2"])
    try:
        context.wrap_socket(connection, server_hostname=host).close()
    except ssl.SSLCertVerificationError as error:
        if error.verify_code in (WRONG_NAME, WRONG_ADDRESS):
            cause = f"wrong name: the coordinator's certificate is not for {host}. Ask its operator to check --address"
        elif error.verify_code in (NOT_YET_VALID, EXPIRED):
            cause = "the coordinator's certificate has expired or is not yet valid. Check both machines' clocks"
        else:
            cause = "what answers is not this consortium's coordinator. A firewall that inspects TLS must exempt it"
        raise Unreachable(f"TLS: {cause}.") from None
    except OSError as error:
        raise Unreachable(f"TLS: the handshake failed ({error}). Check that the port is the coordinator's.") from None
