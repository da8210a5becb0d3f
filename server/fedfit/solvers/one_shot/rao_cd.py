"""The Rao confidence distribution (Zhou and Song 2017): from Wald-CD, solve sum A_j' V_j^-1 G_j(b) = 0.

As published, A_j follows b. By default it stays at the site's own fit, which covers far better with small sites.
"""

from dataclasses import replace

import numpy as np

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.iteration import Iteration
from fedfit.solvers.method import OWN_FITS, Method
from fedfit.solvers.one_shot import wald_cd
from fedfit_common.maths.linear import inverse
from fedfit_common.wire import RaoScore, Statistic, encode

MOST_ROUNDS = 50


def fit(federation: Federation, problem: Problem) -> Estimate:
    start, refresh = wald_cd.fit(federation, problem), problem.analysis.published
    b, covariance = start.coefficients, start.covariance
    assert covariance is not None
    wanted = ["score", "precision"] if refresh else ["score"]
    iteration = Iteration(problem, MOST_ROUNDS)
    while iteration.goes_on(b):
        totals = federation.sum(Statistic(rao_score=RaoScore(coefficients=encode(b), refresh=refresh)), wanted)
        step = -(inverse(totals["precision"]) if refresh else covariance) @ totals["score"]
        b = b + step
        iteration.moved(np.abs(step).max())
    return replace(start, coefficients=b, trace=iteration.trace, converged=iteration.converged)


METHOD = Method(OWN_FITS, fit, options=["published", "rounds"], errors=["robust"])
