"""Newton's method on this site's rows alone, for methods that start from or combine local fits."""

import operator
from typing import NamedTuple

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.descent import line_search
from fedfit_common.maths.family import Capability, Family
from fedfit_common.maths.linear import is_definite
from fedfit_common.maths.penalties import NO_PENALTY, Penalty
from fedfit_common.maths.site_data import SiteData
from fedfit_common.wire import Quantities

MOST_STEPS = 60


class Solution(NamedTuple):
    coefficients: Floats
    # Loss, gradient and Hessian at the coefficients, without the terms added to them.
    at: Quantities
    converged: bool


class _Point(NamedTuple):
    at: Quantities
    gradient: Floats
    merit: float

    def is_no_better_than(self, other: _Point) -> bool:
        return other.merit <= self.merit + 1e-12 * (abs(self.merit) + abs(float(self.at["loss"])))


def minimise(
    rows: SiteData,
    family: Family,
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
    if not family.exact_curvature:
        found = minimise(rows, family.exact(), start, metric, anchor, tolerance, tilt, penalty)
        return found._replace(at=family.totals(rows, found.coefficients, ("loss", "gradient", "hessian")))
    weight = rows.fold(lambda block: float(block.weight.sum()), operator.add) if penalty else 1.0

    def at_point(b: Floats) -> _Point:
        at, pull = family.totals(rows, b, ("loss", "gradient", "hessian")), metric @ (b - anchor)
        gradient = at["gradient"] + tilt + pull
        objective = at["loss"] + (tilt + pull / 2) @ (b - anchor) + weight * penalty.value(b)
        return _Point(at, gradient, float(objective if Capability.LOSS in family.offers else gradient @ gradient))

    b, here = start, at_point(start)
    for _ in range(MOST_STEPS):
        H = here.at["hessian"] + metric
        if not (family.canonical or is_definite(H)):
            H = family.totals(rows, b, ["information"])["information"] + metric
        if not (np.isfinite(H).all() if penalty else is_definite(H)):
            break
        step = penalty.minimise(H / weight, here.gradient / weight, b) - b
        if np.abs(step).max() < tolerance:
            return Solution(b, here.at, True)
        c, there = line_search(at_point, b, step, here.is_no_better_than)
        if not here.is_no_better_than(there):
            break
        b, here = c, there
    return Solution(b, here.at, False)
