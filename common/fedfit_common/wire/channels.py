"""Mutual-TLS channels to the coordinator, and gRPC's failures in plain words."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from fedfit_common.errors import BadInput, FedfitError, Unreachable
from fedfit_common.trust.certificates import Credentials

PROTOCOL = "1"
PROTOCOL_HEADER = "fedfit-protocol"
HEADERS = ((PROTOCOL_HEADER, PROTOCOL),)
CALL_SECONDS = 30.0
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
]


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise BadInput(f"`{address}` is not an address. Write HOST:PORT, as in coord.example.org:7443.")
    return host.strip("[]"), int(port)


def dial(credentials: Credentials, *, use_proxy: bool = True) -> grpc.Channel:
    holder = credentials.holder
    if holder.expires < time.time():  # the handshake would only say "Socket closed"
        day = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(holder.expires))
        raise Unreachable(
            f"The certificate of {holder.name} expired on {day}. Ask the coordinator's operator for a new invitation."
        )
    secrets = grpc.ssl_channel_credentials(credentials.authority, credentials.key, credentials.certificate)
    options = [*OPTIONS, ("grpc.enable_http_proxy", int(use_proxy)), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.secure_channel(f"dns:///{credentials.address}", secrets, options)


def explain(error: grpc.RpcError, address: str) -> FedfitError:
    code, details = error.code(), error.details() or ""
    if code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND):
        return BadInput(details)
    if code in (grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.ABORTED):
        return Unreachable(details)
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
