"""Finding lines in a log of any length, from either end."""

import os
from collections.abc import Iterator
from typing import IO

_BLOCK = 16384


def lines_between(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    while start < end and (line := file.readline(end - start)):
        start += len(line)
        yield line


def lines_before(descriptor: int, end: int) -> Iterator[bytes]:
    """The last line first, whether or not it ends in a newline."""
    while end:
        start = _line_start(descriptor, end - 1)
        yield os.pread(descriptor, end - start, start)
        end = start


def split_torn(descriptor: int) -> tuple[int, bytes]:
    """Where the whole lines end, and what an interrupted write left after them."""
    size = os.fstat(descriptor).st_size
    last = next(lines_before(descriptor, size), b"")
    # A power cut can keep a write's last page and leave zeros for an earlier one.
    torn = b"" if last.endswith(b"\n") and b"\0" not in last else last
    return size - len(torn), torn


def _line_start(descriptor: int, position: int) -> int:
    while position:
        start = max(0, position - _BLOCK)
        found = os.pread(descriptor, position - start, start).rfind(b"\n")
        if found >= 0:
            return start + found + 1
        position = start
    return 0
