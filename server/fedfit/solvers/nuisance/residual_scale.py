"""Huber regression around any method, as R's rlm: the scale is the pooled median |residual| over 0.6745."""

from dataclasses import replace

import numpy as np

from fedfit.inference.tuning import Task
from fedfit.inference.variance import conclude_at
from fedfit.problem import Estimate, Federation, Fitter, Problem, Scaled, evaluate
from fedfit.solvers.newton.proximal import descend
from fedfit.solvers.order_statistics import locate
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.linear import inverse
from fedfit_common.maths.penalties import NO_PENALTY
from fedfit_common.wire import MedianSearch, Statistic, encode

MOST_REFITS = 40
TOLERANCE = 1e-5
EDGES = 256


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    """Finds the scale s that the fit at s gives back, by the secant method."""
    plain = problem.analysis.method == "newton" and not problem.analysis.HasField("penalty")
    # A refit by another method costs many rounds, so it pays to find each scale more closely.
    share = 3 / EDGES if plain else 1 / 2000
    start, s, gaps = problem.start, problem.residual_deviation, list[tuple[float, float, Floats]]()
    s, reach = _scale(Scaled(federation, s), problem, start, s, 1.0, share), 0.5
    trace: list[Floats] = []
    for _ in range(MOST_REFITS):
        if not s > 1e-9 * problem.deviation:
            raise NoFit(
                "No fit exists: over half of the residuals are zero, so their scale is too. Use another family."
            )
        sites = Scaled(federation, s)
        at_scale = replace(problem.at(s), start=start, unit=s)
        estimate = _descend(sites, at_scale, reach) if plain else method(sites, at_scale)
        b, trace = estimate.coefficients, [*trace, *estimate.trace]
        gap = _scale(sites, problem, b, s, reach, share) - s
        if (abs(gap) < TOLERANCE * s and reach * share < 3 * TOLERANCE) or not estimate.converged:
            estimate = conclude_at(sites, at_scale, b, True) if plain and problem.se != "model" else estimate
            return _concluded(
                sites, problem, replace(estimate, trace=trace, figures=estimate.figures | {"scale": s}), plain
            )
        moved = s - gaps[-1][0] if gaps else 0.0
        slope = (gap - gaps[-1][1]) / moved if moved else -1.0
        change = max(-gap / float(np.clip(slope, -2, -0.5)), -0.9 * s)
        start = b + (b - gaps[-1][2]) * change / moved if plain and abs(change) < abs(moved) else b
        gaps.append((s, gap, b))
        s, reach = s + change, float(np.clip(abs(gap) / s, 10 * TOLERANCE, 0.5))
    raise NoFit(f"Huber's scale did not settle in {MOST_REFITS} fits. Use --family quantile for a robust fit.")


def _descend(federation: Federation, problem: Problem, reach: float) -> Estimate:
    """Newton's method without its errors, and no more precisely than the scale is yet known."""
    loose = replace(problem, unit=problem.unit * max(reach / (EDGES * TOLERANCE), 1) ** 1.5)
    point = descend(federation, loose, [Task(NO_PENALTY)], problem.start)[0]
    if not point.converged:
        raise NoFit("Newton's method did not converge. Try fewer terms.")
    return Estimate(point.b, None, trace=point.trace)


def _scale(federation: Federation, problem: Problem, b: Floats, guess: float, reach: float, share: float) -> float:
    """`reach` is how far off the guess may be, relatively. The answer is precise to a `share` of that."""

    def margins(edges: Floats) -> Floats:
        request = MedianSearch(coefficients=encode(b), edges=encode(edges), rows=problem.rows)
        return federation.sum(Statistic(median_search=request), ["margins"])["margins"]

    median = np.full(2, 0.6745 * guess)
    for _ in range(10):
        precision = median * reach * share
        median = np.abs(locate(margins, [0, 0], median * (1 - reach), median * (1 + reach), precision, EDGES))
        if median.min() > 10 * precision.max():  # or outliers made the guess far too large
            break
    return float(median.mean() / 0.6745)


def _concluded(federation: Federation, problem: Problem, estimate: Estimate, plain: bool) -> Estimate:
    """Model errors are Huber's own, with his small-sample correction."""
    if problem.se != "model" or (estimate.covariance is None and not plain):
        return estimate
    n, p = problem.rows, problem.p
    at = evaluate(federation, estimate.coefficients, ["gram", "likelihood", "slope_squares"])
    inside = at["likelihood"] / n
    kappa = 1 + p * (1 - inside) / ((n - 1) * inside)
    return replace(estimate, covariance=at["slope_squares"] / (n - p) * (kappa / inside) ** 2 * inverse(at["gram"]))
