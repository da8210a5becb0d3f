"""The bytes of an entry and of a head."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.certificates import Credentials, verify_signature

type JSON = "bool | int | float | str | Sequence[JSON] | Mapping[str, JSON] | None"

FORMAT = 1
LOG, HEAD, PAYLOADS = "log.jsonl", "head", "payloads"
NO_HASH = "0" * 64

_ENTRY_PURPOSE, _HEAD_PURPOSE = "audit entry", "audit head"
_SIGNATURE = b',"signature":"'
_ENDING = re.compile(rb'((?:[0-9a-f]{2})+)"}\n')
_HEAD_BYTES = 320  # constant and within one sector, so that the file can be overwritten in place


@dataclass(frozen=True)
class Head:
    """The keeper's signed word that its log holds this entry, and so all those before it."""

    seq: int
    hash: str
    signature: bytes

    @classmethod
    def signed(cls, seq: int, hash: str, credentials: Credentials) -> Self:
        return cls(seq, hash, credentials.sign(_HEAD_PURPOSE, f"{seq} {hash}".encode()))

    def is_signed_by(self, certificate: bytes) -> bool:
        return _is_signed(certificate, _HEAD_PURPOSE, f"{self.seq} {self.hash}".encode(), self.signature)


@dataclass(frozen=True)
class Entry:
    seq: int
    time: str
    event: str
    fields: Mapping[str, Any]
    hash: str
    previous: str
    payloads: Mapping[str, Mapping[str, str]] = field(repr=False)
    folder: Path = field(repr=False, compare=False)

    def has_payload(self, name: str) -> bool:
        return name in self.payloads

    def payload(self, name: str) -> bytes:
        stored = self.payloads[name]
        if "base64" in stored:
            return base64.b64decode(stored["base64"])
        digest = stored["sha256"]
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise fault(self.folder, self.seq, f"the payload {name!r} is not named by a hash")
        try:
            data = (self.folder / PAYLOADS / digest).read_bytes()
        except FileNotFoundError:
            raise fault(self.folder, self.seq, f"the payload {name!r} is missing ({PAYLOADS}/{digest})") from None
        if hash_of(data) != digest:
            raise fault(self.folder, self.seq, f"the payload {name!r} was altered ({PAYLOADS}/{digest})")
        return data


def fault(folder: Path, seq: int, what: str) -> CheckFailed:
    """Up to the first fault, an entry's line is its seq."""
    return CheckFailed(f"{folder / LOG}, line {seq} (seq {seq}): {what}.")


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def signed_line(
    after: Head, event: str, fields: Mapping[str, JSON], payloads: Mapping[str, JSON], credentials: Credentials
) -> bytes:
    record = {
        "seq": after.seq + 1,
        "time": datetime.now(UTC).isoformat(timespec="microseconds"),
        "event": event,
        "fields": fields,
        "payloads": payloads,
        "previous": after.hash,
    }
    # Signing the very bytes that are stored leaves no canonical form to disagree about.
    body = json.dumps(record, separators=(",", ":"), default=_plain).encode()[:-1]
    return b'%b%b%b"}\n' % (body, _SIGNATURE, credentials.sign(_ENTRY_PURPOSE, body).hex().encode())


def line_is_signed(line: bytes, certificate: bytes) -> bool:
    body, _, rest = line.rpartition(_SIGNATURE)
    ending = _ENDING.fullmatch(rest)
    return ending is not None and _is_signed(certificate, _ENTRY_PURPOSE, body, bytes.fromhex(ending[1].decode()))


def parse_line(line: bytes, folder: Path) -> Entry | None:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return None
    match record:
        case {
            "seq": int(seq),
            "time": str(time),
            "event": str(event),
            "fields": dict(fields),
            "payloads": dict(payloads),
            "previous": str(previous),
        }:
            return Entry(seq, time, event, fields, hash_of(line), previous, payloads, folder)
    return None


def head_to_json(head: Head) -> dict[str, JSON]:
    return {"seq": head.seq, "hash": head.hash, "signature": head.signature.hex()}


def head_from_json(record: object) -> Head | None:
    match record:
        case {"seq": int(seq), "hash": str(digest), "signature": str(signature)}:
            if digest.isascii() and re.fullmatch("([0-9a-f]{2})*", signature):
                return Head(seq, digest, bytes.fromhex(signature))
    return None


def head_bytes(head: Head) -> bytes:
    return json.dumps(head_to_json(head)).encode().ljust(_HEAD_BYTES - 1) + b"\n"


def read_head(folder: Path) -> Head:
    """The signature is left to the caller."""
    try:
        data = (folder / HEAD).read_bytes()
        head = head_from_json(json.loads(data))
    except FileNotFoundError:
        raise CheckFailed(f"{folder / HEAD} was deleted, so the log's end cannot be vouched for.") from None
    except ValueError, RecursionError:
        head = None
    if head is None or head_bytes(head) != data:
        raise CheckFailed(f"{folder / HEAD} was edited, so the log's end cannot be vouched for.")
    return head


def _is_signed(certificate: bytes, purpose: str, data: bytes, signature: bytes) -> bool:
    try:
        verify_signature(certificate, purpose, data, signature)
    except CheckFailed:
        return False
    return True


def _plain(value: object) -> object:
    """json knows only dict, list and tuple among mappings and sequences."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"a log's fields cannot hold {type(value).__name__}")
