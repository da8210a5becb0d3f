"""The coordinator's studies and results."""

import json
import time
from pathlib import Path

from fedfit_common.database import Database
from fedfit_common.errors import BadInput, FedfitError, Refused
from fedfit_common.wire import Open, Result, Study

FILE = "studies.sqlite"
SCHEMA = """
CREATE TABLE studies (
    name TEXT PRIMARY KEY, analyst TEXT NOT NULL, opening BLOB NOT NULL, submitted REAL NOT NULL,
    log_offset INTEGER NOT NULL, attempt INTEGER NOT NULL DEFAULT 1, state TEXT NOT NULL DEFAULT 'running',
    message TEXT NOT NULL DEFAULT '', exit_status INTEGER NOT NULL DEFAULT 0,
    refused_by TEXT NOT NULL DEFAULT '{}', result BLOB, label TEXT NOT NULL DEFAULT '')
"""
UPGRADES = ["ALTER TABLE studies ADD COLUMN label TEXT NOT NULL DEFAULT ''"]
_SELECT = "SELECT name, opening, state, message, exit_status, refused_by, submitted FROM studies"


class Store:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / FILE, SCHEMA, UPGRADES)

    def add(self, name: str, opening: Open, log_offset: int) -> None:
        sql = "INSERT INTO studies (name, analyst, opening, submitted, log_offset, label) VALUES (?, ?, ?, ?, ?, ?)"
        stored = opening.SerializeToString()
        self._database.query(sql, name, opening.analyst, stored, time.time(), log_offset, opening.analysis.name)

    def holds(self, name: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM studies WHERE name = ?", name))

    def unfinished(self) -> list[tuple[str, Open, int, int]]:
        """Each running study's name, opening, attempt, and where its entries start in the log."""
        rows = self._database.query("SELECT name, opening, attempt, log_offset FROM studies WHERE state = 'running'")
        return [(name, Open.FromString(opening), attempt, offset) for name, opening, attempt, offset in rows]

    def set_attempt(self, name: str, attempt: int) -> None:
        self._database.query("UPDATE studies SET attempt = ? WHERE name = ?", attempt, name)

    def finish(self, name: str, state: str, error: FedfitError | None, result: Result | None) -> None:
        message, status = (error.message, error.exit_status) if error else ("", 0)
        refused_by = json.dumps(error.by if isinstance(error, Refused) else {})
        sql = "UPDATE studies SET state = ?, message = ?, exit_status = ?, refused_by = ?, result = ? WHERE name = ?"
        self._database.query(sql, state, message, status, refused_by, result and result.SerializeToString(), name)

    def study(self, name: str, analyst: str | None = None) -> Study:
        """By its id, or the latest of that name. Given an analyst, only theirs; otherwise the operator's come first."""
        for column in ("name", "label") if name else ():
            order = "ORDER BY analyst = 'operator' DESC, rowid DESC LIMIT 1"
            sql = f"{_SELECT} WHERE {column} = ? AND analyst = coalesce(?, analyst) {order}"
            for row in self._database.query(sql, name, analyst):
                return _study(*row)
        raise BadInput(f"There is no study `{name}` of yours. `fedfit studies` lists them.")

    def studies(self, limit: int, analyst: str | None = None) -> list[Study]:
        sql = f"{_SELECT} WHERE analyst = coalesce(?, analyst) ORDER BY rowid DESC LIMIT ?"
        return [_study(*row) for row in reversed(self._database.query(sql, analyst, limit))]

    def result(self, name: str) -> Result | None:
        stored = self._database.query("SELECT result FROM studies WHERE name = ?", name)[0][0]
        return None if stored is None else Result.FromString(stored)

    def close(self) -> None:
        self._database.close()


def _study(
    name: str, opening: bytes, state: str, message: str, exit_status: int, refused_by: str, submitted: float
) -> Study:
    asked = Open.FromString(opening)
    return Study(
        name=name,
        analyst=asked.analyst,
        analysis=asked.analysis,
        state=state,
        message=message,
        exit_status=exit_status,
        refused_by=json.loads(refused_by),
        submitted=submitted,
    )
