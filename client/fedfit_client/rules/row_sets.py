"""Row sets as bitmaps, and whether some combination of them singles out a few rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.cohort import Bits
from fedfit_client.design.people import People
from fedfit_common.columns import Flags, Floats

CHUNK_BYTES = 2**17


@dataclass(frozen=True)
class Overlaps:
    """This site's distinct patterns of membership in a list of row sets, and the Gram matrix of their indicators."""

    patterns: Floats
    gram: Floats

    @classmethod
    def of(cls, sets: Sequence[Bits], people: People | None = None) -> Overlaps:
        """`people` has an entry for each row of the table."""
        longest = max(map(len, sets), default=0)
        step = CHUNK_BYTES if people is None else max(longest, 1)
        found = [_atoms([each[start : start + step] for each in sets], people) for start in range(0, longest, step)]
        patterns = np.concatenate([np.zeros((0, len(sets))), *(each for each, _ in found)])
        sizes = np.concatenate([np.zeros(0), *(each for _, each in found)])
        return cls(patterns, (patterns.T * sizes) @ patterns)

    def isolated(self, gram: Floats, sets: Sequence[int], cell: int) -> Flags:
        """The patterns whose leverage among these sets is above 1 / cell, as it is in any group of fewer rows."""
        if not sets:
            return np.zeros(len(self.patterns), bool)
        sizes, directions = np.linalg.eigh(gram[np.ix_(sets, sets)])
        spanned = sizes > 1e-14 * len(sets) * sizes[-1]
        leverage = (self.patterns[:, sets] @ directions[:, spanned]) ** 2 @ (1 / sizes[spanned])
        return np.asarray(leverage > 1 / cell + 1e-6)


def _atoms(sets: Sequence[Bits], people: People | None) -> tuple[Floats, Floats]:
    """Splits the rows by each set in turn. Gives each group's membership of the sets, and its size."""
    if people is None and len({bits.tobytes() for bits in sets if len(bits)}) == 1:  # the usual case: one cohort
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
    shares = sizes if people is None else _shared_out(atom[: len(people)], people, np.asarray(members.any(axis=1)))
    members = np.column_stack([members, np.zeros(len(members), bool)])
    return members[:, [seen.get(bits.tobytes(), -1) for bits in sets]].astype(np.float64), shares.astype(np.float64)


def _shared_out(atom: NDArray[np.intp], people: People, in_a_set: Flags) -> Floats:
    """Each group's people. One with rows in several groups counts for a share of a person in each."""
    used = in_a_set[atom]
    person, group = np.divmod(np.unique(people[used] * len(in_a_set) + atom[used]), len(in_a_set))
    return np.asarray(np.bincount(group, 1 / np.bincount(person)[person], len(in_a_set)), np.float64)
