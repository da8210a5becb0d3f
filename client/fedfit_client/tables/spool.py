"""Folders for snapshots, which last as long as something refers to them."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from fedfit_common.files import locked

_PREFIX = "snapshot-"


class Folder:
    """A pickled copy borrows the folder: only the original removes it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.path,)


def new_folder(spool: Path) -> Folder:
    """The owner holds a lock on its folder, so one that can be locked was left by a process that died."""
    spool.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(spool):
        for other in spool.glob(f"{_PREFIX}*"):
            with suppress(OSError), locked(other, wait=False):
                shutil.rmtree(other)
        folder = Folder(Path(tempfile.mkdtemp(prefix=_PREFIX, dir=spool)).absolute())
        claim = os.open(folder.path, os.O_RDONLY)
        fcntl.flock(claim, fcntl.LOCK_EX)
    weakref.finalize(folder, _remove, folder.path, claim, os.getpid())
    return folder


def _remove(path: Path, claim: int, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(path, ignore_errors=True)
    os.close(claim)
