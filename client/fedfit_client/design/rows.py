"""Sums over the site's rows, in a study's basis. Every statistic is made of these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.cohort import agreed_codes
from fedfit_client.design.engines import Blocks
from fedfit_client.design.frame import Frame, read_agreed
from fedfit_client.design.matrix import Matrix
from fedfit_common.columns import Floats, Numbers
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.block import Block
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.site_data import Cross, Summand, Summands, Total
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Quantities

# With many vectors of coefficients, a block is cut up, or its linear predictors would dwarf it.
MOST_PREDICTORS, FEWEST_ROWS_AT_ONCE = 2**19, 4096


_Sums = dict[str, tuple[type, Floats]]
# For each matrix, the last thing derived from it, and in which basis.
_DERIVED: WeakKeyDictionary[Matrix, tuple[Basis, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Rows:
    """The site's side of SiteData."""

    matrix: Matrix
    basis: Basis
    # To use in place of all the rows.
    sample: Blocks | None = None

    @property
    def layout(self) -> Layout:
        return self.matrix.layout

    @property
    def width(self) -> int:
        return self.basis.size

    @property
    def groups(self) -> NDArray[np.intp]:
        cohort = self.matrix.cohort
        return np.zeros(cohort.rows, np.intp) if cohort.groups is None else cohort.groups

    def sweep(self, coefficients: Floats, summands: Summands) -> Quantities:
        rotated = self.basis.rotation is not None
        inner = coefficients if rotated else self._inward(coefficients)

        def visit(block: Block) -> _Sums:
            if rotated:  # only rotating the rows themselves saves the digits that squaring would lose
                block = replace(block, dense=self.columns(block), dummies=())
            eta = block.times(inner)
            wanted = summands(block, eta if block.offset is None else eta + block.offset)
            return {name: (type(each), _contract(block, each)) for name, each in wanted.items()}

        def in_pieces(block: Block) -> _Sums:
            size = max(MOST_PREDICTORS // len(coefficients), FEWEST_ROWS_AT_ONCE)
            return reduce(_add, (visit(block.take(slice(at, at + size))) for at in range(0, len(block.y), size)))

        totals = {}
        for name, (kind, total) in self.fold(visit if coefficients.ndim == 1 else in_pieces, _add).items():
            totals[name] = total
            if kind is not Total and not rotated:
                with np.errstate(all="ignore"):  # the tripwire checks that the sums are finite
                    half = self._outward(total)
                    totals[name] = half if kind is Cross else self._outward_rows(half)
        return totals

    def fold[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return (self.sample or self.matrix.blocks).fold(visit, merge)

    def columns(self, block: Block) -> Floats:
        standard = self._outward_rows(block.full())
        return standard if self.basis.rotation is None else self.basis.rotation.T @ standard

    def derived[T](self, build: Callable[[Rows], T]) -> T:
        if (last := _DERIVED.get(self.matrix)) is None or last[0] is not self.basis:
            last = _DERIVED[self.matrix] = self.basis, build(self)
        return cast(T, last[1])

    def thinned(self, stride: int) -> tuple[int, Rows]:
        if stride <= 1:
            return 1, self
        stride, sample = self.matrix.sample(stride)
        return stride, replace(self, sample=sample) if stride > 1 else self

    def variables(self) -> Iterator[tuple[int, Callable[[int], NDArray[Any]]]]:
        cohort, agreed = self.matrix.cohort, self.matrix.design.variables

        def values(frame: Frame, index: int) -> NDArray[Any]:
            variable, is_factor = cohort.model.variables[index], agreed[index].kind == VARIABLE_KIND_FACTOR
            value = frame.values[variable]
            return value.values if isinstance(value, Numbers) and not is_factor else agreed_codes(value, agreed[index])

        for part in cohort.table.parts:
            if (frame := read_agreed(part, cohort.model, cohort.site, self.matrix.design)).rows:
                yield frame.rows, partial(values, frame)

    @cached_property
    def _affine(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Z = (U[:, place] + shift) / scale."""
        kept = self.basis.kept
        return self.matrix.place[kept], (self.matrix.shift - self.basis.centre)[kept], self.basis.scale[kept]

    def _inward(self, coefficients: Floats) -> Floats:
        place, shift, scale = self._affine
        inner = np.zeros((*coefficients.shape[:-1], self.matrix.width))
        inner[..., place] = coefficients / scale
        inner[..., 0] += (coefficients / scale) @ shift
        return inner

    def _outward(self, inner: Floats) -> Floats:
        place, shift, scale = self._affine
        return _shifted(inner.take(place, -1), inner[..., :1] * shift, scale)

    def _outward_rows(self, inner: Floats) -> Floats:
        place, shift, scale = self._affine
        return _shifted(inner.take(place, -2), inner[..., :1, :] * shift[:, None], scale[:, None])


def _shifted(values: Floats, shift: Floats, scale: Floats) -> Floats:
    """In place, since a matrix of many columns is slow to allocate."""
    values += shift
    values /= scale
    return values


def _contract(block: Block, summand: Summand) -> Floats:
    if isinstance(summand, Total):
        return np.asarray(summand.values.sum(axis=-1), np.float64)
    return block.cross(summand.values) if isinstance(summand, Cross) else block.gram(summand.values)


def _add(first: _Sums, second: _Sums) -> _Sums:
    return {name: (kind, total + second[name][1]) for name, (kind, total) in first.items()}
