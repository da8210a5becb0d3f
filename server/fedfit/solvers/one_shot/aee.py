"""Aggregated estimating equations (Lin and Xi 2011): b = (sum A_j)^-1 sum (A_j b_j - G_j), at each site's own b_j.

That takes each site's gradient to be linear between b_j and the truth. The error of doing so has the same sign at every
site, so by default its expected value is taken off.
"""

import math

from fedfit.inference.variance import sandwich
from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import OWN_FITS, Method
from fedfit.solvers.own_fits import check_sizes, check_step, sum_local_fits
from fedfit_common.columns import Floats
from fedfit_common.maths.family import Capability
from fedfit_common.maths.linear import inverse, solve
from fedfit_common.wire import Quantities

SUMS = ["hessian", "target", "gradient", "tiny_rows"]


def fit(federation: Federation, problem: Problem) -> Estimate:
    family = problem.family
    if problem.analysis.published or (family.quadratic and problem.se == "model"):
        return _with_own_errors(federation, problem)
    # The error is found by a step to either side of each row's predictor, which must be safe.
    is_bent = Capability.CONVEX in family.offers and not family.quadratic
    totals = sum_local_fits(federation, problem, [*SUMS, "bend"] if is_bent else SUMS, ridge=True)
    check_sizes(problem, totals)
    b = _combined(problem, totals)
    return Estimate(b, None, trace=[b], approximate=True)  # the round that measures its distance gives the errors


def _combined(problem: Problem, totals: Quantities) -> Floats:
    check_step(problem, solve(totals["hessian"], totals["gradient"]))  # the part of b that undoes the ridge
    return solve(totals["hessian"], totals["target"] - totals.get("bend", 0))


def _with_own_errors(federation: Federation, problem: Problem) -> Estimate:
    """From sums at the sites' own fits. For least squares, those are exact."""
    family, is_robust = problem.family, problem.se == "robust"
    wanted = [*SUMS, *(["meat"] if is_robust else ["constant", "pearson", "fitted"])]
    wanted += [] if family.canonical else ["information"]
    totals = sum_local_fits(federation, problem, wanted, ridge=not problem.analysis.published)
    b, information = _combined(problem, totals), totals.get("information", totals["hessian"])
    if is_robust:
        return Estimate(b, sandwich(information, totals["meat"]), trace=[b], approximate=True)
    dispersion = _dispersion(problem, totals, b)
    return Estimate(
        b, dispersion * inverse(information), {"dispersion": dispersion}, trace=[b], approximate=not family.quadratic
    )


def _dispersion(problem: Problem, totals: Quantities, b: Floats) -> float:
    if not problem.family.has_dispersion:
        return 1.0
    if problem.family.quadratic:  # the sites' quadratics are exact, and so is the residual sum of squares
        move = b - problem.origin
        squares, df = float(2 * totals["constant"] - move @ totals["hessian"] @ move), float(problem.rows - problem.p)
        if squares < 1e-13 * totals["constant"]:  # all rounding
            squares = 0.0
    else:
        squares, df = float(totals["pearson"]), problem.rows - float(totals["fitted"])
    return squares / df if df > 0 else math.nan


METHOD = Method(OWN_FITS, fit, options=["published"])
