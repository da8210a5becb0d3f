"""ns(): the natural cubic spline basis, column for column as R gives it."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy.interpolate import BSpline

from fedfit_common.columns import Floats
from fedfit_common.formula.arguments import bind, numbers
from fedfit_common.formula.limits import MAX_KNOTS
from fedfit_common.formula.syntax import Call, Flaw

_DEGREE = 3


@dataclass(frozen=True)
class NaturalSpline:
    knots: tuple[float, ...]
    low: float
    high: float

    @staticmethod
    def read(call: Call) -> NaturalSpline:
        bound = bind(call)
        boundary = sorted(numbers(bound["Boundary.knots"])) if "Boundary.knots" in bound else []
        if len(boundary) != 2 or not 0 < boundary[1] - boundary[0] < math.inf:
            message = "ns() needs `df`, or two finite boundary knots, as in Boundary.knots = c(20, 80)."
            raise Flaw(message, bound.get("Boundary.knots", call).position)
        low, high = boundary
        knots = tuple(sorted(numbers(bound["knots"]))) if "knots" in bound else ()
        if len(knots) > MAX_KNOTS:
            raise Flaw(f"ns() takes at most {MAX_KNOTS} knots.", bound["knots"].position)
        if len(set(knots)) < len(knots) or not all(low < knot < high for knot in knots):
            raise Flaw("The knots must differ, and lie between the boundary knots.", bound["knots"].position)
        return NaturalSpline(knots, low, high)

    @property
    def width(self) -> int:
        return len(self.knots) + 1

    def basis(self, values: Floats) -> Floats:
        """(width, rows). Each column is a straight line beyond the boundary knots."""
        knots = np.array([*[self.low] * (_DEGREE + 1), *self.knots, *[self.high] * (_DEGREE + 1)])
        without_first = np.eye(len(knots) - _DEGREE - 1)[:, 1:]  # the intercept stands in for the first B-spline
        curvature = BSpline(knots, without_first, _DEGREE)([self.low, self.high], nu=2)
        spline = BSpline(knots, without_first @ _null_space(curvature), _DEGREE)
        inside = np.clip(values, self.low, self.high)
        basis = spline(inside)
        outside = values != inside
        basis[outside] += (values - inside)[outside, None] * spline(inside[outside], nu=1)
        return np.ascontiguousarray(basis.T, dtype=np.float64)


def _null_space(constraints: Floats) -> Floats:
    """Many bases span it. R's comes from these Householder reflections, which take a zero pivot as positive."""
    count, size = constraints.shape
    rotation = np.eye(size)
    for index, constraint in enumerate(constraints):
        normal = constraint @ rotation
        normal[:index] = 0
        normal /= np.linalg.norm(normal) * (-1 if normal[index] < 0 else 1)
        normal[index] += 1
        rotation -= np.outer(rotation @ normal, normal / normal[index])
    return rotation[:, count:]
