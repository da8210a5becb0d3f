"""Aggregated estimating equations (Lin and Xi 2011): b = (sum A_j)^-1 sum (A_j b_j - G_j), at each site's own b_j."""

from fedfit.methods.federation import Federation
from fedfit.methods.inference import sandwich
from fedfit.methods.local_fits import size_warnings, sum_local_fits
from fedfit.methods.problem import GLM_FAMILIES, Estimate, Method, Problem
from fedfit_common.maths.linear import inverse, solve
from fedfit_common.wire.v1.rounds_pb2 import Needs


def fit(federation: Federation, problem: Problem) -> Estimate:
    loss, robust = problem.loss, problem.se == "robust"
    wanted = ["hessian", "target", "sizes", *(["meat"] if robust else ["constant", "pearson", "fitted"])]
    wanted += [] if loss.canonical else ["information"]
    totals = sum_local_fits(federation, problem, wanted, ridge=not problem.analysis.published)
    b = solve(totals["hessian"], totals["target"])

    information = totals.get("information", totals["hessian"])
    if robust:
        covariance = sandwich(information, totals["meat"])
    elif loss.quadratic:  # the sites' quadratics are exact, and so is the residual sum of squares
        covariance = inverse(information) * (2 * totals["constant"] - b @ totals["target"]) / (problem.rows - problem.p)
    else:
        dispersion = totals["pearson"] / (problem.rows - totals["fitted"]) if loss.has_dispersion else 1.0
        covariance = inverse(information) * dispersion
    exact = loss.quadratic and not robust
    return Estimate(
        b, covariance, notes=[] if exact else size_warnings(problem, totals), trace=[b], approximate=not exact
    )


METHOD = Method(
    fit, Needs(matrices=True), ["published"], equations=True, families=GLM_FAMILIES, errors=["model", "robust"]
)
