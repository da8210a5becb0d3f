"""A snapshot that outlasts the daemon: its store's files, and in `snapshot.json` how to read them."""

import json
import os
import shutil
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.files import make_private_folder, write_private

from .snapshot import Snapshot
from .source import Source
from .spool import new_folder
from .stores import ArrowStore, Store
from .table import Table
lazy from .parquet import ParquetStore

FORMAT = 1
RECORD = "snapshot.json"


def freeze(table: Table, folder: Path) -> None:
    """The record is written last, so a folder without one is unfinished."""
    store = table.snapshot.store
    shutil.rmtree(folder, ignore_errors=True)
    make_private_folder(folder)
    for file in store.files():
        with file.open("rb") as original, (folder / file.name).open("wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
    record = {
        "format": FORMAT,
        "taken": time.time(),
        "stamp": table.stamp,
        "source": asdict(replace(table.snapshot.source, path=None, url_env=None, url_file=None, query=None)),
        "store": {name: value for name, value in store.__getstate__().items() if not isinstance(value, Path)},
    }
    write_private(folder / RECORD, json.dumps(record, default=sorted).encode())


def thaw(folder: Path, spool: Path) -> tuple[Table, float]:
    """The table, and when it was frozen."""
    record = json.loads((folder / RECORD).read_bytes())
    if record["format"] > FORMAT:
        raise BadInput("The plan's snapshot is from a later fedfit. Upgrade fedfit at the site.")
    settings = _with_tuples(record["source"])
    settings["types"] = tuple((name, Kind(kind)) for name, kind in settings["types"])
    settings["decimals"] = tuple(map(tuple, settings["decimals"]))
    source, fields = Source(**settings), _with_tuples(record["store"])
    fields |= {name: frozenset(fields[name]) for name in ("categorical", "strings", "unreadable")}
    store: Store
    if "keys" in fields:
        store = ParquetStore(**fields, folder=folder.absolute())
    else:
        store = ArrowStore(**fields, path=folder.absolute() / "rows.arrow")
    return Table(Snapshot(store, source, new_folder(spool)), lambda: False, record["stamp"]), record["taken"]


def _with_tuples(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
