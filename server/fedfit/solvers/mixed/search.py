"""Newton's method on a mixed model's deviance.

Theta is left free, so a variance of zero is an ordinary minimum. The deviance is not convex in it, so the Hessian's
eigenvalues are taken by their size, and each round tries several lengths of the step.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.studies.budgets import MIXED_ROUNDS
from fedfit_common.wire import Quantities

# The fall in the deviance that a step promises: at the end, and once one length will do.
TOLERANCE, NEAR = 1e-8, 0.01
LENGTHS = np.array([0.5, 1, 2])
# Curvature below this is flat, or at a saddle if below minus this.
FLAT = 1e-4


class Point(NamedTuple):
    x: Floats
    deviance: float
    gradient: Floats
    hessian: Floats
    totals: Quantities


class Step(NamedTuple):
    move: Floats
    gain: float


def minimise(evaluate: Callable[[Floats], list[Point]], first: list[Point], fixed: int) -> tuple[Point, Floats]:
    """The last point, and the short step that is left. A point holds `fixed` coefficients, and then theta."""
    best, reach = min(first, key=lambda each: each.deviance), 1.0
    for _ in range(MIXED_ROUNDS - 2):
        if (step := _step(best, fixed)).gain < TOLERANCE:
            return best, step.move
        lengths = np.ones(1) if step.gain < NEAR and reach == 1 else reach * LENGTHS
        reach /= 8
        with suppress(TooFar):
            trial = min(evaluate(best.x + np.outer(lengths, step.move)), key=lambda each: each.deviance)
            # So near the end, the deviance's rounding can exceed its fall.
            is_nearer = trial.deviance < best.deviance + 1e-4 and _step(trial, fixed).gain < step.gain / 4 < 1e-4
            if trial.deviance < best.deviance or is_nearer:
                best, reach = trial, 1.0
    raise NotSettled(best, _step(best, fixed).move)


class NotSettled(NoFit):
    def __init__(self, last: Point, move: Floats) -> None:
        super().__init__(
            f"The mixed model did not converge in {MIXED_ROUNDS} rounds. Check that the outcome varies within "
            "groups, or use fewer random slopes."
        )
        self.last, self.move = last, move


def scaled_curvatures(point: Point, fixed: int) -> tuple[Floats, Floats]:
    """The Hessian's eigenvalues and vectors, with a large theta measured against its own size."""
    scale = _scale(point, fixed)
    sizes, directions = np.linalg.eigh(point.hessian * np.outer(scale, scale))
    return sizes, scale[:, None] * directions


def _scale(point: Point, fixed: int) -> Floats:
    return np.append(np.ones(fixed), np.maximum(np.abs(point.x[fixed:]), 1))


def _step(point: Point, fixed: int) -> Step:
    sizes, directions = scaled_curvatures(point, fixed)
    slopes = point.gradient @ directions
    along = -slopes / np.maximum(np.abs(sizes), 1e-8)
    # Theta = 0 is always stationary, and must be left if the deviance curves down from it.
    is_stuck = (sizes < -10 * FLAT) & (np.abs(along) < 0.05)
    along = np.where(is_stuck, np.copysign(0.05, along), along)
    gain = -float(slopes @ along + np.minimum(sizes, 0) @ (is_stuck * along**2))
    move = directions @ along
    return Step(move / max(np.abs(move / _scale(point, fixed))[fixed:].max(), 1), gain)
