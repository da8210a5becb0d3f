"""The Wald confidence distribution (Zhou and Song 2017): b = (sum J_j)^-1 sum J_j b_j, with J_j = A_j' V_j^-1 A_j."""

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import OWN_FITS, Method
from fedfit.solvers.own_fits import check_sizes, sum_local_fits
from fedfit_common.maths.linear import inverse


def fit(federation: Federation, problem: Problem) -> Estimate:
    totals = sum_local_fits(federation, problem, ["precision", "precise_estimate", "tiny_rows"], ridge=False)
    covariance = inverse(totals["precision"])
    b = covariance @ totals["precise_estimate"]
    check_sizes(problem, totals)
    return Estimate(b, covariance, trace=[b], approximate=True, se="robust")


METHOD = Method(OWN_FITS, fit, options=["published"], errors=["robust"])
