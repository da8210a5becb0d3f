"""Consensus ADMM (Boyd et al. 2011).

Site j minimises L_j(b) + (b - a)' M_j (b - a) / 2 at a = 2z - v_j, and adds alpha (b - z) to v_j. Then z minimises
sum (z - v_j)' M_j (z - v_j) / 2 + N penalty(z).

M_j is the site's own Hessian, or a multiple of I where no matrix may leave, and the v_j are Anderson-mixed.
"""

import math

import numpy as np

from fedfit.problem import Federation, Problem
from fedfit.solvers.admm.anderson import Anderson
from fedfit.solvers.iteration import Iteration
from fedfit.solvers.own_fits import sum_local_fits
from fedfit_common.columns import Floats
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import Consensus, Statistic, encode

MOST_ROUNDS = 2000
# Preconditioned, it needs about 10 where a fit exists.
MOST_PRECONDITIONED_ROUNDS = 200
MEMORY = 20


class Sites:
    """Their half of each round. M is the sum of their metrics."""

    def __init__(self, federation: Federation, problem: Problem, request: Consensus, M: Floats) -> None:
        self._federation, self.request, self.M = federation, request, M
        request.tolerance, request.product_unit = 1e-11 * problem.unit, float(np.trace(M)) * problem.unit**2
        self._rounding = 1e-28 * request.product_unit
        # The root mean square of b_j - z in the last round.
        self.disagreement = math.inf

    def step(self, z: Floats, mixture: Floats | None, keep: int = 0) -> tuple[Floats, Floats]:
        """From a mixture of their stored v_j. Gives sum M_j v_j, and the residual's products with those kept."""
        request = self.request
        request.consensus.CopyFrom(encode(z))
        request.keep = keep
        if mixture is not None:
            request.mixture.CopyFrom(encode(mixture))
        totals = self._federation.sum(Statistic(consensus=request), ["pull", "products"])
        products = totals["products"] * request.product_unit
        # The next are reported in a smaller unit, or they would fall below the masks' resolution.
        request.product_unit = min(max(products[-1], 1e-6 * request.product_unit, self._rounding), request.product_unit)
        self.disagreement = math.sqrt(abs(products[-1]) * len(z) / np.trace(self.M)) / request.relaxation
        return totals["pull"], products


def minimise(federation: Federation, problem: Problem, penalty: Penalty, z: Floats) -> Iteration:
    sites, z = _start(federation, problem, penalty, z)
    M, N, is_preconditioned = sites.M, problem.weight, sites.request.preconditioned
    iteration = Iteration(problem, MOST_PRECONDITIONED_ROUNDS if is_preconditioned and not penalty else MOST_ROUNDS)
    anderson, mixture, convex = Anderson(MEMORY), None, penalty.linearised(z)
    pulls: list[Floats] = []
    going = iteration.goes_on(z) if is_preconditioned else True  # its start took a round
    while going:
        pull, products = sites.step(z, mixture, anderson.kept)
        pulls = [*pulls[len(pulls) - anderson.kept :], pull]
        mixture = anderson.mixture(products)
        previous, z = z, convex.minimise(M / N, (M @ z - mixture @ np.array(pulls)) / N, z)
        if not convex.same_weights(reweighted := penalty.linearised(z), 1e-3):  # the map has changed under the history
            anderson.forget()
        convex = reweighted
        iteration.moved(max(sites.disagreement, np.abs(z - previous).max()))
        going = iteration.goes_on(z)
    return iteration


def _start(federation: Federation, problem: Problem, penalty: Penalty, z: Floats) -> tuple[Sites, Floats]:
    N, identity = problem.weight, np.eye(problem.p)
    if problem.analysis.rho or not federation.matrices:
        rho = problem.analysis.rho or problem.curvature / 2
        return Sites(federation, problem, Consensus(relaxation=1.6, rho_per_weight=rho), rho * N * identity), z
    totals = sum_local_fits(federation, problem, ["hessian", "target"], ridge=True)
    H = totals["hessian"]
    damping = 0.001 * float(np.trace(H)) / problem.p
    request, M = Consensus(relaxation=1.8, rho_per_weight=damping / N, preconditioned=True), H + damping * identity
    # The first z is AEE's. Under a penalty H may be singular, so it is damped.
    return Sites(federation, problem, request, M), penalty.minimise(
        (M if penalty else H) / N, (H @ z - totals["target"]) / N, z
    )
