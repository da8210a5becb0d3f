"""Quantile regression around any method: the start, and the bandwidth of the smoothed check loss.

The bandwidth is sigma ((p + log N) / N)^0.4 / 4. Sigma is first the least-squares residual deviation. Heavy tails
inflate that, so if the residuals' density at the quantile shows it to be far too large, the fit is repeated.
"""

import math
from dataclasses import replace

from fedfit.methods.federation import Federation, Scaled
from fedfit.methods.problem import Estimate, Fitter, Problem, evaluate
from fedfit.methods.tuning import penalty_at
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.quantile import WIDER, Quantile

MOST_REFITS = 8
# The kernel must span about this many rows, or its Hessian would show single ones.
FEWEST_KERNEL_ROWS = 12


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    loss, sigma, n = problem.loss, problem.residual_deviation, problem.rows
    assert isinstance(loss, Quantile)
    if not sigma > 0:
        raise NoFit("No fit exists: the outcome does not vary.")
    start, origin = problem.start.copy(), problem.origin.copy()
    if problem.model.terms.intercept:
        start[0] += sigma * loss.normal_quantile
        origin[0] += problem.deviation * loss.normal_quantile
    share = min((problem.p + math.log(n)) / n, 1) ** 0.4 / 4
    h = sigma * max(share, FEWEST_KERNEL_ROWS / n)
    trace: list[Floats] = []
    for _ in range(MOST_REFITS):
        model = replace(problem.model, loss=loss.at(h))
        problem = replace(
            problem, model=model, start=start, origin=origin, unit=sigma, curvature=loss.normal_density / sigma
        )
        estimate = method(Scaled(federation, h), problem)
        start, trace = estimate.coefficients, [*trace, *estimate.trace]
        at = evaluate(Scaled(federation, WIDER / 2 * h), start, ["likelihood", "total_curvature"])
        objective = float(at["likelihood"])
        seen = loss.normal_density * problem.weight / max(float(at["total_curvature"]), 1e-300)
        floor = FEWEST_KERNEL_ROWS / n * objective / problem.weight / loss.normal_density
        narrower = max(seen * share, floor, 1e-3 * problem.residual_deviation * share)
        if narrower > h / 3 or problem.analysis.rounds:
            break
        sigma, h = seen, narrower

    if "lambda" in estimate.figures:
        objective = objective / problem.weight + penalty_at(problem, estimate.figures["lambda"]).value(start)
    estimate = replace(estimate, trace=trace, figures=estimate.figures | {"objective": objective})
    if problem.analysis.method == "admm":
        return estimate
    note = f"The check loss was smoothed, with bandwidth {h:.3g}. --method admm gives the unsmoothed optimum."
    return replace(estimate, figures=estimate.figures | {"bandwidth": h}, notes=[note, *estimate.notes])
