"""Sums over the site's rows, in a study's basis. Every statistic is made of these."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from fedfit_client.design.block import Block
from fedfit_client.design.matrix import Matrix
from fedfit_common.columns import Floats
from fedfit_common.maths.basis import Basis
from fedfit_common.wire.arrays import Quantities

T = TypeVar("T")

BLOCKS_PER_TASK = 8
# One pool for the process, since a rehearsal's sites share its cores.
_THREADS = ThreadPoolExecutor(os.cpu_count(), "fedfit-rows")


class Total(NamedTuple):
    """The sum of v."""

    values: Floats


class Cross(NamedTuple):
    """Z'v."""

    values: Floats


class Gram(NamedTuple):
    """Z' diag(v) Z."""

    values: Floats


# From a block and its linear predictor to what is summed. Values are (rows,), or a stack of such.
Summands = Callable[[Block, Floats], Mapping[str, Total | Cross | Gram]]


@dataclass(frozen=True)
class Rows:
    matrix: Matrix
    basis: Basis
    # Fixed blocks to use in place of all the rows.
    sample: tuple[Block, ...] = ()

    def sweep(self, coefficients: Floats, summands: Summands) -> Quantities:
        """One pass at one vector of coefficients, or at a stack of them."""
        rotated = self.basis.rotation is not None
        inner = coefficients if rotated else self._inward(coefficients)
        kinds: dict[str, type] = {}

        def visit(block: Block) -> Quantities:
            if rotated:  # only rotating the rows themselves saves the digits that squaring would lose
                block = replace(block, dense=self.columns(block), dummies=())
            eta = block.times(inner)
            wanted = summands(block, eta if block.offset is None else eta + block.offset)
            kinds.update({name: type(each) for name, each in wanted.items()})
            return {name: _contract(block, each) for name, each in wanted.items()}

        totals = self.fold(visit, _add)
        for name, kind in kinds.items():
            if kind is not Total and not rotated:
                half = self._outward(totals[name])
                totals[name] = half if kind is Cross else self._outward(half.swapaxes(-1, -2))
        return totals

    def fold(self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Visits every block on the pool's threads, and merges in a fixed order so that results repeat exactly."""

        def task(blocks: list[Block]) -> T:
            with np.errstate(all="ignore"):  # whoever uses the sums checks that they are finite
                return reduce(merge, map(visit, blocks))

        def results() -> Iterator[T]:
            for blocks in self._parts():
                tasks = [blocks[at : at + BLOCKS_PER_TASK] for at in range(0, len(blocks), BLOCKS_PER_TASK)]
                yield from _THREADS.map(task, tasks) if len(tasks) > 1 else map(task, tasks)

        return reduce(merge, results())

    def columns(self, block: Block) -> Floats:
        """Z' for one of the matrix's blocks, written out."""
        standard = self._outward(block.full().T).T
        return standard if self.basis.rotation is None else self.basis.rotation.T @ standard

    def thinned(self, stride: int) -> "Rows":
        """About one row in `stride`."""
        if stride <= 1:
            return self
        return replace(self, sample=tuple(_join(blocks, stride) for blocks in self._parts()))

    def _parts(self) -> Iterable[list[Block]]:
        return [list(self.sample)] if self.sample else self.matrix.parts()

    @cached_property
    def _affine(self) -> tuple[Floats, Floats]:
        kept = self.basis.kept
        return (self.matrix.shift - self.basis.centre)[kept], self.basis.scale[kept]

    def _inward(self, coefficients: Floats) -> Floats:
        shift, scale = self._affine
        inner = np.zeros((*coefficients.shape[:-1], self.matrix.width))
        inner[..., self.matrix.place[self.basis.kept]] = coefficients / scale
        inner[..., 0] += (coefficients / scale) @ shift
        return inner

    def _outward(self, inner: Floats) -> Floats:
        shift, scale = self._affine
        return np.asarray((inner[..., self.matrix.place[self.basis.kept]] + inner[..., :1] * shift) / scale)


def _contract(block: Block, summand: Total | Cross | Gram) -> Floats:
    if isinstance(summand, Total):
        return np.asarray(summand.values.sum(axis=-1), np.float64)
    return block.cross(summand.values) if isinstance(summand, Cross) else block.gram(summand.values)


def _add(first: Quantities, second: Quantities) -> Quantities:
    return {name: first[name] + second[name] for name in first}


def _join(blocks: list[Block], stride: int) -> Block:
    thin = [block.take(slice(None, None, stride)) for block in blocks]
    first = thin[0]

    def joined(name: str) -> Floats:
        return np.concatenate([getattr(block, name) for block in thin], axis=-1)

    dummies = tuple(
        replace(each, codes=np.concatenate([block.dummies[i].codes for block in thin]))
        for i, each in enumerate(first.dummies)
    )
    offset = None if first.offset is None else joined("offset")
    trials = None if first.trials is None else joined("trials")
    return Block(joined("dense"), dummies, joined("y"), joined("weight"), offset, trials, first.span)
