"""Negative binomial regression around any method: theta by Newton's method on its log. Errors hold theta fixed."""

import math
from dataclasses import replace

import numpy as np

from fedfit.inference.distance import is_measured, measured
from fedfit.problem import Estimate, Federation, Fitter, Problem, Scaled, evaluate
from fedfit.problem.null_model import null_deviance
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.maths.linear import is_definite, solve

MOST_ROUNDS = 60
TOLERANCE = 1e-8
LARGEST_THETA = 1e5


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    b, theta = problem.start, 1.0
    if problem.analysis.method == "newton" and not problem.analysis.HasField("penalty"):
        try:
            b, theta, _ = _ascend(federation, problem, b, theta, jointly=True)
        except TooFar:  # the method's own safeguards will find the way
            b = problem.origin
    trace: list[Floats] = []
    for _ in range(MOST_ROUNDS):
        at_theta = replace(problem.at(theta), start=b)
        estimate = method(sites := Scaled(federation, theta), at_theta)
        b, trace = estimate.coefficients, [*trace, *estimate.trace]
        _, better, error = _ascend(federation, problem, b, theta, jointly=False)
        if abs(better / theta - 1) < 10 * TOLERANCE or not estimate.converged:
            figures = estimate.figures | {"theta": theta, "theta_std_error": error}
            if "null_deviance" not in figures:
                figures["null_deviance"] = null_deviance(sites, at_theta)
            return _checked(federation, problem, replace(estimate, trace=trace, figures=figures), theta)
        theta = better
    raise NoFit(f"Theta did not settle in {MOST_ROUNDS} fits. Give --lambda a number, or use --family poisson.")


def _checked(federation: Federation, problem: Problem, estimate: Estimate, theta: float) -> Estimate:
    def refit(b: Floats) -> Federation:
        return Scaled(federation, _ascend(federation, problem, b, theta, jointly=False)[1])

    return measured(Scaled(federation, theta), problem, estimate, refit) if is_measured(problem, estimate) else estimate


def _ascend(
    federation: Federation, problem: Problem, b: Floats, theta: float, *, jointly: bool
) -> tuple[Floats, float, float]:
    """The coefficients, theta and its standard error. Jointly, the coefficients move too."""
    for _ in range(MOST_ROUNDS):
        wanted = ["scale_terms", *(["gradient", "hessian", "scale_cross"] if jointly else [])]
        at = evaluate(Scaled(federation, theta), b, wanted)
        first, second = at["scale_terms"]
        slope, curvature, moves = theta * first, theta**2 * second + theta * first, np.zeros((2, len(b)))
        if jointly and is_definite(at["hessian"]):
            cross = theta * at["scale_cross"]
            moves = -solve(at["hessian"], np.column_stack([at["gradient"], cross])).T
            slope, curvature = slope + cross @ moves[0], curvature + cross @ moves[1]
        step = float(np.clip(-slope / curvature, -1.5, 1.5)) if curvature > 0 else -math.copysign(1, slope)
        move = moves[0] + step * moves[1]
        b, theta = b + move / max(np.abs(move).max(), 1), theta * math.exp(step)
        if theta > LARGEST_THETA * max(1, problem.deviation**2):
            raise NoFit(
                "No fit exists: the counts vary no more than Poisson ones, so theta is infinite. Use --family poisson."
            )
        if abs(step) < math.sqrt(TOLERANCE) / 3:
            return b, theta, 1 / math.sqrt(second) if second > 0 else math.nan
    raise NoFit(f"Theta did not converge in {MOST_ROUNDS} rounds. Use --family poisson --se robust.")
