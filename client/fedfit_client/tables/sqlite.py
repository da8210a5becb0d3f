"""Opening a SQLite file so that no query can change it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fedfit_common.errors import BadInput

_NEEDS_TO_WRITE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


@contextmanager
def read_only(path: Path, folder: Path) -> Iterator[sqlite3.Connection]:
    """In WAL mode even a reader writes an index beside the file. Where it cannot, a copy in `folder` is read."""
    with ExitStack() as stack:
        try:
            connection = _connect(path)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in _NEEDS_TO_WRITE or not path.is_file():
                raise
            connection = _connect(_copy(path, Path(stack.enter_context(TemporaryDirectory(dir=folder)))))
        yield stack.enter_context(closing(connection))


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
    try:
        connection.execute("select 1 from sqlite_master").fetchone()  # connecting alone opens nothing
    except sqlite3.Error:
        connection.close()
        raise
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # or VACUUM INTO could write another file
    # Bad bytes then spoil only their own column.
    connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
    return connection


def _copy(path: Path, folder: Path) -> Path:
    """With its log, which may hold rows that the file does not yet."""
    path = path.resolve()

    def stamps() -> dict[Path, tuple[int, int]]:
        files = filter(Path.exists, (path, path.with_name(f"{path.name}-wal")))
        return {file: (file.stat().st_size, file.stat().st_mtime_ns) for file in files}

    before = stamps()
    for file in before:
        shutil.copyfile(file, folder / file.name)
    if stamps() != before:
        raise BadInput("The database changed while it was copied from its read-only folder. Try again.", str(path))
    return folder / path.name
