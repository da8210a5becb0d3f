"""The one penalised quadratic solver: an active-set method, exact to rounding, whose work is all in LAPACK."""

import math

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.linear import solve

FEWEST_ENTRANTS = 10
# Keeps a singular working set solvable. Steps are taken from the true gradient, so it biases nothing.
JITTER = 1e-11


class TooDense(Exception):
    """The support grew past what the caller has a use for."""


def minimise_quadratic(
    M: Floats, c: Floats, slopes: Floats, ridge: Floats | float, start: Floats, largest_support: float = math.inf
) -> Floats:
    """Minimises b'Mb / 2 - c'b + sum(slopes |b|) + sum(ridge b^2) / 2, for M positive semi-definite.

    With the signs of the working set fixed, the problem is a linear system. Each pass lets in the coordinates that
    most violate optimality, solves that system, and goes as far towards its solution as lowers the objective.
    """
    b, ridge = start.copy(), np.broadcast_to(ridge, c.shape)
    jitter = JITTER * max(float(M.diagonal().max()), 1e-300)
    tolerance = 1e-12 * max(float(np.abs(c).max()), 1e-300)
    for _ in range(100 + 10 * len(b)):
        if len(support := np.flatnonzero(b)) > largest_support:
            raise TooDense
        gradient = (b[support] @ M[support] if 4 * len(support) < len(b) else M @ b) + ridge * b - c
        signs = np.where(b != 0, np.sign(b), -np.sign(gradient))
        residual = gradient + slopes * signs
        excess = np.where(b == 0, np.abs(gradient) - slopes, 0)
        violators = np.flatnonzero(excess > tolerance)
        if not len(violators) and np.abs(residual[support]).max(initial=0) <= 100 * tolerance:
            return b
        most = max(FEWEST_ENTRANTS, len(support)) + np.count_nonzero(slopes[violators] == 0)
        entrants = violators[np.argsort(-excess[violators])[:most]]
        working, system, step = _newton_step(M, ridge + jitter, residual, signs * (slopes > 0), support, entrants)
        moved = _advance(b[working], step, system, gradient[working], slopes[working])
        if np.abs(moved - b[working]).max() <= 1e-14 * np.abs(b).max() and np.array_equal(moved == 0, b[working] == 0):
            return b  # rounding is all that is left
        b[working] = moved
    raise NoFit("The penalised problem has no minimum that could be found. Use a larger --lambda.")


def _newton_step(
    M: Floats, diagonal: Floats, residual: Floats, signs: Floats, support: NDArray[np.intp], entrants: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Floats, Floats]:
    """An entrant that the solution would push the wrong way is left out, and the system solved again."""
    while True:
        working = np.concatenate([support, entrants])
        system = M.take(working, 0).take(working, 1)
        system.flat[:: len(working) + 1] += diagonal[working]
        step = -solve(system, residual[working])
        wrong = step[len(support) :] * signs[entrants] < 0
        if not wrong.any():
            return working, system, step
        entrants = entrants[~wrong]


def _advance(b: Floats, step: Floats, system: Floats, gradient: Floats, slopes: Floats) -> Floats:
    """The whole step if no sign changes. Otherwise the better of zeroing all that cross, and stopping at the first."""
    crossing = (b * (b + step) < 0) & (slopes > 0)
    if not crossing.any():
        return b + step
    reach = np.where(crossing, -b / np.where(crossing, step, 1), np.inf)
    stopped = np.where(reach == reach.min(), 0, b + reach.min() * step)

    def change(point: Floats) -> float:
        move = point - b
        return float(gradient @ move + move @ system @ move / 2 + slopes @ (np.abs(point) - np.abs(b)))

    return min(stopped, np.where(crossing, 0, b + step), key=change)
