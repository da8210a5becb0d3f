"""What the daemon and its operator's commands share: grants, plans, pinned keys, what waits, and the pause."""

import json
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from fedfit_common.database import Database
from fedfit_common.wire import Analysis, Dictionary, PlanEntry, Rows, serialised

FILE = "desk.sqlite"
CONSENT = """
CREATE TABLE grants (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, analyst TEXT NOT NULL, source TEXT,
    given REAL NOT NULL, ends REAL NOT NULL, given_by TEXT NOT NULL, reason TEXT NOT NULL,
    frozen INTEGER NOT NULL DEFAULT 0);
CREATE TABLE entries (plan INTEGER NOT NULL, entry BLOB NOT NULL);
CREATE TABLE row_choices (
    number INTEGER PRIMARY KEY, plan INTEGER NOT NULL, name TEXT NOT NULL, choice BLOB NOT NULL,
    verdict TEXT NOT NULL DEFAULT '', clash TEXT NOT NULL DEFAULT '', dismissed INTEGER NOT NULL DEFAULT 0,
    UNIQUE (plan, choice));
CREATE TABLE pins (role TEXT NOT NULL, name TEXT NOT NULL, fingerprint TEXT NOT NULL, PRIMARY KEY (role, name));
CREATE TABLE waiting (
    id TEXT PRIMARY KEY, analyst TEXT NOT NULL, analysis BLOB NOT NULL, keys TEXT NOT NULL, asked REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending');
CREATE TABLE attempts (study TEXT PRIMARY KEY, count INTEGER NOT NULL);
CREATE TABLE last_releases (analyst TEXT NOT NULL, source TEXT NOT NULL, stamp TEXT NOT NULL, UNIQUE (analyst, source));
CREATE TABLE dictionaries (source TEXT PRIMARY KEY, dictionary BLOB NOT NULL)
"""
SCHEMA = f"CREATE TABLE flags (name TEXT PRIMARY KEY, value TEXT NOT NULL); {CONSENT}"

PAUSED, RESTORED = "paused", "restored"
CLEAR, HELD = "clear", "held"
PENDING, DENIED, WITHDRAWN = "pending", "denied", "withdrawn"

# Fingerprints, by the holder's role ("analyst" or "site") and name.
Keys = Mapping[tuple[str, str], str]


class Grant(NamedTuple):
    number: int
    id: str
    analyst: str
    # A plan's table. Trust has none.
    table: str | None
    given: float
    # Zero if it was withdrawn or replaced.
    ends: float
    by: str
    reason: str
    frozen: bool

    @property
    def is_plan(self) -> bool:
        return self.table is not None

    @property
    def in_force(self) -> bool:
        return time.time() < self.ends


class Request(NamedTuple):
    """A study or a plan that has had to wait."""

    id: str
    analyst: str
    analysis: Analysis
    keys: Keys
    asked: float
    state: str


class RowChoice(NamedTuple):
    """The rows of one entry of a plan. The verdict is empty until they have been judged."""

    number: int
    id: str
    name: str
    rows: Rows
    verdict: str
    clash: str
    dismissed: bool


