"""Majority voting (Chen and Xie 2014): keep the columns that most sites select alone, and refit on them.

Votes are equal, since a total of distinct weights would show who voted for what.
"""

import math
from dataclasses import replace

import numpy as np

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import PLAIN_LOSS, Method
from fedfit.solvers.newton import plain
from fedfit.solvers.own_fits import ballot
from fedfit_common.columns import Flags
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.wire import Analysis


def fit(federation: Federation, problem: Problem) -> Estimate:
    given = problem.lambdas
    request = ballot(problem, given[0] if given else None, math.sqrt(2))
    votes = np.round(federation.sum(request, ["votes"])["votes"])
    selected = (2 * votes > len(federation.sites)) | ~problem.penalised
    if not selected.any():
        raise NoFit("No column won a majority of the sites. Give a smaller --lambda, or use --method newton.")
    refit, spread = _refit(federation, problem, selected), np.eye(problem.p)[selected]
    return replace(
        refit,
        coefficients=refit.coefficients @ spread,
        covariance=None,
        trace=[each @ spread for each in refit.trace],
        figures=refit.figures | {"n_nonzero": float(np.count_nonzero(selected & problem.penalised))},
        notes=[
            "These are unpenalised estimates for the columns that over half of the sites selected. Errors that "
            "ignored that selection would be too small, so there are none. --debias gives valid ones.",
            *refit.notes,
        ],
    )


def _refit(federation: Federation, problem: Problem, selected: Flags) -> Estimate:
    basis, origin = replace(problem.basis, kept=problem.basis.kept[selected]), problem.origin[selected]
    federation.rebase(basis, False)
    try:
        return plain.fit(federation, replace(problem, basis=basis, origin=origin, start=origin))
    finally:
        federation.rebase(problem.basis, False)


def check(analysis: Analysis) -> None:
    if not analysis.penalty.alpha:
        raise BadInput("--method vote needs a penalty that selects, and ridge does not. Use --penalty lasso.")
    if analysis.penalty.choice == "path" or len(analysis.penalty.lambdas) > 1:
        raise BadInput("--method vote has no path. Give --lambda one number, or leave it out.")


METHOD = Method(PLAIN_LOSS, penalised=fit, check=check)
