"""What a statistic works with during one study, and what it hands back to the gate."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.family import Family, Outcome
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.site_data import SiteData
from fedfit_common.model import Model
from fedfit_common.statistics.declaration import Sizes
from fedfit_common.wire import Quantities
from fedfit_common.wire.v1 import analysis_pb2

OUTCOME, OFFSET, ONES = -3, -2, -1


@dataclass(frozen=True)
class Moments:
    """Each array has an entry for every model column, then for OUTCOME, OFFSET and ONES."""

    weight: float
    mean: Floats
    # Row 0 is about the mean and row 1 about zero: the sum of w x^2, and the most that one person gives.
    squares: Floats
    largest: Floats
    # The rows in each of the outcome's classes.
    classes: Floats
    outcome: Outcome
    # Under this site's own null model.
    null_deviance: float
    events: float


class Rows(SiteData, Protocol):
    def thinned(self, stride: int) -> tuple[int, Rows]:
        """About one row in `stride`, if the cells are large enough for that; and the stride taken."""

    def variables(self) -> Iterator[tuple[int, Callable[[int], NDArray[Any]]]]:
        """For each part of the table: its rows, and each variable's numbers or agreed codes, by its place."""


@dataclass(frozen=True)
class Workspace:
    site: str
    model: Model
    design: analysis_pb2.Design
    layout: Layout
    rows_in: Callable[[Basis], Rows]
    # The rows used, the people behind them, the rows dropped, and the rows in each declared level.
    n: int
    people: int
    dropped: int
    level_rows: Sequence[int]
    # Each used row's cross-validation fold, counted from 1.
    folds: NDArray[np.uint8] | None
    moments: Moments
    basis: Basis
    chosen: analysis_pb2.Rows
    # The sites that have rows.
    roster: Sequence[str]
    # The loss's parameter in the current request.
    scale: float = 0.0
    # The tripwire's. The gate applies it.
    deviance_limit: float = math.inf
    # The same at every site, and unknown to the coordinator. None until the other sites' parts have arrived.
    shared_secret: bytes | None = None
    # What earlier statistics kept here.
    state: Mapping[str, Any] = field(default_factory=dict)
    # The totals of what earlier statistics shared with the other sites.
    pooled: Mapping[str, Floats] = field(default_factory=dict)
    # The largest `min_cell` on the roster.
    cell: int = 1

    @property
    def rows(self) -> Rows:
        return self.rows_in(self.basis)

    @property
    def family(self) -> Family:
        return self.model.family.at(self.scale)

    @property
    def loss(self) -> Loss:
        """For a statistic that looks at each row's own loss."""
        if not isinstance(family := self.family, Loss):
            raise BadInput(f"The {family.name} family has no such statistic.")
        return family

    @property
    def p(self) -> int:
        return self.layout.size(self.basis.size)

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.chosen, self.design, len(self.roster), self.layout, self.basis.size, self.model)

    def totals(self, theta: Floats, wanted: Collection[str]) -> Quantities:
        if not ("meat" in wanted and self.model.terms.group):
            return self.family.totals(self.rows, theta, wanted)
        scores = self.family.group_scores(self.rows, theta)
        return self.family.totals(self.rows, theta, set(wanted) - {"meat"}) | {"meat": scores @ scores.T}


@dataclass(frozen=True)
class Computed:
    values: Quantities
    # The site's total loss wherever the values were taken, and in the null model, for the tripwire.
    losses: Sequence[Floats | float] = ()
    null_loss: float | None = None
    # Kept for later statistics, if the values are released.
    state: Mapping[str, Any] = field(default_factory=dict)
    # Masked and sealed for the other sites. Later statistics find the total in `Workspace.pooled`.
    shared: Mapping[str, Floats] = field(default_factory=dict)
    # The pooled rows behind the values: in each cell, beyond each quantile, and on each soft step.
    cells: Sequence[float] = ()
    tails: Sequence[float] = ()
    steps: Sequence[float] = ()
