"""Private files, locks on a party's home, and text that is safe to print."""

import fcntl
import os
import re
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fedfit_common.errors import BadInput

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def write_private(path: Path, *pieces: bytes | memoryview) -> None:
    """After a crash, `path` holds either what it held before or all of the pieces."""
    make_private_folder(path.parent)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".partial")
    try:
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
    _sync_folder(path.parent)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None


def make_private_folder(folder: Path) -> None:
    """Folders that already exist keep their modes."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder.parent)


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Locks a file or folder, or without `wait` may raise OSError. It writes nothing, so a read-only copy will do."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def lock_home(home: Path, holder: str, name: str = "lock") -> IO[bytes]:
    """Holds the home until the returned file is closed or the process ends."""
    make_private_folder(home)
    file = os.fdopen(os.open(home / name, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
    for _ in range(50):  # is_locked holds the lock for an instant, which a busy machine stretches
        if _try_lock(file, fcntl.LOCK_EX):
            return file
        time.sleep(0.01)
    file.close()
    raise BadInput(f"{home} is in use by {holder} that is already running. Stop it, or use another home.")


def is_locked(home: Path, name: str = "lock") -> bool:
    try:
        with (home / name).open("rb") as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except FileNotFoundError, NotADirectoryError:
        return False


def printable(text: str) -> str:
    """Escapes whatever could move a terminal's cursor or reorder a line. Newlines stay."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
