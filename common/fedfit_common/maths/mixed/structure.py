"""Which columns vary by group and by site, and how the variance parameters, theta, make up each Lambda."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.maths.basis import Basis

# In place of one of the model's columns.
ONES = -1


class Varying(NamedTuple):
    """One random term: columns whose effects are correlated."""

    group: str
    names: Sequence[str]
    # Their places among the model's columns.
    columns: Sequence[int]


@dataclass(frozen=True)
class Level:
    """The random terms of one grouping, which are independent of each other."""

    terms: Sequence[Varying]

    @cached_property
    def columns(self) -> list[int]:
        return [*each.columns for each in self.terms]

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate((len(each.columns) for each in self.terms), initial=0))]

    @cached_property
    def free(self) -> Flags:
        """The entries of Lambda that are parameters."""
        term = np.repeat(range(len(self.terms)), [len(each.columns) for each in self.terms])
        return np.tril(term[:, None] == term)

    def standardising(self, basis: Basis) -> Floats:
        """T, such that the standardised columns are T' times the raw ones. Centring would change a slope on its own."""
        T = np.eye(len(self.columns))
        for span in self.spans:
            for at in (each for each in range(span.start, span.stop) if self.columns[each] != ONES):
                if self.columns[span.start] == ONES:
                    T[span.start, at] = -basis.centre[self.columns[at]]
                    T[:, at] /= basis.scale[self.columns[at]]
                else:
                    T[at, at] /= np.hypot(basis.centre[self.columns[at]], basis.scale[self.columns[at]])
        return T


class Structure(NamedTuple):
    """`inner` is for groups within sites, or for the sites if that is all. Otherwise `outer` has any for the sites."""

    inner: Level
    outer: Level

    @property
    def size(self) -> int:
        return sum(int(each.free.sum()) for each in self)

    @property
    def identity(self) -> Floats:
        return self.pack(*(np.eye(len(each.columns)) for each in self))

    def pack(self, inner: Floats, outer: Floats) -> Floats:
        """The entries that stand for theta, along the first axis."""
        return np.concatenate([inner[self.inner.free], outer[self.outer.free]])

    def factors(self, theta: Floats) -> tuple[Floats, Floats]:
        inner, outer = (np.zeros(each.free.shape) for each in self)
        inner[self.inner.free], outer[self.outer.free] = np.split(theta, [self.inner.free.sum()])
        return inner, outer
