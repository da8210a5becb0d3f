"""The simple average: b = sum w_j b_j and Var = sum w_j^2 Var_j, with w_j the site's share of the rows."""

from fedfit.methods.federation import Federation
from fedfit.methods.local_fits import check_smooth, size_warnings, sum_local_fits
from fedfit.methods.problem import Estimate, Method, Problem


def fit(federation: Federation, problem: Problem) -> Estimate:
    totals = sum_local_fits(federation, problem, ["weighted_estimate", "weighted_variance", "sizes"], ridge=False)
    b, covariance = totals["weighted_estimate"] / problem.rows, totals["weighted_variance"] / problem.rows**2
    return Estimate(b, covariance, notes=size_warnings(problem, totals), trace=[b], approximate=True)


METHOD = Method(fit, ["published"], equations=True, check=check_smooth, errors=["model", "robust"])
