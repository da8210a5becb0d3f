"""Newton's method on this site's rows alone, for methods that start from or combine local fits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.linear import is_definite, solve
from fedfit_common.wire.arrays import Quantities

MOST_STEPS = 50


class LocalFit(NamedTuple):
    coefficients: Floats
    # Loss, gradient and Hessian at the coefficients, without the pull towards the anchor.
    at: Quantities
    converged: bool


def minimise(
    evaluate: Callable[[Floats], Quantities], start: Floats, metric: Floats, anchor: Floats, tolerance: float
) -> LocalFit:
    """Minimises L(b) + (b - anchor)' metric (b - anchor) / 2, halving any step that does not descend."""

    def objective(b: Floats, at: Quantities) -> float:
        return float(at["loss"] + (b - anchor) @ metric @ (b - anchor) / 2)

    b, at = start, evaluate(start)
    step = None
    for _ in range(MOST_STEPS):
        if step is None:
            curvature = at["hessian"] + metric
            if not is_definite(curvature):
                break
            step = -solve(curvature, at["gradient"] + metric @ (b - anchor))
            if np.abs(step).max() < tolerance:
                return LocalFit(b, at, True)
        trial, best = evaluate(b + step), objective(b, at)
        if objective(b + step, trial) <= best + 1e-12 * abs(best):
            b, at, step = b + step, trial, None
        else:
            step = step / 2
    return LocalFit(b, at, False)
