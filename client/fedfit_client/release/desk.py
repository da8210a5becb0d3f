"""What the daemon and its operator's commands share: waiting studies, decisions, refusal counts and the pause."""

import time
from pathlib import Path
from typing import NamedTuple

from fedfit_common.database import Database
from fedfit_common.errors import BadInput

SCHEMA = """
CREATE TABLE requests (
    study TEXT NOT NULL, digest TEXT NOT NULL, analyst TEXT NOT NULL, words TEXT NOT NULL, asked REAL NOT NULL,
    decision TEXT NOT NULL DEFAULT 'pending', PRIMARY KEY (study));
CREATE TABLE refusals (analyst TEXT NOT NULL, attempt TEXT NOT NULL, PRIMARY KEY (analyst, attempt));
CREATE TABLE flags (name TEXT PRIMARY KEY, value TEXT NOT NULL)
"""


class Pending(NamedTuple):
    study: str
    analyst: str
    words: str
    asked: float


class Desk:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / "desk.sqlite", SCHEMA)

    def decision(self, study: str, digest: str) -> str | None:
        """ "pending", "approved" or "denied". A decision covers one exact request, whatever else takes its name."""
        found = self._database.query("SELECT decision FROM requests WHERE study = ? AND digest = ?", study, digest)
        return found[0][0] if found else None

    def ask(self, study: str, digest: str, analyst: str, words: str) -> None:
        # Never replaced, so that what the operator approves is what `pending` showed.
        sql = "INSERT OR IGNORE INTO requests (study, digest, analyst, words, asked) VALUES (?, ?, ?, ?, ?)"
        self._database.query(sql, study, digest, analyst, words, time.time())

    def pending(self) -> list[Pending]:
        sql = "SELECT study, analyst, words, asked FROM requests WHERE decision = 'pending' ORDER BY asked"
        return [Pending(*row) for row in self._database.query(sql)]

    def find(self, study: str) -> Pending:
        for each in self.pending():
            if each.study == study:
                return each
        raise BadInput(f"No study `{study}` is waiting here. `fedfit-site pending` lists those that are.")

    def decide(self, study: str, decision: str) -> None:
        self._database.query(
            "UPDATE requests SET decision = ? WHERE study = ? AND decision = 'pending'", decision, study
        )

    def refusals(self, analyst: str) -> int:
        return int(self._database.query("SELECT count(*) FROM refusals WHERE analyst = ?", analyst)[0][0])

    def count_refusal(self, analyst: str, attempt: str) -> None:
        self._database.query("INSERT OR IGNORE INTO refusals VALUES (?, ?)", analyst, attempt)

    def forgive(self, analyst: str) -> None:
        self._database.query("DELETE FROM refusals WHERE analyst = ?", analyst)

    def flag(self, name: str) -> str:
        found = self._database.query("SELECT value FROM flags WHERE name = ?", name)
        return str(found[0][0]) if found else ""

    def set_flag(self, name: str, value: str) -> None:
        self._database.query("INSERT OR REPLACE INTO flags VALUES (?, ?)", name, value)

    def close(self) -> None:
        self._database.close()
