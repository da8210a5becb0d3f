"""What a statistic works with during one study, and what it hands back to the gate."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.matrix import Matrix
from fedfit_client.design.moments import Moments
from fedfit_client.design.rows import Rows
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.family import Family
from fedfit_common.maths.loss import Loss
from fedfit_common.statistics import Sizes
from fedfit_common.wire.arrays import Quantities
from fedfit_common.wire.v1 import analysis_pb2


@dataclass(frozen=True)
class Workspace:
    matrix: Matrix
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
        return Rows(self.matrix, self.basis)

    @property
    def folds(self) -> NDArray[np.uint8] | None:
        """Each used row's cross-validation fold, counted from 1."""
        return self.matrix.cohort.folds

    @property
    def family(self) -> Family:
        return self.matrix.cohort.model.family.at(self.scale)

    @property
    def loss(self) -> Loss:
        """For a statistic that looks at each row's own loss."""
        if not isinstance(family := self.family, Loss):
            raise BadInput(f"The {family.name} family has no such statistic.")
        return family

    @property
    def p(self) -> int:
        return self.matrix.layout.size(self.basis.size)

    @property
    def sizes(self) -> Sizes:
        design = self.matrix.design
        declared = len(self.matrix.cohort.model.declared(design))
        return Sizes(self.chosen, design, len(self.roster), self.matrix.layout, self.basis.size, declared)

    def totals(self, theta: Floats, wanted: Collection[str]) -> Quantities:
        return self.family.totals(self.rows, theta, wanted)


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