class Desk:
    def __init__(self, home: Path | None) -> None:
        """Without a home, it is kept in memory."""
        self._database = Database(home and home / FILE, SCHEMA, upgrades=[CONSENT])
        self._query = self._database.query

    def transaction(self) -> AbstractContextManager[None]:
        return self._database.transaction()

    def stamp(self) -> object:
        """Changes with the desk."""
        return self._database.stamp()

    def close(self) -> None:
        self._database.close()

    def grants(self) -> list[Grant]:
        """Those that have ended too."""
        return [Grant(*row) for row in self._query("SELECT * FROM grants ORDER BY number")]

    def grant(self, analyst: str, table: str | None) -> Grant | None:
        """The analyst's plan for a table or, without a table, trust; if it is in force."""
        sql = "SELECT * FROM grants WHERE analyst = ? AND source IS ? AND ends > ?"
        return next((Grant(*row) for row in self._query(sql, analyst, table, time.time())), None)

    def give(self, id: str, analyst: str, table: str | None, days: float, by: str, reason: str) -> Grant:
        """It replaces any that is in force."""
        if earlier := self.grant(analyst, table):
            self.end(earlier)
        sql = "INSERT INTO grants VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING *"
        return Grant(*self._query(sql, id, analyst, table, now := time.time(), now + days * 86400, by, reason)[0])

    def end(self, grant: Grant) -> None:
        """No change of the clock can revive it."""
        self._query("UPDATE grants SET ends = 0 WHERE number = ?", grant.number)

    def note_frozen(self, plan: Grant) -> None:
        self._query("UPDATE grants SET frozen = 1 WHERE number = ?", plan.number)

    def entries(self, plan: Grant) -> list[PlanEntry]:
        rows = self._query("SELECT entry FROM entries WHERE plan = ? ORDER BY rowid", plan.number)
        return [PlanEntry.FromString(entry) for (entry,) in rows]

    def add_entry(self, plan: Grant, entry: PlanEntry) -> None:
        self._query("INSERT INTO entries VALUES (?, ?)", plan.number, serialised(entry))

    def row_choices(self, plan: Grant) -> list[RowChoice]:
        sql = "SELECT number, name, choice, verdict, clash, dismissed FROM row_choices WHERE plan = ? ORDER BY number"
        return [
            RowChoice(number, f"{plan.id}/{place}", name, Rows.FromString(choice), *rest)
            for place, (number, name, choice, *rest) in enumerate(self._query(sql, plan.number), 1)
        ]

    def add_row_choice(self, plan: Grant, name: str, rows: Rows) -> None:
        if all(each.rows != rows for each in self.row_choices(plan)):
            sql = "INSERT OR IGNORE INTO row_choices (plan, name, choice) VALUES (?, ?, ?)"
            self._query(sql, plan.number, name, serialised(rows))

    def settle(self, choice: RowChoice, verdict: str, clash: str) -> bool:
        """False if its verdict has changed since it was read."""
        sql = "UPDATE row_choices SET verdict = ?, clash = ? WHERE number = ? AND verdict = ? RETURNING 1"
        return bool(self._query(sql, verdict, clash, choice.number, choice.verdict))

    def dismiss(self, choice: RowChoice) -> None:
        self._query("UPDATE row_choices SET dismissed = 1 WHERE number = ?", choice.number)

    def pins(self) -> dict[tuple[str, str], str]:
        return {(role, name): fingerprint for role, name, fingerprint in self._query("SELECT * FROM pins")}

    def pin(self, keys: Keys) -> None:
        for (role, name), fingerprint in keys.items():
            self._query("INSERT OR REPLACE INTO pins VALUES (?, ?, ?)", role, name, fingerprint)

    def request(self, id: str) -> Request | None:
        return next(iter(self._requests("id = ?", id)), None)

    def pending(self) -> list[Request]:
        return self._requests("state = ?", PENDING)

    def ask(self, id: str, analyst: str, analysis: Analysis, keys: Keys) -> None:
        # Never replaced, so that what the operator approves is what `pending` showed.
        listed = json.dumps([[*holder, fingerprint] for holder, fingerprint in keys.items()])
        sql = "INSERT OR IGNORE INTO waiting (id, analyst, analysis, keys, asked) VALUES (?, ?, ?, ?, ?)"
        self._query(sql, id, analyst, serialised(analysis), listed, time.time())

    def close_request(self, id: str, state: str) -> None:
        self._query("UPDATE waiting SET state = ? WHERE id = ? AND state = ?", state, id, PENDING)

    def forget_request(self, id: str) -> None:
        self._query("DELETE FROM waiting WHERE id = ?", id)

    def count_attempt(self, study: str) -> int:
        sql = "INSERT INTO attempts VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
        return int(self._query(sql, study)[0][0])

    def last_release(self, analyst: str, table: str) -> str | None:
        """The stamp of the table's snapshot."""
        found = self._query("SELECT stamp FROM last_releases WHERE analyst = ? AND source = ?", analyst, table)
        return str(found[0][0]) if found else None

    def note_release(self, analyst: str, table: str, stamp: str) -> None:
        if self.last_release(analyst, table) != stamp:
            self._query("INSERT OR REPLACE INTO last_releases VALUES (?, ?, ?)", analyst, table, stamp)

    def dictionary(self, table: str) -> Dictionary | None:
        found = self._query("SELECT dictionary FROM dictionaries WHERE source = ?", table)
        return Dictionary.FromString(found[0][0]) if found else None

    def publish(self, table: str, dictionary: Dictionary) -> None:
        self._query("INSERT OR REPLACE INTO dictionaries VALUES (?, ?)", table, serialised(dictionary))

    def flag(self, name: str) -> str:
        found = self._query("SELECT value FROM flags WHERE name = ?", name)
        return str(found[0][0]) if found else ""

    def set_flag(self, name: str, value: str) -> None:
        self._query("INSERT OR REPLACE INTO flags VALUES (?, ?)", name, value)

    def _requests(self, condition: str, value: str) -> list[Request]:
        def keys(listed: Iterable[list[str]]) -> Keys:
            return {(role, name): fingerprint for role, name, fingerprint in listed}

        return [
            Request(id, analyst, Analysis.FromString(analysis), keys(json.loads(listed)), *rest)
            for id, analyst, analysis, listed, *rest in self._query(
                f"SELECT * FROM waiting WHERE {condition} ORDER BY asked", value
            )
        ]
