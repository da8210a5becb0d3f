"""A table as a study sees it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Column, Flags, Kind

from .hashing import mix
from .snapshot import Snapshot


@dataclass(frozen=True)
class Part:
    """Consecutive rows. Threads may share a part; a pickled one works while its table is still referred to."""

    start: int
    rows: int
    _index: int = field(repr=False)
    _snapshot: Snapshot = field(repr=False)
    # The rows that a study may use, if not all.
    allowed: Flags | None = field(default=None, repr=False, compare=False)

    def read(self, names: Iterable[str]) -> dict[str, Column]:
        """The arrays may be shared, and are then read-only. Levels may differ from part to part."""
        return {name: self._snapshot.read(name, self._index) for name in names}

    def fingerprints(self, names: Iterable[str]) -> NDArray[np.uint64]:
        """A hash of each row's content in these columns, whether or not they are usable."""
        totals = np.zeros(self.rows, np.uint64)
        for header in {self._snapshot.header(name) for name in names}:
            self._snapshot.add_hashes(totals, header, self._index)
        return mix(totals)


class Table:
    """One snapshot of a source."""

    def __init__(self, snapshot: Snapshot, stale: Callable[[], bool], stamp: str = "") -> None:
        """`stamp` tells this state of the source from others."""
        sizes = snapshot.store.part_sizes()
        starts = list(accumulate(sizes, initial=0))
        self.names: tuple[str, ...] = tuple(snapshot.places)
        self.rows: int = starts[-1]
        self.parts: Sequence[Part] = tuple(Part(starts[i], size, i, snapshot) for i, size in enumerate(sizes))
        self.stamp = stamp
        self.snapshot = snapshot
        self._stale = stale

    def stale(self) -> bool:
        """Whether the source should be opened again before the next study."""
        return self._stale()

    def with_texts(self, names: Iterable[str], levels: Iterable[str]) -> Table:
        """The same rows, if none has been read yet. These columns are text, and these levels are never missing."""
        source = self.snapshot.source.with_texts(names)
        source = replace(source, not_missing=(*source.not_missing, *levels))
        return Table(Snapshot(self.snapshot.store, source, self.snapshot.folder), self._stale, self.stamp)

    def allowing(self, rows: Flags) -> Table:
        table = copy.copy(self)
        table.parts = [replace(each, allowed=rows[each.start : each.start + each.rows]) for each in self.parts]
        return table

    def find(self, name: str) -> str | None:
        """The header that is `name`, or else the only one that is but for case, padding and normal form."""
        return self.snapshot.find(name)

    def kind(self, name: str) -> Kind:
        """Raises BadInput if the column cannot be used as it stands."""
        return self.snapshot.usable(name).profile.kind

    def is_numbered(self, name: str) -> bool:
        """Text with a few whole numbers among its levels, as in 0, 1, 2, 3+."""
        return self.snapshot.usable(name).profile.numbered

    def identifier_like(self, name: str) -> bool:
        """Text or dates with more than 20 distinct values, which are also more than half of the filled rows."""
        return any(profile.identifier_like for profile in self.snapshot.profiles(name))
