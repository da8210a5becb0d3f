"""A block of rows that fits the processor's cache, and its three products."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats


@dataclass(frozen=True)
class Dummies:
    """`width` indicator columns as one code for each row. The code `width` sets none of them."""

    codes: NDArray[np.unsignedinteger]
    width: int


@dataclass(frozen=True)
class Block:
    """The matrix U is the columns of `dense`, which is (columns, rows), followed by those of `dummies`."""

    dense: Floats
    dummies: tuple[Dummies, ...]
    y: Floats
    weight: Floats
    offset: Floats | None
    trials: Floats | None
    # These rows' places among all that the site uses, for methods that keep a number for each row.
    span: slice
    # Strata and times, as (2, rows); or strata, starts and stops.
    survival: Floats | None = None

    @property
    def nbytes(self) -> int:
        return self.dense.nbytes + len(self.y) * (2 * len(self.dummies) + 32)

    @property
    def offset_or_zeros(self) -> Floats:
        return np.zeros_like(self.y) if self.offset is None else self.offset

    def take(self, rows: slice) -> Block:
        places = range(self.span.start, self.span.stop, self.span.step or 1)[rows]
        return Block(
            self.dense[:, rows],
            tuple(replace(each, codes=each.codes[rows]) for each in self.dummies),
            self.y[rows],
            self.weight[rows],
            None if self.offset is None else self.offset[rows],
            None if self.trials is None else self.trials[rows],
            slice(places.start, places.stop, places.step),
            None if self.survival is None else self.survival[:, rows],
        )

    def full(self) -> Floats:
        """U', with the dummies written out."""
        written = [each.codes == np.arange(each.width)[:, None] for each in self.dummies]
        return np.concatenate([self.dense, *written]) if written else self.dense

    def times(self, coefficients: Floats) -> Floats:
        """U c, for one vector or a stack."""
        product: Floats = np.dot(coefficients[..., : len(self.dense)], self.dense)
        for each, place in self._placed():
            effects = np.concatenate([coefficients[..., place], np.zeros_like(coefficients[..., :1])], axis=-1)
            product += effects.take(each.codes, axis=-1)
        return product

    def cross(self, values: Floats) -> Floats:
        """U'v, for one vector or a stack."""
        dense: Floats = np.dot(values, self.dense.T)  # unlike @, it lets other threads run when its result is short
        totals = [_by_code(each, values) for each in self.dummies]
        return np.concatenate([dense, *totals], axis=-1) if totals else dense

    def gram(self, weights: Floats) -> Floats:
        """U' diag(w) U, for one vector or a stack."""
        if weights.ndim > 1:
            return np.stack([self.gram(each) for each in weights])
        if len(self.dense) == 1:
            corner = np.full((1, 1), weights.sum())
        elif weights.min() >= 0:
            if 3 * np.count_nonzero(weights) < len(weights):  # as under a narrow kernel
                scaled = self.dense.take(heavy := np.flatnonzero(weights), axis=1)
                scaled *= np.sqrt(weights[heavy])
            else:
                scaled = self.dense * np.sqrt(weights)
            corner = scaled @ scaled.T  # numpy sends this form to syrk, at half the work
        else:
            corner = (self.dense * weights) @ self.dense.T
        if not self.dummies:
            return corner
        placed, dense = self._placed(), len(self.dense)
        gram = np.zeros((placed[-1][1].stop,) * 2)
        weighted = self.dense * weights
        for each, place in placed:
            gram[:dense, place] = _by_code(each, weighted)
        pairs = np.empty(len(weights), np.intp)
        for (first, rows), (second, columns) in combinations(placed, 2):
            np.multiply(first.codes, second.width + 1, out=pairs, dtype=np.intp)
            table = np.bincount(np.add(pairs, second.codes, out=pairs), weights, (first.width + 1) * (second.width + 1))
            gram[rows, columns] = table.reshape(first.width + 1, -1)[:-1, :-1]
        gram += gram.T
        gram[:dense, :dense] = corner
        np.fill_diagonal(gram[dense:, dense:], gram[0, dense:])  # the first dense column is all ones
        return gram

    def _placed(self) -> list[tuple[Dummies, slice]]:
        starts = accumulate((each.width for each in self.dummies), initial=len(self.dense))
        return [(each, slice(start, start + each.width)) for each, start in zip(self.dummies, starts, strict=False)]


def _by_code(dummies: Dummies, values: Floats) -> Floats:
    if values.ndim > 1:
        return np.stack([_by_code(dummies, each) for each in values])
    return np.asarray(np.bincount(dummies.codes, values, dummies.width + 1)[:-1], np.float64)


def join(blocks: Sequence[Block]) -> Block:
    """One block with its own copy of these blocks' rows."""
    first = blocks[0]

    def joined(name: str) -> Any:
        return (
            None if getattr(first, name) is None else np.concatenate([getattr(each, name) for each in blocks], axis=-1)
        )

    dummies = tuple(
        replace(each, codes=np.concatenate([block.dummies[i].codes for block in blocks]))
        for i, each in enumerate(first.dummies)
    )
    rest = {name: joined(name) for name in ("dense", "y", "weight", "offset", "trials", "survival")}
    return Block(dummies=dummies, span=slice(first.span.start, blocks[-1].span.stop, first.span.step), **rest)


# One part's blocks: their size in bytes, and how to build them.
Shard = tuple[int, Callable[[], Iterator[Block]]]


def fold_blocks[T](visit: Callable[[Block], T], merge: Callable[[T, T], T], blocks: Iterable[Block]) -> T:
    with np.errstate(all="ignore"):  # whoever uses the sums checks that they are finite
        return reduce(merge, map(visit, blocks))
