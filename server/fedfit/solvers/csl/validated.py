"""EDSL (Wang et al. 2017), with each update's lambda chosen by distributed cross-validation (Yu, Chao and Cheng 2022).

The sites sum their gradients at b fold by fold. For each lambda, the lead minimises the training folds' surrogate and
scores the test fold's. Folds are of every site's rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fedfit.inference.tuning import penalty_at
from fedfit.problem import Federation, Path, Problem
from fedfit.problem.batch import evaluate_batch
from fedfit.solvers.own_fits import lead_lasso
from fedfit_common.columns import Floats
from fedfit_common.maths.descent import HALVES, line_search
from fedfit_common.wire import Statistic, SurrogateValidation, encode

MULTIPLES = 2.0 ** np.arange(5, -6, -1)


class Update(NamedTuple):
    b: Floats
    strength: float
    # The cross-validation curve that chose the strength.
    path: Path


class Folds(NamedTuple):
    """The pooled mean loss at b, and each fold's total gradient and weight."""

    b: Floats
    loss: float
    gradients: Floats
    weights: Floats


# From the last point, if there is one, to the folds' totals at or near the next, under this lambda.
Move = Callable[[Federation, Problem, Folds | None, Floats, float], Folds]


def updates(federation: Federation, problem: Problem, count: int, move: Move) -> list[Update]:
    """That many EDSL updates from the lead's lasso, of two rounds each."""
    b, strength = lead_lasso(federation, problem)
    at, found = move(federation, problem, None, b, strength), []
    for _ in range(count):
        update = _validate(federation, problem, at, strength)
        at, strength = move(federation, problem, at, update.b, update.strength), update.strength
        found.append(update._replace(b=at.b))
    return found


def _validate(federation: Federation, problem: Problem, at: Folds, strength: float) -> Update:
    lambdas = strength * MULTIPLES
    request = SurrogateValidation(
        coefficients=encode(at.b),
        gradients=encode(at.gradients),
        weights=encode(at.weights),
        published=problem.analysis.published,
        penalty=penalty_at(problem, strength).to_wire(),
        lambdas=lambdas.tolist(),
        tolerance=1e-8 * problem.unit,
    )
    reply = federation.ask(
        federation.lead, Statistic(surrogate_validation=request), ["scored", "score", "error", "point"]
    )
    scored = slice(round(float(reply["scored"])))
    path = Path(lambdas[scored], None, at.loss + reply["score"][scored], reply["error"][scored])
    return Update(reply["point"], float(lambdas[np.argmin(reply["score"][scored])]), path)


def descend(federation: Federation, problem: Problem, old: Folds | None, b: Floats, strength: float) -> Folds:
    """An update that raises the pooled objective is halved."""
    safe = old.b if old else problem.origin
    is_good: Callable[[Folds], bool] = partial(is_no_worse, problem, strength, old)
    return line_search(partial(_row_folds, federation, problem), safe, b - safe, is_good, [*HALVES[:12], 0])[1]


def is_no_worse(problem: Problem, strength: float, old: Folds | None, new: Folds) -> bool:
    value = penalty_at(problem, strength).value
    limit = old.loss + value(old.b) if old else np.inf
    return new.loss + value(new.b) <= limit + 1e-9 * abs(limit)


def _row_folds(federation: Federation, problem: Problem, b: Floats) -> Folds:
    left_out = range(problem.analysis.model.folds + 1)
    whole, *training = evaluate_batch(federation, [b for _ in left_out], left_out)[0]
    gradients = [whole.weight * whole.gradient - each.weight * each.gradient for each in training]
    return Folds(b, whole.loss, np.array(gradients), whole.weight - np.array([each.weight for each in training]))
