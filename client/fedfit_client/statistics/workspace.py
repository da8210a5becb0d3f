"""What a statistic works with during one study."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.matrix import Matrix
from fedfit_client.design.moments import Moments
from fedfit_client.design.rows import Rows
from fedfit_common.columns import Floats
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.loss import Loss


class TooFar(Exception):
    """Nothing is released at these coefficients."""

    def __init__(self, *, null_model: bool = False, undefined: bool = False) -> None:
        self.null_model, self.undefined = null_model, undefined


@dataclass
class Workspace:
    matrix: Matrix
    moments: Moments
    basis: Basis
    # The tripwire. The gate sets it; a statistic that is given coefficients must pass them through `admit`.
    deviance_limit: float = math.inf
    # The loss's parameter in the current request, and a second limit that depends on it.
    scale: float = 0.0
    scale_limit: float = math.inf
    # The same at every site, and unknown to the coordinator. None until the other sites' parts have arrived.
    shared_secret: bytes | None = b""
    # What a method keeps here from round to round.
    state: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> Rows:
        return Rows(self.matrix, self.basis)

    @property
    def folds(self) -> NDArray[np.uint8] | None:
        """Each used row's cross-validation fold, counted from 1."""
        return self.matrix.cohort.folds

    @property
    def loss(self) -> Loss:
        return self.matrix.cohort.model.loss.at(self.scale)

    def admit(self, loss: Floats | float, null_model: bool = False) -> None:
        if not np.all(np.isfinite(loss) & (2 * loss <= min(self.deviance_limit, self.scale_limit))):
            raise TooFar(null_model=null_model, undefined=not np.isfinite(loss).all())
