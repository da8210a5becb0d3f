"""Choosing lambda, whichever method solves each penalised problem."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from fedfit.problem import Estimate, Federation, Path, Problem
from fedfit.problem.batch import Point, evaluate_batch
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.penalties import Penalty

MOST_PLUG_IN_FITS = 20


class Task(NamedTuple):
    penalty: Penalty
    # The fold to leave out, counted from 1.
    left_out: int = 0


# Solves each task, from a warm start if there is one. Only a method that takes --folds is given any.
Solver = Callable[[Sequence[Task], Floats | None], list[Point]]


def penalty_at(problem: Problem, strength: float) -> Penalty:
    tuning, scale = problem.analysis.penalty, 1.0
    if problem.family.slope_square:  # lambda has no units, and the coefficients do
        scale = problem.residual_deviation
    elif problem.family.quadratic and tuning.alpha < 1:
        scale = problem.deviation
    return Penalty(tuning.kind, strength, tuning.alpha, problem.penalised.astype(np.float64), scale or 1.0)


def plug_in(problem: Problem, slope_square: float, rows: float) -> float:
    """sigma sqrt(log(p) / n), with sigma the root mean square of the rows' slopes, which for most GLMs are y - m."""
    slope_square = problem.family.slope_square or slope_square
    return math.sqrt(slope_square * math.log(max(problem.p, 2)) / rows) / (problem.analysis.penalty.alpha or 1)


def tune(federation: Federation, problem: Problem, solve: Solver) -> Estimate:
    tuning = problem.analysis.penalty
    if tuning.choice == "plug-in":
        return _plugged_in(federation, problem, solve)
    if len(given := problem.lambdas) == 1:
        return estimate_at(problem, given[0], solve([Task(penalty_at(problem, given[0]))], None)[0])

    lambdas, start = (np.array(given), None) if given else _grid(problem, solve)
    folds = problem.analysis.model.folds
    points = solve([Task(penalty_at(problem, each), fold) for each in lambdas for fold in range(folds + 1)], start)
    by_lambda = [points[at : at + folds + 1] for at in range(0, len(points), folds + 1)]
    if not problem.analysis.rounds:
        by_lambda = list(takewhile(lambda group: all(each.converged for each in group), by_lambda)) or by_lambda[:1]
    unreached = lambdas[len(by_lambda) :][:1] / problem.lambda_factor
    notes = [f"The path ends early: no fit was reached at lambda {each:.3g}." for each in unreached]
    path = Path(lambdas[: len(by_lambda)], np.array([group[0].b for group in by_lambda]))
    chosen, figures = len(by_lambda) - 1, {}
    if folds:
        mean, error = _held_out(problem, [group[1:] for group in by_lambda])
        path, chosen = replace(path, cv_loss=mean, cv_error=error), int(np.argmin(mean))
        figures["lambda_1se"] = float(lambdas[np.argmax(mean <= mean[chosen] + error[chosen])])
        notes.append(
            f"Lambda has the least loss in {folds}-fold cross-validation, with folds that the sites keep secret."
        )
    else:
        notes.append("These are the estimates at the path's last lambda. --json and --plot give the whole path.")
    estimate = estimate_at(problem, float(lambdas[chosen]), by_lambda[chosen][0])
    return replace(estimate, path=path, figures=estimate.figures | figures, notes=[*notes, *estimate.notes])


def estimate_at(problem: Problem, strength: float, point: Point) -> Estimate:
    if not (point.converged or problem.analysis.rounds):
        raise NoFit(
            f"No fit was reached at lambda {strength / problem.lambda_factor:.3g}: coefficients that the penalty "
            "leaves free may be separated. Use a larger --lambda, or --penalty elastic-net."
        )
    figures = {
        "lambda": strength,
        "objective": point.loss + penalty_at(problem, strength).value(point.b),
        "n_nonzero": float(np.count_nonzero(point.b[problem.penalised])),
    }
    if problem.family.has_likelihood:
        figures["deviance"] = 2 * point.loss * point.weight
    notes = ["Penalised estimates are shrunk, and have no standard errors."]
    return Estimate(point.b, None, figures, notes, point.trace, point.converged)


def _plugged_in(federation: Federation, problem: Problem, solve: Solver) -> Estimate:
    """Sigma comes from the fit, so fit again until lambda settles."""
    slope_square, start = problem.deviation**2, None
    if not (problem.family.quadratic or problem.family.slope_square):
        slope_square = evaluate_batch(federation, [problem.origin], [0])[0][0].slope_square
    for _ in range(MOST_PLUG_IN_FITS):
        strength = plug_in(problem, slope_square, problem.rows)
        point = solve([Task(penalty_at(problem, strength))], start)[0]
        slope_square, start = point.slope_square, point.b
        if abs(plug_in(problem, slope_square, problem.rows) - strength) <= 0.02 * strength or not point.converged:
            break
    return estimate_at(problem, strength, point)


def _grid(problem: Problem, solve: Solver) -> tuple[Floats, Floats]:
    """Evenly on the log scale, down from the lambda at which the first coefficient enters; and the fit there."""
    tuning = problem.analysis.penalty
    nothing_enters = replace(penalty_at(problem, 1e6 * problem.curvature * problem.unit), kind="lasso", alpha=1.0)
    null = solve([Task(nothing_enters)], None)[0]
    largest = np.abs(null.gradient[problem.penalised]).max() / max(tuning.alpha, 1e-3)
    if not largest > 0:
        raise NoFit("No penalised term varies, so there is no path. Check the terms.")
    depth = 1e-2 if problem.rows < 50 * problem.p else 1e-3
    return largest * (1 + 1e-6) * np.geomspace(
        1, depth * min(max(tuning.alpha, 1e-3) * 10, 1), tuning.path_length
    ), null.b


def _held_out(problem: Problem, groups: Sequence[Sequence[Point]]) -> tuple[Floats, Floats]:
    """The mean loss on left-out rows at each lambda, and its standard error over the folds."""
    sums = np.array([[each.whole_loss - each.loss * each.weight for each in group] for group in groups])
    weights = problem.weight - np.array([each.weight for each in groups[0]])
    filled = weights > 1e-9 * problem.weight
    mean = sums.sum(axis=1) / problem.weight
    spread = (sums[:, filled] / weights[filled] - mean[:, None]) ** 2 @ weights[filled] / problem.weight
    return mean, np.sqrt(spread / max(filled.sum() - 1, 1))
