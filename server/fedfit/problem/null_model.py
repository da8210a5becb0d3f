"""The model with an intercept and the offset alone. Its Newton steps ride on the main fit's rounds."""

import math

from fedfit.problem.federation import Federation, evaluate
from fedfit.problem.model import Problem
from fedfit_common.columns import Floats
from fedfit_common.errors import TooFar
from fedfit_common.wire import Quantities

MOST_STEPS = 25


class NullModel:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._intercept, self._steps = problem, problem.null_intercept, 0
        self._reach = 2 * problem.unit
        self._last = 0.0
        self.settled = problem.null_deviance is not None
        # NaN until it is settled, and for good if the sites would not evaluate it.
        self.deviance = math.nan if problem.null_deviance is None else problem.null_deviance

    def evaluate(self, federation: Federation, b: Floats, wanted: list[str]) -> Quantities:
        """The totals at b, with one more step for the null model if it needs one."""
        if not self.settled:
            try:
                totals = evaluate(federation, b, [*wanted, "null"], self._intercept)
            except TooFar as far:
                if not far.null_model:
                    raise
                self.settled = True
            else:
                self._advance(*totals["null"])
                return totals
        return evaluate(federation, b, wanted)

    def _advance(self, loss: float, slope: float, curvature: float) -> None:
        problem = self._problem
        step = -slope / curvature if curvature > 0 else -math.copysign(self._reach, slope)
        if not problem.model.terms.intercept:
            self.settled, self.deviance = True, 2 * loss
        elif abs(step) < 1e-5 * problem.unit or (problem.family.quadratic and abs(slope * step) < loss):
            self.settled, self.deviance = True, 2 * loss + slope * step
        else:
            if step * self._last < 0:  # it overshot, so the next step must be shorter
                self._reach = abs(self._last) / 2
            self._last = step if problem.family.quadratic else max(-self._reach, min(step, self._reach))
            self._intercept += self._last
            self._steps += 1
            self.settled = self._steps >= MOST_STEPS


def null_deviance(federation: Federation, problem: Problem) -> float:
    """In rounds of its own, unless the first sums already gave it."""
    terms = problem.model.terms
    if problem.family.quadratic and terms.intercept and not terms.offsets:
        return problem.weight * problem.deviation**2
    null = NullModel(problem)
    while not null.settled:
        null.evaluate(federation, problem.origin, [])
    return null.deviance
