"""Quantile regression without smoothing, by splitting r = y - Xz (Yu, Lin and Wang 2017).

Sites minimise the augmented Lagrangian over r, row by row. The coordinator moves z by a penalised quadratic that starts
as the Gram matrix, or as I where no matrix may leave. Plain ADMM would then move the multipliers, and has a long tail.
Here the first two steps repeat, with BFGS correcting the quadratic, until z has nearly settled; then the multipliers
move and rho grows. That is the method of multipliers, which ends on a linear programme in finitely many such moves.
"""

import math
from typing import NamedTuple

import numpy as np

from fedfit.problem import Federation, Problem, evaluate
from fedfit.solvers.iteration import Iteration
from fedfit_common.columns import Floats
from fedfit_common.errors import TooFar
from fedfit_common.maths.descent import bfgs
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import QuantileSplit, Statistic, encode

MOST_ROUNDS = 2000
TOLERANCE = 1e-8
GROWTH, MOST_GROWTH = 2.0, 1e6
# z has settled when its next step would gain less than this share of what moving the multipliers would.
SETTLED = 0.1


class _Split(NamedTuple):
    """Means at z: the augmented Lagrangian, its gradient, and roughly the root mean square of y - Xz - r."""

    z: Floats
    value: float
    gradient: Floats
    gap: float


def minimise(federation: Federation, problem: Problem, penalty: Penalty, z: Floats) -> Iteration:
    rho = problem.analysis.rho or 4 / problem.unit

    def split(z: Floats, advance: bool = False) -> _Split:
        request = Statistic(quantile_split=QuantileSplit(coefficients=encode(z), rho=rho, advance=advance))
        totals = federation.sum(request, ["lagrangian", "gradient", "change"])
        gap = float(totals["change"]) / math.sqrt(problem.weight * len(federation.sites)) / rho
        return _Split(z, float(totals["lagrangian"]) / problem.weight, totals["gradient"] / problem.weight, gap)

    iteration, identity = Iteration(problem, MOST_ROUNDS, TOLERANCE), np.eye(problem.p)
    iteration.is_exact = True
    S = evaluate(federation, z, ["gram"])["gram"] / problem.weight if federation.matrices else identity
    K, at, damping = problem.curvature * (S + 1e-9 * identity), split(z), 1.0
    while True:
        c = penalty.minimise(damping * K, at.gradient, at.z)
        s, rise = c - at.z, penalty.value(c) - penalty.value(at.z)
        iteration.moved(max(at.gap, np.abs(s).max(), penalty.violation(at.z, at.gradient) * problem.unit / 10))
        if not iteration.goes_on(c):
            return iteration
        gain = -float(at.gradient @ s) - rise
        if damping == 1 and gain < SETTLED * rho * at.gap**2 and at.gap > TOLERANCE * problem.unit / 2:
            rho = min(GROWTH * rho, MOST_GROWTH / problem.unit)
            at = split(at.z, advance=True)
            continue
        try:
            trial = split(c)
        except TooFar:
            damping *= 4
            continue
        if s @ K @ s > 0:
            bfgs(K, s, _damped(K @ s, s, trial.gradient - at.gradient))
        if trial.value + rise <= at.value - 1e-4 * gain + 1e-14 * abs(at.value):
            at, damping = trial, 1.0
        else:
            damping *= 2


def _damped(Ks: Floats, s: Floats, q: Floats) -> Floats:
    """Powell's damping of the change in the gradient, since between its kinks the check loss has no curvature."""
    expected = s @ Ks
    return q if s @ q >= 0.2 * expected else Ks + (q - Ks) * 0.8 * expected / (expected - s @ q)
