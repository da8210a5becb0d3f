"""CoCoA+ (Jaggi et al. 2014; Ma et al. 2015): sites raise their rows' duals a, and b = soft(v, lambda) / mu.

Here v = sum a_i x_i / N and mu is the ridge. The method needs a ridge on every coefficient, and crawls if it is weak.
So a free or weakly held coefficient is also tied to a centre that follows it. At the optimum that tie pulls nothing.
"""

import numpy as np

from fedfit.problem import Federation, Problem
from fedfit.solvers.first_order import block_admm
from fedfit.solvers.iteration import Iteration, penalised
from fedfit.solvers.method import PLAIN_LOSS, Method
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.family import Capability
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import Analysis, DualAscent, Statistic, encode

MOST_ROUNDS = 2000


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    iteration = Iteration(problem, MOST_ROUNDS)
    mu = np.maximum(penalty.ridge, problem.curvature / 2)
    tie = np.diag(mu - penalty.ridge)
    b = centre = problem.origin if start is None else start
    while True:
        request = DualAscent(coefficients=encode(b), ridge=encode(mu), tolerance=1e-10 * problem.unit)
        totals = federation.sum(Statistic(dual_ascent=request), ["duals", "gap"])
        v = totals["duals"] / problem.weight
        previous, centre = centre, penalty.minimise(tie, -v, centre)
        asked, b = b, penalty.minimise(tie, -v, centre)
        iteration.moved(
            max(float(totals["gap"]) / problem.weight, np.abs(centre - previous).max(), np.abs(b - asked).max())
        )
        if not iteration.goes_on(b):
            return iteration


def check(analysis: Analysis) -> None:
    if analysis.penalty.alpha == 1 or 0 in analysis.penalty.lambdas:
        raise BadInput("--method cocoa needs a ridge. Use --penalty ridge or elastic-net, with --lambda above 0.")
    block_admm.check(analysis)


METHOD = Method(PLAIN_LOSS | Capability.CONVEX, penalised=penalised(minimise), options=["rounds"], check=check)
