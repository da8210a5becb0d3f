"""Appending to a log, durably."""

import base64
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from fedfit_common.errors import CheckFailed
from fedfit_common.files import locked, make_private_folder, write_private
from fedfit_common.trust.audit.lines import lines_before, split_torn
from fedfit_common.trust.audit.reading import keeper_certificate, open_log, verify_log
from fedfit_common.trust.audit.records import (
    FORMAT,
    HEAD,
    JSON,
    LOG,
    NO_HASH,
    PAYLOADS,
    Head,
    hash_of,
    head_bytes,
    line_is_signed,
    parse_line,
    read_head,
    signed_line,
)
from fedfit_common.trust.certificates import Credentials, holder_of

_INLINE_BYTES = 65536
_sync = getattr(os, "fdatasync", os.fsync)  # macOS has no fdatasync


class _BadTail(CheckFailed):
    pass


class Journal(Protocol):
    """A log, as its writers see it."""

    head: Head

    def append(self, event: str, fields: Mapping[str, JSON], payloads: Mapping[str, bytes] = ...) -> Head: ...

    def latest_head(self) -> Head: ...


class AuditLog:
    """Threads, and processes with the same key, may share a log. `head` and `size` are as of the last append."""

    head: Head
    size: int

    def __init__(self, folder: Path, credentials: Credentials) -> None:
        self.folder = folder
        self._credentials = credentials
        self._lock = threading.Lock()
        make_private_folder(folder)
        try:
            with locked(folder):
                self._open()
        except _BadTail:
            verify_log(folder)  # slower, but it says where the fault is
            raise

    def append(self, event: str, fields: Mapping[str, JSON], payloads: Mapping[str, bytes] = frozendict()) -> Head:
        """The entry is on disk when this returns, and is not in the log if this raises."""
        stored = {name: self._store(data) for name, data in payloads.items()}
        with self._lock, locked(self.folder):
            status = os.fstat(self._log.fileno())
            if not status.st_nlink:
                raise CheckFailed(f"{self.folder / LOG} was deleted or replaced while in use.")
            if status.st_size != self.size:
                self._resume(self.head)
            return self._write(event, fields, stored)

    def latest_head(self) -> Head:
        """Another process may have appended since this one did."""
        with locked(self.folder, shared=True):
            return max(self.head, read_head(self.folder), key=lambda head: head.seq)

    def close(self) -> None:
        with self._lock, self._log, self._head_file:
            if not self._head_file.closed:
                with suppress(OSError):
                    _sync(self._head_file.fileno())

    def _open(self) -> None:
        folder = self.folder
        if not (folder / LOG).exists() and (not (folder / HEAD).exists() or read_head(folder).seq == 0):
            self._create()
        with open_log(folder) as file:
            keeper = holder_of(keeper_certificate(folder, file))
        if keeper.fingerprint != self._credentials.holder.fingerprint:
            raise CheckFailed(
                f"{folder / LOG} was begun by {keeper.name!r} with another key. Move {folder} aside, and keep it."
            )
        head = self._stored_head()
        self._log = (folder / LOG).open("r+b", buffering=0)
        self._head_file = (folder / HEAD).open("r+b", buffering=0)
        try:
            self._resume(head)
        except BaseException:
            self.close()
            raise

    def _stored_head(self) -> Head:
        head = read_head(self.folder)
        if not head.is_signed_by(self._credentials.certificate):
            raise CheckFailed(f"{self.folder / HEAD} was edited: it is not signed by the log's keeper.")
        return head

    def _create(self) -> None:
        # The head comes first, so that no crash leaves a log without one.
        if (self.folder / HEAD).exists():
            empty = self._stored_head()
        else:
            empty = Head.signed(0, NO_HASH, self._credentials)
            write_private(self.folder / HEAD, head_bytes(empty))
        fields: dict[str, JSON] = {"format": FORMAT, "certificate": self._credentials.certificate.decode()}
        line = signed_line(empty, "created", fields, {}, self._credentials)
        write_private(self.folder / LOG, line)
        write_private(self.folder / HEAD, head_bytes(Head.signed(1, hash_of(line), self._credentials)))

    def _resume(self, known: Head) -> None:
        """Takes up the log at its present end, which must follow from a head that it is known to have reached."""
        descriptor = self._log.fileno()
        end, torn = split_torn(descriptor)
        seq, digest = self._check_tail(known, end)
        if (seq, digest) != (known.seq, known.hash):
            _sync(descriptor)  # whoever wrote the later entries may have died before syncing
            known = Head.signed(seq, digest, self._credentials)
            self._publish(known)
        self.head, self.size = known, end
        if torn:
            os.ftruncate(descriptor, end)
            self._write("recovered", {"discarded_bytes": len(torn), "discarded_sha256": hash_of(torn)}, {})

    def _check_tail(self, known: Head, end: int) -> tuple[int, str]:
        """Follows the chain back from the last entry to `known`; returns the last entry's seq and hash."""
        last = expected = None
        for line in lines_before(self._log.fileno(), end):
            entry = parse_line(line, self.folder)
            if entry is None:
                break
            if last is None:
                if not line_is_signed(line, self._credentials.certificate):
                    break
                last = expected = (entry.seq, entry.hash)
            if (entry.seq, entry.hash) != expected or entry.seq < known.seq:
                break
            reached = (known.seq, known.hash)
            if expected == reached or reached == (entry.seq - 1, entry.previous) == (0, NO_HASH):
                return last
            expected = (entry.seq - 1, entry.previous)
        raise _BadTail(f"{self.folder / LOG} was edited or cut off: its end does not follow from seq {known.seq}.")

    def _write(self, event: str, fields: Mapping[str, JSON], stored: Mapping[str, JSON]) -> Head:
        line = signed_line(self.head, event, fields, stored, self._credentials)
        head = Head.signed(self.head.seq + 1, hash_of(line), self._credentials)
        descriptor = self._log.fileno()
        try:
            written = 0
            while written < len(line):
                written += os.pwrite(descriptor, line[written:], self.size + written)
            _sync(descriptor)
        except BaseException:
            with suppress(OSError):  # failing that, the next append recovers the torn line
                os.ftruncate(descriptor, self.size)
            raise
        self.head, self.size = head, self.size + len(line)
        self._publish(head)
        return head

    def _publish(self, head: Head) -> None:
        # A stored head may lag behind the log but never lead it, so it needs no sync of its own.
        with suppress(OSError):
            os.pwrite(self._head_file.fileno(), head_bytes(head), 0)

    def _store(self, data: bytes) -> dict[str, str]:
        if len(data) <= _INLINE_BYTES:
            return {"base64": base64.b64encode(data).decode()}
        digest = hash_of(data)
        # Written even if present: an earlier copy may be damaged, or not yet durable.
        write_private(self.folder / PAYLOADS / digest, data)
        return {"sha256": digest}
