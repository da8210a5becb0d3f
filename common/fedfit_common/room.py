"""Whether a home's disk can take what a study writes."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from fedfit_common.errors import CheckFailed

LEAST_FREE = 2**20


def free_bytes(home: Path) -> int:
    return shutil.disk_usage(home).free


def check_room(home: Path) -> None:
    """Only a write shows a spent quota, or a disk that has turned read-only."""
    try:
        if free_bytes(home) < LEAST_FREE:
            raise OSError(f"less than {LEAST_FREE // 2**20} MiB is free")
        with tempfile.TemporaryFile(dir=home, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        raise CheckFailed(f"Studies cannot be recorded in {home}. Is the disk full? ({error})") from None


def is_lack_of_room(error: BaseException | None) -> bool:
    """Also if it was raised in place of such an error."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return True
    return error is not None and is_lack_of_room(error.__context__)
