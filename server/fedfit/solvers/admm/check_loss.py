"""Quantile regression without smoothing, by splitting r = y - Xz (Yu, Lin and Wang 2017).

Sites minimise the augmented Lagrangian over r, row by row. The coordinator moves z by a penalised quadratic that starts
as the Gram matrix, or as I where no matrix may leave. Plain ADMM would then move the multipliers, and has a long tail.
Here the first two steps repeat, with BFGS correcting the quadratic, until z has nearly settled; then the multipliers
move and rho grows. That is the method of multipliers, which ends on a linear programme in finitely many such moves.
"""

import math
from typing import NamedTuple

import numpy as np

from fedfit.problem import Problem, evaluate
from fedfit.problem.federation import Federation, TooFar
from fedfit.solvers.iteration import Iteration
from fedfit_common.columns import Floats
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.optimisers_pb2 import QuantileSplit
from fedfit_common.wire.v1.statistics_pb2 import Statistic

MOST_ROUNDS = 2000
TOLERANCE, PUBLISHED_TOLERANCE = 1e-8, 1e-5
GROWTH, MOST_GROWTH = 2.0, 1e6
# z has settled when its next step would gain less than this share of what moving the multipliers would.
SETTLED = 0.1


class _Split(NamedTuple):
    """Means at z: the augmented Lagrangian, its gradient, and roughly the root mean square of y - Xz - r."""

    z: Floats
    value: float
    gradient: Floats
    gap: float


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    z, rho = problem.start if start is None else start, problem.analysis.rho or 4 / problem.unit
    return (_as_published if problem.analysis.published else _accelerated)(federation, problem, penalty, z, rho)


def _accelerated(federation: Federation, problem: Problem, penalty: Penalty, z: Floats, rho: float) -> Iteration:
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
        K = _bfgs(K, s, trial.gradient - at.gradient)
        if trial.value + rise <= at.value - 1e-4 * gain + 1e-14 * abs(at.value):
            at, damping = trial, 1.0
        else:
            damping *= 2


def _bfgs(K: Floats, s: Floats, q: Floats) -> Floats:
    """With Powell's damping, since between its kinks the check loss has no curvature."""
    Ks = K @ s
    if not (expected := s @ Ks) > 0:
        return K
    if s @ q < 0.2 * expected:
        q = Ks + (q - Ks) * 0.8 * expected / (expected - s @ q)
    return np.asarray(K - np.outer(Ks, Ks / expected) + np.outer(q, q / (s @ q)))


def _as_published(federation: Federation, problem: Problem, penalty: Penalty, z: Floats, rho: float) -> Iteration:
    """Each site has its own copy b_j of z, with dual e_j, and z is the penalised mean of b_j + e_j."""
    iteration, M = Iteration(problem, MOST_ROUNDS, PUBLISHED_TOLERANCE), rho * np.eye(problem.p)
    iteration.is_exact = True
    while True:
        request = Statistic(quantile_split=QuantileSplit(coefficients=encode(z), rho=rho, published=True))
        totals = federation.sum(request, ["pull", "gap"])
        previous, z = z, penalty.linearised(z).minimise(M, rho * (z - totals["pull"] / problem.weight), z)
        iteration.moved(max(float(totals["gap"]) / problem.weight, np.abs(z - previous).max()))
        if not iteration.goes_on(z):
            return iteration
