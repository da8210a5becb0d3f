"""The simple average: b = sum w_j b_j and Var = sum w_j^2 Var_j, with w_j the site's share of the rows."""

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import OWN_FITS, Method
from fedfit.solvers.own_fits import check_sizes, sum_local_fits


def fit(federation: Federation, problem: Problem) -> Estimate:
    totals = sum_local_fits(federation, problem, ["weighted_estimate", "weighted_variance", "tiny_rows"], ridge=False)
    b, covariance = totals["weighted_estimate"] / problem.rows, totals["weighted_variance"] / problem.rows**2
    check_sizes(problem, totals)
    return Estimate(b, covariance, trace=[b], approximate=True)


METHOD = Method(OWN_FITS, fit, options=["published"])
