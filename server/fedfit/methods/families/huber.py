"""Huber regression around any method, as R's rlm: the scale is the pooled median |residual| over 0.6745."""

from dataclasses import replace

import numpy as np

from fedfit.methods.federation import Federation, Scaled
from fedfit.methods.order_statistics import locate
from fedfit.methods.problem import Estimate, Fitter, Problem, evaluate
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.linear import inverse
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.statistics_pb2 import Histogram, Statistic

MOST_REFITS = 40
TOLERANCE = 1e-5


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    """Finds the scale s that the fit at s gives back, by the secant method."""
    b, s, gaps = problem.start, problem.residual_deviation, list[tuple[float, float]]()
    s = _scale(Scaled(federation, s), problem, b, s, 1.0)
    trace: list[Floats] = []
    for _ in range(MOST_REFITS):
        if not s > 1e-9 * problem.deviation:
            raise NoFit(
                "No fit exists: over half of the residuals are zero, so their scale is too. Use another family."
            )
        sites = Scaled(federation, s)
        estimate = method(
            sites, replace(problem, model=replace(problem.model, loss=problem.loss.at(s)), start=b, unit=s)
        )
        b, trace = estimate.coefficients, [*trace, *estimate.trace]
        reach = min(abs(gaps[-1][1]) / s, 0.2) if gaps else 0.2
        gaps.append((s, (gap := _scale(sites, problem, b, s, reach) - s)))
        if abs(gap) < TOLERANCE * s or not estimate.converged:
            return _concluded(sites, problem, replace(estimate, trace=trace, figures=estimate.figures | {"scale": s}))
        slope = (gap - gaps[-2][1]) / (s - gaps[-2][0]) if len(gaps) > 1 else -1.0
        s = max(s - gap / float(np.clip(slope, -2, -0.5)), s / 10)
    raise NoFit(f"Huber's scale did not settle in {MOST_REFITS} fits. Use --family quantile for a robust fit.")


def _scale(federation: Federation, problem: Problem, b: Floats, guess: float, reach: float) -> float:
    """`reach` is how far off the guess may be, relatively. The nearer it is, the more precise the answer must be."""

    def count_below(edges: Floats) -> Floats:
        request = Statistic(histogram=Histogram(coefficients=encode(b), edges=encode(edges)))
        return federation.sum(request, {"below": (edges.size,)})["below"].reshape(edges.shape)

    median, middle = np.full(2, 0.6745 * guess), [(problem.rows + 1) // 2, problem.rows // 2 + 1]
    for _ in range(10):
        precision = median * max(reach / 1000, TOLERANCE / 10)
        median = np.abs(locate(count_below, middle, median * (1 - reach), median * (1 + reach), precision))
        if median.min() > 20 * precision.max():  # or outliers made the guess far too large
            break
    return float(median.mean() / 0.6745)


def _concluded(federation: Federation, problem: Problem, estimate: Estimate) -> Estimate:
    """Model errors are Huber's own, with his small-sample correction."""
    if problem.se != "model" or estimate.covariance is None:
        return estimate
    n, p = problem.rows, problem.p
    at = evaluate(federation, estimate.coefficients, ["gram", "total_curvature", "slope_squares"])
    inside = at["total_curvature"] / n
    kappa = 1 + p * (1 - inside) / ((n - 1) * inside)
    return replace(estimate, covariance=at["slope_squares"] / (n - p) * (kappa / inside) ** 2 * inverse(at["gram"]))
