"""Mutual-TLS channels to the coordinator, and gRPC's failures in plain words."""

import ipaddress
import os
import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import SplitResult, urlsplit

import grpc

from fedfit_common.errors import BadInput, FedfitError, Unreachable
from fedfit_common.trust.certificates import Credentials, Role

PROTOCOL = "2"
PROTOCOL_HEADER = "fedfit-protocol"
HEADERS = ((PROTOCOL_HEADER, PROTOCOL),)
CALL_SECONDS = 30.0
HEARTBEAT_SECONDS = 5.0
LARGEST_MESSAGE = 512 * 2**20

OPTIONS: list[tuple[str, int]] = [
    ("grpc.max_receive_message_length", LARGEST_MESSAGE),
    ("grpc.max_send_message_length", LARGEST_MESSAGE),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    # Without the second of these, a silent link takes a minute longer to fail.
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    # This probe pings whoever is sending. On a slow link the answer waits behind their data, and comes too late.
    ("grpc.http2.bdp_probe", 0),
]


def next_to_send[T](outgoing: queue.SimpleQueue[T], heartbeat: T) -> T:
    """gRPC pings only a peer that it has not heard from, so heartbeats spare one that is sending a long message."""
    try:
        return outgoing.get(timeout=HEARTBEAT_SECONDS)
    except queue.Empty:
        return heartbeat


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise BadInput(f"`{address}` is not an address. Write HOST:PORT, as in coord.example.org:7443.")
    return host.strip("[]"), int(port)


def proxy_for(host: str) -> SplitResult | None:
    """From the usual variables. Left to itself, gRPC would ignore the upper-case ones, and bypass an https:// proxy."""
    url = _setting("grpc_proxy", "https_proxy", "HTTPS_PROXY", "http_proxy")
    exempt = _setting("no_grpc_proxy", "no_proxy", "NO_PROXY").lower().replace(",", " ").split()
    if not url or any(_covers(each, host.lower()) for each in exempt):
        return None
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise BadInput("The proxy setting cannot be used. Write it as https_proxy=http://HOST:PORT.")


def _setting(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _covers(pattern: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern, strict=False)
    except ValueError:
        return pattern == "*" or f".{host}".endswith(f".{pattern.lstrip('*.')}")


def dial(credentials: Credentials, *, use_proxy: bool = True) -> grpc.Channel:
    holder = credentials.holder
    if holder.expires < time.time():  # the handshake would only say "Socket closed"
        day = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(holder.expires))
        what = "invitation for" if holder.role in (Role.SITE_INVITATION, Role.ANALYST_INVITATION) else "certificate of"
        raise Unreachable(
            f"The {what} {holder.name} expired on {day}. Ask the coordinator's operator for a new invitation."
        )
    secrets = grpc.ssl_channel_credentials(credentials.authority, credentials.key, credentials.certificate)
    proxy = proxy_for(split_address(credentials.address)[0]) if use_proxy else None
    options: list[tuple[str, int | str]] = [
        *OPTIONS,
        ("grpc.http_proxy", f"http://{proxy.netloc}") if proxy else ("grpc.enable_http_proxy", 0),
        ("grpc.use_local_subchannel_pool", 1),
        # By default a channel that has failed waits up to two minutes before it tries again.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
    ]
    return grpc.secure_channel(f"dns:///{credentials.address}", secrets, options)


def explain(error: grpc.RpcError, address: str) -> FedfitError:
    code, details = error.code(), error.details() or ""
    if code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND):
        return BadInput(details)
    if code in (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.ABORTED):
        return Unreachable(details)
    if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return Unreachable(f"A message was too large, or the coordinator at {address} is too busy. ({details})")
    if code in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNIMPLEMENTED):
        return Unreachable(
            f"A message to or from {address} was not understood. "
            f"Check that both ends run the same release of fedfit. ({details})"
        )
    return Unreachable(
        f"The coordinator at {address} could not be reached, or did not accept this certificate. "
        f"Check that `fedfit serve` is running there. ({details})"
    )


@contextmanager
def explained(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise explain(error, address) from None
