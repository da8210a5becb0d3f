"""Among very many rows, Newton's first steps take their Hessian from a sample. The last one is always exact."""

import math

import numpy as np

from fedfit.problem import Problem
from fedfit_common.columns import Floats
from fedfit_common.maths.linear import is_definite
from fedfit_common.maths.loss import Loss
from fedfit_common.wire import Quantities

# After a step this short, the Hessian has moved by much less than its sampling error.
STILL_GOOD = 3e-4


class SampledHessian:
    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._in_use, self._tolerance = _is_large(problem), tolerance
        self.step_weights = _step_weights(problem) if self._in_use else np.ones(problem.p)
        self.matrix = np.zeros((0, 0))
        self._sizes = [math.inf, math.inf]

    def serves(self, count: int) -> bool:
        """Twice, and a third time only if that leaves the next round the last: it must not cost a round."""
        before, last = self._sizes[-2:]
        rate = last / before if before else 0.0
        self._in_use &= count < 2 or (count == 2 and 1.5 * last * rate**2 < self._tolerance < last * rate)
        return self._in_use

    @property
    def wanted(self) -> list[str]:
        return ["rough_hessian"] if self._sizes[-1] > STILL_GOOD else []

    def take(self, at: Quantities) -> bool:
        """False, and for good, if the sample is singular."""
        self.matrix = at.get("rough_hessian", self.matrix)
        self._in_use = is_definite(self.matrix)
        return self._in_use

    def note_step(self, size: float) -> None:
        self._sizes.append(size)


def _is_large(problem: Problem) -> bool:
    """Whether Hessians cost more than rounds, and samples of the rows give good ones."""
    family = problem.family
    is_suited = isinstance(family, Loss) and family.canonical and not family.quadratic
    return is_suited and problem.basis.rotation is None and problem.rows > max(200_000, 2000 * problem.p)


def _step_weights(problem: Problem) -> Floats:
    """What each coefficient's step counts for. Among many rows it moves the errors less, unless its column is rare."""
    centre, scale = problem.basis.centre[problem.basis.kept], problem.basis.scale[problem.basis.kept]
    indicator = np.isclose(centre**2 + scale**2, centre)
    rarity = np.divide(scale, np.minimum(centre, 1 - centre), np.ones_like(scale), where=indicator)
    return np.asarray(np.clip(rarity / 10, 0.1, 1))
