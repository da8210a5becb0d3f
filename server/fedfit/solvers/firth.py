"""Firth's logistic regression minimises L - log det H / 2.

A step takes two rounds, since the penalty's gradient needs the inverse of the pooled H.
"""

import math
from functools import partial

import numpy as np

from fedfit.inference.variance import fit_figures
from fedfit.problem import Estimate, Federation, Problem, evaluate
from fedfit.solvers.method import Method
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.descent import bfgs, line_search
from fedfit_common.maths.families import family_for, require
from fedfit_common.maths.family import Capability
from fedfit_common.maths.linear import inverse, pivots, solve
from fedfit_common.studies.budgets import FIRTH_STEPS
from fedfit_common.wire import Analysis, Leverages, Quantities, Statistic, encode

TOLERANCE = 1e-7
# The Hessian lacks a term that would need third moments. Moves shorter than this teach it by the secant rule.
NEAR = 0.5


def check(analysis: Analysis) -> None:
    require(family_for(analysis.model), Capability.FIRTH, "--firth")


def fit(federation: Federation, problem: Problem) -> Estimate:
    b, step, least = problem.origin, 0 * problem.origin, math.inf
    points: list[Floats] = []
    gradients: list[Floats] = []
    for _ in range(FIRTH_STEPS):
        b, at = line_search(partial(_totals, federation), b, step, partial(_is_no_worse, least))
        least, V = _objective(at), inverse(at["hessian"])
        request = Statistic(leverages=Leverages(coefficients=encode(b), inverse=encode(V)))
        penalty = federation.sum(request, ["gradient", "hessian"])
        points.append(b)
        gradients.append(at["gradient"] + penalty["gradient"])
        K = at["hessian"] + penalty["hessian"]
        for s, q in zip(np.diff(points[-4:], axis=0), np.diff(gradients[-4:], axis=0), strict=True):
            if np.abs(s).max() < NEAR and s @ q > 0:
                bfgs(K, s, q)
        step = -solve(K, gradients[-1])
        if np.abs(step).max() < TOLERANCE:
            figures = fit_figures(problem, at, 2 * float(at["loss"]), math.nan)
            return Estimate(b + step, V, figures, trace=[*points[1:], b + step])
    raise NoFit(f"Firth's regression did not converge in {FIRTH_STEPS} steps. Try fewer terms.")


def _totals(federation: Federation, b: Floats) -> Quantities:
    return evaluate(federation, b, ["loss", "gradient", "hessian", "likelihood"])


def _objective(at: Quantities) -> float:
    with np.errstate(divide="ignore"):
        return float(at["loss"] - np.log(pivots(at["hessian"])).sum() / 2)


def _is_no_worse(least: float, at: Quantities) -> bool:
    return _objective(at) <= least + 1e-11 * (1 + abs(least))


METHOD = Method(Capability.FIRTH, fit, check=check)
