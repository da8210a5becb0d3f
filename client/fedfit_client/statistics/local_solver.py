"""Newton's method on this site's rows alone, for methods that start from or combine local fits."""

from typing import NamedTuple

import numpy as np

from fedfit_client.design.rows import Rows
from fedfit_client.statistics.evaluation import evaluate
from fedfit_common.columns import Floats
from fedfit_common.maths.linear import is_definite
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.penalties import NO_PENALTY, Penalty
from fedfit_common.wire.arrays import Quantities

MOST_STEPS = 60


class Solution(NamedTuple):
    coefficients: Floats
    # Loss, gradient and Hessian at the coefficients, without the terms added to them.
    at: Quantities
    converged: bool


def minimise(
    rows: Rows,
    loss: Loss,
    start: Floats,
    metric: Floats,
    anchor: Floats,
    tolerance: float,
    tilt: Floats | float = 0.0,
    penalty: Penalty = NO_PENALTY,
) -> Solution:
    """Minimises L(b) + tilt'b + (b - anchor)' metric (b - anchor) / 2 + n penalty(b), with n the rows' weight.

    For an estimating equation, it zeroes that gradient.
    """
    if not loss.exact_curvature:
        found = minimise(rows, loss.exact(), start, metric, anchor, tolerance, tilt, penalty)
        return found._replace(at=evaluate(rows, loss, found.coefficients, ("loss", "gradient", "hessian")))
    weight = float(rows.fold(lambda block: block.weight.sum(), np.add)) if penalty else 1.0

    def at_point(b: Floats) -> tuple[Quantities, Floats, float]:
        at, pull = evaluate(rows, loss, b, ("loss", "gradient", "hessian")), metric @ (b - anchor)
        gradient = at["gradient"] + tilt + pull
        objective = at["loss"] + (tilt + pull / 2) @ (b - anchor) + weight * penalty.value(b)
        return at, gradient, float(objective if loss.minimised else gradient @ gradient)

    b, step = start, None
    at, gradient, merit = at_point(b)
    for _ in range(MOST_STEPS):
        if step is None:
            curvature = at["hessian"] + metric
            if not (loss.canonical or is_definite(curvature)):
                curvature = evaluate(rows, loss, b, ["information"])["information"] + metric
            if not (np.isfinite(curvature).all() if penalty else is_definite(curvature)):
                break
            step = penalty.minimise(curvature / weight, gradient / weight, b) - b
            if np.abs(step).max() < tolerance:
                return Solution(b, at, True)
        trial = at_point(b + step)
        if trial[2] <= merit + 1e-12 * (abs(merit) + abs(float(at["loss"]))):
            b, step, (at, gradient, merit) = b + step, None, trial
        else:
            step = step / 2
    return Solution(b, at, False)
