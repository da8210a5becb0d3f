"""Aggregated estimating equations (Lin and Xi 2011): b = (sum A_j)^-1 sum (A_j b_j - G_j), at each site's own b_j.

That takes each site's gradient to be linear between b_j and the truth. The error of doing so has the same sign at every
site, so by default its expected value is taken off.
"""

import math

from fedfit.inference.variance import sandwich
from fedfit.problem import Estimate, Method, Problem
from fedfit.problem.federation import Federation
from fedfit.solvers.own_fits import check_sizes, check_smooth, check_step, sum_local_fits
from fedfit_common.columns import Floats
from fedfit_common.maths.linear import inverse, solve
from fedfit_common.wire.arrays import Quantities

# The models whose predictor may take any value, so that a step to either side of it is safe.
BENT = {*(("binomial", link) for link in ("logit", "probit", "cloglog")), ("poisson", "log"), ("gamma", "log")}


def fit(federation: Federation, problem: Problem) -> Estimate:
    loss, robust = problem.loss, problem.se == "robust"
    exact, wanted = loss.quadratic and not robust, ["hessian", "target", "gradient", "tiny_rows"]
    if exact or problem.analysis.published:
        wanted += (["meat"] if robust else ["constant", "pearson", "fitted"]) + ["information"] * (not loss.canonical)
    wanted += ["bend"] if (loss.family, loss.link) in BENT and not problem.analysis.published else []
    totals = sum_local_fits(federation, problem, wanted, ridge=not problem.analysis.published)
    if not exact:
        check_sizes(problem, totals)
    b = solve(totals["hessian"], totals["target"] - totals.get("bend", 0))
    check_step(problem, solve(totals["hessian"], totals["gradient"]))  # the part of b that undoes the ridge

    if not (exact or problem.analysis.published):  # the round that measures its distance gives the errors
        return Estimate(b, None, trace=[b], approximate=True)
    information = totals.get("information", totals["hessian"])
    figures = {} if robust else {"dispersion": _dispersion(problem, totals, b)}
    covariance = sandwich(information, totals["meat"]) if robust else figures["dispersion"] * inverse(information)
    return Estimate(b, covariance, figures, trace=[b], approximate=not exact)


def _dispersion(problem: Problem, totals: Quantities, b: Floats) -> float:
    if not problem.loss.has_dispersion:
        return 1.0
    if problem.loss.quadratic:  # the sites' quadratics are exact, and so is the residual sum of squares
        move = b - problem.origin
        squares, df = float(2 * totals["constant"] - move @ totals["hessian"] @ move), float(problem.rows - problem.p)
        if squares < 1e-13 * totals["constant"]:  # all rounding
            squares = 0.0
    else:
        squares, df = float(totals["pearson"]), problem.rows - float(totals["fitted"])
    return squares / df if df > 0 else math.nan


METHOD = Method(fit, ["published"], equations=True, check=check_smooth, errors=["model", "robust"])
