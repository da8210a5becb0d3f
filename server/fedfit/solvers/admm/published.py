"""ADMM as its papers give it: one fixed rho, and no acceleration."""

import numpy as np

from fedfit.problem import Federation, Problem
from fedfit.solvers.admm.consensus import MOST_ROUNDS, Sites
from fedfit.solvers.iteration import Iteration
from fedfit_common.columns import Floats
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import Consensus, QuantileSplit, Statistic, encode

CHECK_LOSS_TOLERANCE = 1e-5


def minimise(federation: Federation, problem: Problem, penalty: Penalty, z: Floats) -> Iteration:
    """Boyd et al. (2011): M_j = rho N I and alpha = 1."""
    k, N = len(federation.sites), problem.weight
    rho = (problem.analysis.rho or 1 / k) * N
    M, iteration = k * rho * np.eye(problem.p), Iteration(problem, MOST_ROUNDS)
    sites = Sites(federation, problem, Consensus(relaxation=1, rho=rho), M)
    while True:
        pull, _ = sites.step(z, np.ones(1) if iteration.trace else None)
        previous, z = z, penalty.linearised(z).minimise(M / N, (M @ z - pull) / N, z)
        iteration.moved(max(sites.disagreement, np.abs(z - previous).max()))
        if not iteration.goes_on(z):
            return iteration


def minimise_check_loss(federation: Federation, problem: Problem, penalty: Penalty, z: Floats) -> Iteration:
    """Yu, Lin and Wang (2017). Site j has a copy b_j of z, with dual e_j, and z is the penalised mean of b_j + e_j."""
    rho = problem.analysis.rho or 4 / problem.unit
    iteration, M = Iteration(problem, MOST_ROUNDS, CHECK_LOSS_TOLERANCE), rho * np.eye(problem.p)
    iteration.is_exact = True
    while True:
        request = Statistic(quantile_split=QuantileSplit(coefficients=encode(z), rho=rho, published=True))
        totals = federation.sum(request, ["pull", "gap"])
        previous, z = z, penalty.linearised(z).minimise(M, rho * (z - totals["pull"] / problem.weight), z)
        iteration.moved(max(float(totals["gap"]) / problem.weight, np.abs(z - previous).max()))
        if not iteration.goes_on(z):
            return iteration
