"""Reading and verifying a log, which may be growing meanwhile."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fedfit_common.errors import CheckFailed
from fedfit_common.files import locked
from fedfit_common.trust.audit.lines import lines_before, lines_between, split_torn
from fedfit_common.trust.audit.records import (
    FORMAT,
    HEAD,
    LOG,
    NO_HASH,
    Entry,
    Head,
    fault,
    line_is_signed,
    parse_line,
    read_head,
)
from fedfit_common.trust.certificates import Holder, check_issued, holder_of

_EDITED = "the entry was edited"


@dataclass(frozen=True)
class Verified:
    """`head` is the stored one, which a crash can leave behind the last entry."""

    keeper: Holder
    certificate: bytes
    entries: int
    head: Head
    torn: bool


def read_entries(folder: Path, start: int = 0) -> Iterator[Entry]:
    """The entries from byte `start` that were whole when reading began. No signature is checked."""
    with open_log(folder) as file:
        with locked(folder, shared=True):
            end, _ = split_torn(file.fileno())
        for line in lines_between(file, start, end):
            entry = parse_line(line, folder)
            if entry is None:
                raise CheckFailed(f"{folder / LOG} has an unreadable entry at byte {start}. Verify the log.")
            start += len(line)
            yield entry


def latest_entries(folder: Path) -> Iterator[Entry]:
    """From the last one back. No signature is checked."""
    with open_log(folder) as file:
        with locked(folder, shared=True):
            end, _ = split_torn(file.fileno())
        yield from filter(None, (parse_line(line, folder) for line in lines_before(file.fileno(), end)))


def verify_log(folder: Path, authority_certificate: bytes | None = None, fingerprint: str | None = None) -> Verified:
    """With neither an authority nor a fingerprint, this shows only that the log agrees with its own first entry."""
    with open_log(folder) as file:
        with locked(folder, shared=True):
            head = read_head(folder)
            end, torn = split_torn(file.fileno())
        lines = lines_between(file, 0, end)
        certificate = keeper_certificate(folder, file)
        keeper = holder_of(certificate)
        if authority_certificate is not None:
            check_issued(certificate, authority_certificate)
        if fingerprint is not None and keeper.fingerprint != fingerprint.lower():
            raise CheckFailed(f"{folder / LOG} is signed by the key {keeper.fingerprint}, not by {fingerprint}.")
        if not head.is_signed_by(certificate):
            raise CheckFailed(f"{folder / HEAD} was edited: it is not signed by the log's keeper.")

        seq, previous = 0, NO_HASH
        for seq, line in enumerate(lines, 1):
            entry = parse_line(line, folder)
            if entry is None or not line_is_signed(line, certificate):
                raise fault(folder, seq, _EDITED)
            if entry.seq != seq:
                raise _misplaced(entry, seq, lines)
            if entry.previous != previous:
                raise fault(folder, seq, "the chain is broken: this entry or the one before it was replaced")
            if seq == head.seq and entry.hash != head.hash:
                raise fault(folder, seq, "the entry was replaced: it is not the one that the head names")
            for name in entry.payloads:
                entry.payload(name)
            previous = entry.hash
    if seq < head.seq:
        what = "the entry was edited or cut off" if torn else "the log was cut off"
        raise fault(folder, seq + 1, f"{what} here, though the signed head is at seq {head.seq}")
    return Verified(keeper, certificate, seq, head, bool(torn))


def open_log(folder: Path) -> IO[bytes]:
    try:
        return (folder / LOG).open("rb")
    except FileNotFoundError, NotADirectoryError:
        if (folder / HEAD).exists():
            raise CheckFailed(f"{folder / LOG} was deleted: only its head is left.") from None
        raise CheckFailed(f"There is no audit log in {folder}.") from None


def keeper_certificate(folder: Path, file: IO[bytes]) -> bytes:
    """From the first entry of a newly opened log."""
    line = file.readline()
    if not line:
        raise fault(folder, 1, "the log was cut off before its first entry")
    entry = parse_line(line, folder)
    if entry is None:
        raise fault(folder, 1, _EDITED if line.endswith(b"\n") else "the entry was edited or cut off")
    if entry.seq != 1 and entry.previous != NO_HASH:
        raise _misplaced(entry, 1, file)
    certificate = str(entry.fields.get("certificate")).encode(errors="replace")
    if not line_is_signed(line, certificate):
        raise fault(folder, 1, _EDITED)
    if entry.fields.get("format") != FORMAT:
        raise CheckFailed(f"{folder / LOG} was written by a newer fedfit. Upgrade fedfit to read it.")
    return certificate


def _misplaced(found: Entry, seq: int, later: Iterator[bytes]) -> CheckFailed:
    if found.seq < seq:
        what = "an earlier entry was repeated"
    elif any(line.startswith(b'{"seq":%d,' % seq) for line in later):
        what = "the entries were reordered"
    else:
        what = "the entry was removed"
    return fault(found.folder, seq, f"{what}; seq {found.seq} stands in its place")
