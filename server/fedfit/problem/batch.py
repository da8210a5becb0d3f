"""The mean loss and its derivatives at many points, in one round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedfit.problem.federation import Federation
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.wire import Batch, Quantities, Statistic, encode


@dataclass(frozen=True)
class Point:
    """Means over the rows outside the fold that is left out, except for `whole_loss`, a sum over all."""

    b: Floats
    loss: float
    gradient: Floats
    curvature: float
    slope_square: float
    weight: float
    whole_loss: float
    trace: Sequence[Floats] = ()
    converged: bool = True


def sum_batch(
    federation: Federation,
    points: Floats,
    wanted: Sequence[str],
    left_out: Sequence[int] = (),
    curved: Sequence[int] = (),
) -> Quantities:
    request = Batch(coefficients=encode(points), left_out=left_out or [0] * len(points), curved=curved)
    return federation.sum(Statistic(batch=request), wanted)


def evaluate_batch(
    federation: Federation, points: Sequence[Floats], left_out: Sequence[int], curved: Sequence[int] = ()
) -> tuple[list[Point], list[Floats]]:
    """Also gives the mean Hessian at each of the points that `curved` lists."""
    wanted = ["loss", "whole_loss", "weight", "total_curvature", "slope_squares", "gradient"]
    at = sum_batch(federation, np.array(points), [*wanted, "hessian"] if curved else wanted, left_out, curved)
    weight = at["weight"]
    if not weight.all():
        raise NoFit("A fold holds every row, so there is nothing to train on. Give --lambda a number.")
    means = (at[name].T / weight for name in ("loss", "gradient", "total_curvature", "slope_squares"))
    loss, gradient, curvature, squares = means
    found = [
        Point(*each)
        for each in zip(points, loss, gradient.T, curvature, squares, weight, at["whole_loss"], strict=True)
    ]
    return found, [at["hessian"][place] / weight[i] for place, i in enumerate(curved)]
