"""The site's lasting memory of what it has released: row sets, the groups it released with, and bindings."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedfit_client.design.cohort import Bits
from fedfit_common.database import Database
from fedfit_common.wire.v1.rounds_pb2 import Binding

# An entry's `holder` is the attempt that made it, and becomes '' once that attempt's release may have been opened.
SCHEMA = """
CREATE TABLE bitmaps (digest TEXT PRIMARY KEY, bits BLOB NOT NULL);
CREATE TABLE entries (
    source TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, holder TEXT NOT NULL,
    PRIMARY KEY (source, kind, key, value, holder));
CREATE INDEX by_holder ON entries (holder)
"""


class Group(NamedTuple):
    """Sites whose sums over these columns are seen only as a total."""

    sites: frozenset[str]
    columns: frozenset[str]

    @classmethod
    def from_wire(cls, binding: Binding) -> "Group":
        return cls(frozenset(binding.sites), frozenset(binding.columns))

    def to_wire(self) -> Binding:
        return Binding(sites=sorted(self.sites), columns=sorted(self.columns))

    def splits(self, bound: "Group") -> bool:
        """Whether a release by this group would part some of the bound sites from the others."""
        return bool(self.columns & bound.columns and self.sites & bound.sites and not bound.sites <= self.sites)


class Use(NamedTuple):
    """The columns with which a row set was released, and those of them whose levels each had their own sums."""

    columns: frozenset[str] = frozenset()
    factors: frozenset[str] = frozenset()


class Ledger:
    """Entries belong to a `source`, one of the site's tables, and are of six kinds.

    "pooled": a row set, under the name that all sites give it. "shown": a row set whose sums at this site alone
    were visible. "released": a group that this site released with. "bound": a binding. "use": a pooled set's Use.
    "shown use": the same, where this site's own sums by level were visible.
    """

    def __init__(self, home: Path) -> None:
        self.folder = home / "ledger"
        self._database = Database(self.folder / "ledger.sqlite", SCHEMA)

    def row_sets(self, source: str, kind: str) -> dict[str, Bits]:
        named = dict(self._entries(source, kind))
        bitmaps = {
            digest: np.frombuffer(zlib.decompress(bits), np.uint8)
            for digest in set(named.values())
            for (bits,) in self._database.query("SELECT bits FROM bitmaps WHERE digest = ?", digest)
        }
        return {name: bitmaps[digest] for name, digest in named.items()}

    def uses(self, source: str, kind: str) -> dict[str, Use]:
        """By row set, over all its releases."""
        found: dict[str, Use] = {}
        for name, value in self._entries(source, kind):
            old, (columns, factors) = found.get(name, Use()), json.loads(value)
            found[name] = Use(old.columns.union(columns), old.factors.union(factors))
        return found

    def groups(self, source: str, kind: str) -> list[Group]:
        return [Group(*(frozenset(json.loads(each)) for each in entry)) for entry in self._entries(source, kind)]

    def bindings(self) -> list[tuple[str, Group]]:
        sources = self._database.query("SELECT DISTINCT source FROM entries WHERE kind = 'bound' ORDER BY source")
        return [(source, group) for (source,) in sources for group in self.groups(source, "bound")]

    def record(
        self,
        holder: str,
        source: str,
        sets: Mapping[str, Mapping[str, Bits]],
        uses: Mapping[str, Mapping[str, Use]],
        groups: Mapping[str, Iterable[Group]],
    ) -> None:
        with self._database.transaction():
            for kind, named in sets.items():
                for name, bits in named.items():
                    digest = hashlib.sha256(bits.data).hexdigest()
                    self._database.query(
                        "INSERT OR IGNORE INTO bitmaps VALUES (?, ?)", digest, zlib.compress(bits.data, 1)
                    )
                    self._add(source, kind, name, digest, holder)
            for kind, used in uses.items():
                for name, use in used.items():
                    self._add(source, kind, name, json.dumps([sorted(each) for each in use]), holder)
            for kind, listed in groups.items():
                self._add_groups(holder, source, kind, listed)

    def rebind(self, holder: str, source: str, bindings: Sequence[Group]) -> None:
        with self._database.transaction():
            self._database.query("DELETE FROM entries WHERE holder = ? AND kind = 'bound'", holder)
            self._add_groups(holder, source, "bound", bindings)

    def settle(self, holder: str, opened: bool) -> None:
        """Keeps an attempt's entries for good, or forgets them if none of its totals could be opened."""
        with self._database.transaction():
            if opened:
                self._database.query("UPDATE OR IGNORE entries SET holder = '' WHERE holder = ?", holder)
            self._database.query("DELETE FROM entries WHERE holder = ?", holder)

    def lift(self) -> None:
        """Forgets the bindings, and the earlier groups that stand in the way of new ones."""
        self._database.query("DELETE FROM entries WHERE kind IN ('bound', 'released')")

    def close(self) -> None:
        self._database.close()

    def _entries(self, source: str, kind: str) -> list[tuple[str, str]]:
        sql = "SELECT DISTINCT key, value FROM entries WHERE source = ? AND kind = ? ORDER BY key, value"
        return self._database.query(sql, source, kind)

    def _add_groups(self, holder: str, source: str, kind: str, groups: Iterable[Group]) -> None:
        for group in groups:
            self._add(source, kind, json.dumps(sorted(group.sites)), json.dumps(sorted(group.columns)), holder)

    def _add(self, *entry: str) -> None:
        self._database.query("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?)", *entry)
