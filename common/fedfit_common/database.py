"""A party's durable state: one SQLite file with a format version, shared between threads."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedfit_common.errors import BadInput

FORMAT = 1


class Database:
    def __init__(self, path: Path, schema: str) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # opening an existing file here would drop this process's locks on it
            path.touch(mode=0o600)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            found = self.query("PRAGMA user_version")[0][0]
        except sqlite3.DatabaseError as error:
            raise BadInput(f"{path} cannot be read ({error}). Restore it from a backup.") from None
        if found > FORMAT:
            raise BadInput(f"{path} has format {found}, from a later fedfit. Upgrade fedfit.")
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if found == 0:
            self._connection.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {FORMAT}; COMMIT;")

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()
