"""How a model's parameters stand to its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.formula import ModelColumn
from fedfit_common.maths.basis import Basis


@dataclass(frozen=True)
class Layout:
    """A block of coefficients for each linear predictor, then any thresholds, against which a predictor is compared.

    A fit runs on a shorter vector, theta, whose blocks are in a basis that leaves out aliased columns.
    """

    columns: Sequence[ModelColumn]
    # Whether the first column is an intercept that only centres the others, as under a baseline hazard.
    drops_intercept: bool = False
    # What each block's names begin with.
    blocks: Sequence[str] = ("",)
    thresholds: Sequence[str] = ()
    # The outcome's levels, if the family treats each apart.
    levels: Sequence[str] = ()

    @cached_property
    def parameters(self) -> list[ModelColumn]:
        own = self.columns[self._first :]
        coefficients = [replace(column, name=block + column.name) for block in self.blocks for column in own]
        return [*coefficients, *(ModelColumn(name, -1, ()) for name in self.thresholds)]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.parameters]

    def narrowed(self, basis: Basis) -> Basis:
        """A basis of all the columns, without any that has no parameter."""
        return replace(basis, kept=basis.kept[self._first :])

    def size(self, width: int) -> int:
        """Of theta, in a basis of this many columns."""
        return len(self.blocks) * width + len(self.thresholds)

    def split(self, theta: Floats) -> tuple[Floats, Floats]:
        """Along the last axis: a row of coefficients for each block, and the thresholds."""
        coefficients, thresholds = np.split(theta, [theta.shape[-1] - len(self.thresholds)], axis=-1)
        return coefficients.reshape(
            *theta.shape[:-1], len(self.blocks), coefficients.shape[-1] // len(self.blocks)
        ), thresholds

    def original(self, basis: Basis, theta: Floats) -> Floats:
        """Along the last axis, as the parameters. An aliased one gets zero."""
        coefficients, thresholds = self.split(theta)
        raw = basis.original(coefficients)
        return np.concatenate([*np.moveaxis(raw[..., self._first :], -2, 0), thresholds - raw[..., 0, :1]], axis=-1)

    def by_parameter(self, by_column: NDArray[np.generic], for_thresholds: float) -> Floats:
        repeated = np.tile(by_column[self._first :], len(self.blocks))
        return np.append(repeated, np.full(len(self.thresholds), for_thresholds))

    @property
    def _first(self) -> int:
        return 1 if self.drops_intercept else 0
