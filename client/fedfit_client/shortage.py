"""A disk can have room for small things, but not for a table's snapshot or a large reply.

What was half written is removed, so only this record shows that every such study fails.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from fedfit_client.desk import Desk
from fedfit_common.errors import CheckFailed
from fedfit_common.room import LEAST_FREE, free_bytes

# A flag on the desk.
TOO_FEW = "free bytes that were too few"


def note_shortage(home: Path, desk: Desk) -> None:
    with suppress(sqlite3.Error):  # then the disk is full for anyone to see
        desk.set_flag(TOO_FEW, str(free_bytes(home)))


def end_shortage(desk: Desk) -> None:
    with suppress(sqlite3.Error):
        if desk.flag(TOO_FEW):
            desk.set_flag(TOO_FEW, "")


def check_no_shortage(home: Path, desk: Desk) -> None:
    free = free_bytes(home)
    if (too_few := desk.flag(TOO_FEW)) and free < int(too_few) + LEAST_FREE:
        raise CheckFailed(
            f"A table or a reply did not fit in {home}, where {free / 2**20:,.0f} MiB is free. Make room on that disk."
        )
