"""Taking a snapshot of a source. Each format's reader is imported only when it is needed."""

import hashlib
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from fedfit_common.errors import BadInput

from .folders import parquet_parts
from .snapshot import Snapshot
from .source import Source
from .spool import new_folder
from .stores import Store
from .table import Table
lazy from .delimited import read_delimited
lazy from .excel import read_excel
lazy from .frames import copy_frame
lazy from .parquet import copy_parquet
lazy from .sql import read_query
lazy from .stats_files import read_stats_file

_ATTEMPTS = 3
_EXTRAS = {"fastexcel": "excel", "pyreadstat": "stats-files", "sqlalchemy": "sql"}


def open_table(source: Source, spool: Path) -> Table:
    """The snapshot is kept under `spool` until nothing refers to the table or its parts."""
    try:
        return _open_query(source, spool) if source.path is None else _open_path(source, source.path, spool)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        install = f"In fedfit's folder: pip install '.[{_EXTRAS[error.name]}]'"
        raise BadInput(f"{source.format} tables need an extra. {install}") from None
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno else "the file is damaged"
        message = f"The table could not be read: {cause}. Check `path`, and the site's disk."
        raise BadInput(message, f"{source.path or spool}: {error}") from None


def frame_table(frame: object) -> Table:
    """A copy of a pandas, Polars or Arrow frame."""
    return Table(Snapshot(copy_frame(frame), Source(), None), lambda: False)


def _open_query(source: Source, spool: Path) -> Table:
    folder = new_folder(spool)
    store = read_query(source, folder.path)
    expiry = time.monotonic() + source.refresh_seconds
    return Table(Snapshot(store, source, folder), lambda: time.monotonic() >= expiry, "a query")


def _open_path(source: Source, path: Path, spool: Path) -> Table:
    for _ in range(_ATTEMPTS):
        stamp, folder = _stamp(path), new_folder(spool)
        try:
            store, settled = _read(source, path, folder.path)
        except BadInput, OSError:
            if not _changed(path, stamp):
                raise
        else:
            if not _changed(path, stamp):
                return Table(Snapshot(store, settled, folder), partial(_changed, path, stamp), stamp)
    raise BadInput("The table kept changing while it was read. Write it under another name, then rename it.", str(path))


def _read(source: Source, path: Path, folder: Path) -> tuple[Store, Source]:
    """Also gives the source with what the file itself settles."""
    if source.format == "CSV":
        store, decimal = read_delimited(source, path, folder)
        return store, replace(source, decimal=decimal)
    if source.format == "Parquet":
        return copy_parquet(source, path, folder), source
    if source.format == "Excel":
        store, texts = read_excel(source, path, folder)
        return store, source.with_texts(texts)
    return read_stats_file(source, path, folder), source


def has_changed(source: Source, stamp: str) -> bool:
    """Whether the source may differ from the snapshot that had this stamp. It reads no row."""
    return source.path is None or _changed(source.path, stamp)


def _changed(path: Path, stamp: str) -> bool:
    try:
        return _stamp(path) != stamp
    except BadInput, OSError:
        return True


def _stamp(path: Path) -> str:
    files = [(file.relative_to(path), file.stat()) for file in (parquet_parts(path) if path.is_dir() else [path])]
    # The change time catches a rewrite that restores the modification time.
    stamps = [(str(name), s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for name, s in files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
