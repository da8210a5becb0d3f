"""Row sets as bitmaps, and whether some combination of them singles out a few rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedfit_client.design.cohort import Bits
from fedfit_common.columns import Floats

CHUNK_BYTES = 2**17


@dataclass(frozen=True)
class Overlaps:
    """This site's distinct patterns of membership in a list of row sets, and the Gram matrix of their indicators."""

    labels: Sequence[str]
    patterns: Floats
    gram: Floats

    @classmethod
    def of(cls, sets: Sequence[Bits], labels: Sequence[str] = ()) -> "Overlaps":
        """`labels` name the last of the sets, which are the new ones."""
        patterns, sizes = [np.zeros((0, len(sets)))], [np.zeros(0)]
        for start in range(0, max(map(len, sets), default=0), CHUNK_BYTES):
            found, size = _atoms([each[start : start + CHUNK_BYTES] for each in sets])
            patterns.append(found)
            sizes.append(size)
        stacked = np.concatenate(patterns)
        return cls(labels, stacked, (stacked.T * np.concatenate(sizes)) @ stacked)

    def isolating(self, gram: Floats, cell: int) -> str | None:
        """The first new set after which one of this site's rows has a leverage above 1 / cell."""
        if not self.labels or not self._isolates(gram, len(gram), cell):
            return None
        first = len(gram) - len(self.labels)
        return next(label for i, label in enumerate(self.labels, first + 1) if self._isolates(gram, i, cell))

    def _isolates(self, gram: Floats, sets: int, cell: int) -> bool:
        sizes, directions = np.linalg.eigh(gram[:sets, :sets])
        spanned = sizes > 1e-14 * sets * sizes[-1]
        leverage = (self.patterns[:, :sets] @ directions[:, spanned]) ** 2 @ (1 / sizes[spanned])
        return bool((leverage > 1 / cell + 1e-6).any())


def _atoms(sets: Sequence[Bits]) -> tuple[Floats, Floats]:
    """Splits the rows by each set in turn. Gives each group's membership of the sets, and its size."""
    if len({bits.tobytes() for bits in sets if len(bits)}) == 1:  # the usual case: one cohort, again and again
        size = np.bitwise_count(max(sets, key=len)).sum()
        return np.array([[len(bits) > 0 for bits in sets]], np.float64), np.array([size], np.float64)
    rows = 8 * max(map(len, sets))
    atom, members, sizes = np.zeros(rows, np.intp), np.zeros((1, 0), bool), np.array([rows])
    seen: dict[bytes, int] = {}
    for bits in sets:
        if bits.tobytes() in seen or not len(bits):
            continue
        seen[bits.tobytes()] = len(seen)
        atom *= 2
        atom += np.unpackbits(bits, count=rows)
        sizes = np.bincount(atom)
        filled = np.flatnonzero(sizes)
        atom, sizes = (np.cumsum(sizes > 0) - 1)[atom], sizes[filled]
        members = np.column_stack([members[filled // 2], filled % 2 == 1])
    members = np.column_stack([members, np.zeros(len(members), bool)])
    return members[:, [seen.get(bits.tobytes(), -1) for bits in sets]].astype(np.float64), sizes.astype(np.float64)
