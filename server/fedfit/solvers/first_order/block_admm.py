"""Block splitting (Parikh and Boyd 2014) with one block for each site, so that row-length vectors stay there.

A site's block holds a copy t_j of b, with dual q_j. The coordinator's copy is c = prox(b - v), with dual v. Then b is
halfway between c + v and the mean of t_j + q_j, in which sites count by their rows.
"""

import numpy as np

from fedfit.problem import Federation, Problem
from fedfit.solvers.iteration import Iteration, penalised, unpenalised
from fedfit.solvers.method import PLAIN_LOSS, Method
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.family import Capability
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import Analysis, BlockSplit, Statistic, encode

MOST_ROUNDS = 2000


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    iteration, rho = Iteration(problem, MOST_ROUNDS), problem.analysis.rho or problem.curvature / 2
    b = c = problem.origin if start is None else start
    M, v = rho * np.eye(problem.p), np.zeros(problem.p)
    while True:
        request = BlockSplit(coefficients=encode(b), rho=rho)
        totals = federation.sum(Statistic(block_split=request), ["pull", "gap"])
        c = penalty.minimise(M, rho * (c - b + v), c)
        previous, b = b, (c + v + totals["pull"] / problem.weight) / 2
        v = v + c - b
        distance = max(float(totals["gap"]) / problem.weight, np.abs(c - b).max(), np.abs(b - previous).max())
        iteration.moved(distance * max(rho / problem.curvature, 1))  # a large rho makes every step short
        if not iteration.goes_on(c):
            return iteration


def check(analysis: Analysis) -> None:
    if analysis.penalty.kind in ("scad", "mcp"):
        raise BadInput(f"--method {analysis.method} needs a convex penalty. Use --penalty lasso, or --method newton.")


METHOD = Method(
    PLAIN_LOSS | Capability.CONVEX, unpenalised(minimise), penalised(minimise), ["rounds", "rho"], check=check
)
