"""The average of the sites' own de-biased lassos (Lee et al. 2017): sum w_j (b_j - Theta_j G_j / n_j), in one round."""

import numpy as np

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import PLAIN_LOSS, Method
from fedfit.solvers.own_fits import ballot
from fedfit_common.errors import BadInput
from fedfit_common.wire import Analysis, OwnDebiased, Statistic

NOTE = "There are no errors: the sites' own biases do not average away, so intervals would not hold. Use --debias."


def fit(federation: Federation, problem: Problem) -> Estimate:
    request = OwnDebiased(lasso=ballot(problem).ballot, refit=not problem.analysis.published)
    totals = federation.sum(Statistic(own_debiased=request), ["weighted_estimate", "weighted_variances"])
    b = totals["weighted_estimate"] / problem.rows
    if not problem.analysis.published:
        return Estimate(b, None, notes=[NOTE], trace=[b], approximate=True)
    errors = np.sqrt(totals["weighted_variances"]) / problem.rows / problem.scales
    return Estimate(b, None, trace=[b], approximate=True, se="robust", errors=errors)


def check(analysis: Analysis) -> None:
    if (analysis.penalty.kind, analysis.penalty.choice) != ("lasso", "plug-in"):
        raise BadInput("With debiased-average each site fits its own plug-in lasso. Drop --penalty and --lambda.")


METHOD = Method(PLAIN_LOSS, penalised=fit, options=["published"], check=check)
