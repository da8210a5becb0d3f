"""A party's durable state: one SQLite file with a format version, shared between threads."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedfit_common.errors import BadInput


class Database:
    def __init__(self, path: Path | None, schema: str, upgrades: Sequence[str] = ()) -> None:
        """`schema` makes a new file. `upgrades` lead from format 1 to 2, from 2 to 3, and so on. None is in memory."""
        if path is not None and not path.exists():  # opening an existing file would drop this process's locks on it
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
        )
        current = 1 + len(upgrades)
        try:
            found = self.query("PRAGMA user_version")[0][0]
        except sqlite3.DatabaseError as error:
            raise BadInput(f"{path} cannot be read ({error}). Restore it from a backup.") from None
        if found > current:
            raise BadInput(f"{path} has format {found}, from a later fedfit. Upgrade fedfit.")
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if found < current:
            with self.transaction():
                found = self.query("PRAGMA user_version")[0][0]  # another process may have come first
                for statement in ";".join(upgrades[found - 1 :] if found else [schema]).split(";"):
                    self.query(statement)
                self.query(f"PRAGMA user_version = {current}")

    def stamp(self) -> tuple[int, int]:
        """Changes whenever any process writes."""
        with self._lock:
            return self.query("PRAGMA data_version")[0][0], self._connection.total_changes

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
