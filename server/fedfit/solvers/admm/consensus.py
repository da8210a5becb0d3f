"""Consensus ADMM (Boyd et al. 2011).

Site j minimises L_j(b) + (b - a)' M_j (b - a) / 2 at a = 2z - v_j, and adds alpha (b - z) to v_j. Then z minimises
sum (z - v_j)' M_j (z - v_j) / 2 + N penalty(z).

As published, M_j = rho N I and alpha = 1. By default M_j is the site's own Hessian, or a
multiple of I where no matrix may leave, and the v_j are Anderson-mixed.
"""

import math

import numpy as np

from fedfit.problem import Method, Problem
from fedfit.problem.federation import Federation
from fedfit.solvers.admm import check_loss
from fedfit.solvers.admm.anderson import Anderson
from fedfit.solvers.iteration import Iteration, penalised, unpenalised
from fedfit.solvers.own_fits import sum_local_fits
from fedfit_common.columns import Floats
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.statistics_pb2 import Consensus, Statistic

MOST_ROUNDS = 2000
# Preconditioned, it needs about 10 where a fit exists.
MOST_PRECONDITIONED_ROUNDS = 200
MEMORY = 20


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    if problem.loss.family == "quantile":
        return check_loss.minimise(federation, problem, penalty, start)
    request, M, z = _start(federation, problem, penalty, start)
    iteration = Iteration(
        problem, MOST_PRECONDITIONED_ROUNDS if request.preconditioned and not penalty else MOST_ROUNDS
    )
    anderson = Anderson(0 if problem.analysis.published else MEMORY)
    pulls: list[Floats] = []
    convex = penalty.linearised(z)
    request.tolerance, request.product_unit = 1e-11 * problem.unit, np.trace(M) * problem.unit**2
    rounding = 1e-28 * request.product_unit
    going = iteration.goes_on(z) if request.preconditioned else True
    while going:
        request.consensus.CopyFrom(encode(z))
        request.keep = kept = anderson.kept
        totals = federation.sum(Statistic(consensus=request), ["pull", "products"])
        products = totals["products"] * request.product_unit
        pulls = [*pulls[len(pulls) - kept :], totals["pull"]]
        mixture = anderson.mixture(products)
        previous, z = z, convex.minimise(M / problem.weight, (M @ z - mixture @ np.array(pulls)) / problem.weight, z)
        if not convex.same_weights(reweighted := penalty.linearised(z), 1e-3):  # the map has changed under the history
            anderson.forget()
        convex = reweighted

        request.mixture.CopyFrom(encode(mixture))
        request.product_unit = min(max(products[-1], 1e-6 * request.product_unit, rounding), request.product_unit)
        disagreement = math.sqrt(abs(products[-1]) * len(z) / np.trace(M)) / request.relaxation
        iteration.moved(max(disagreement, np.abs(z - previous).max()))
        going = iteration.goes_on(z)
    return iteration


def _start(
    federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None
) -> tuple[Consensus, Floats, Floats]:
    """The sites' metric, its total, and the first z."""
    rho, sites, identity = problem.analysis.rho, len(federation.sites), np.eye(problem.p)
    z = problem.origin if start is None else start
    if problem.analysis.published:
        rho = (rho or 1 / sites) * problem.weight
        return Consensus(relaxation=1, rho=rho), sites * rho * identity, z
    if rho or not federation.matrices:
        rho = rho or problem.curvature / 2
        return Consensus(relaxation=1.6, rho_per_weight=rho), rho * problem.weight * identity, z
    totals = sum_local_fits(federation, problem, ["hessian", "target"], ridge=True)
    H = totals["hessian"]
    damping = 0.001 * np.trace(H) / problem.p
    request = Consensus(relaxation=1.8, rho_per_weight=damping / problem.weight, preconditioned=True)
    M = H + damping * identity
    # The first z is AEE's. Under a penalty H may be singular, so it is damped.
    z = penalty.minimise((M if penalty else H) / problem.weight, (H @ z - totals["target"]) / problem.weight, z)
    return request, M, z


METHOD = Method(
    unpenalised(minimise),
    ["published", "rounds", "rho"],
    penalised=penalised(minimise),
)
