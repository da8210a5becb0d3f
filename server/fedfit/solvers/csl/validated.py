"""EDSL (Wang et al. 2017), with each update's lambda chosen by distributed cross-validation (Yu, Chao and Cheng 2022).

The sites sum their gradients at b fold by fold. For each lambda, the lead minimises the training folds' surrogate and
scores the test fold's. Folds are of every site's rows; as published, they are of whole sites.
"""

from typing import NamedTuple

import numpy as np

from fedfit.inference.tuning import penalty_at, plug_in
from fedfit.problem import Path, Problem
from fedfit.problem.batch import evaluate_batch
from fedfit.problem.federation import Federation, TooFar
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.maths.quantile import Quantile
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.optimisers_pb2 import Ballot, SurrogateValidation
from fedfit_common.wire.v1.statistics_pb2 import Batch, Statistic

MULTIPLES = 2.0 ** np.arange(5, -6, -1)
MOST_HALVINGS = 12


class Update(NamedTuple):
    b: Floats
    strength: float
    # The cross-validation curve that chose the strength.
    path: Path


class _Folds(NamedTuple):
    """The pooled mean loss at b, and each fold's total gradient and weight."""

    b: Floats
    loss: float
    gradients: Floats
    weights: Floats


def tuned_updates(federation: Federation, problem: Problem, updates: int) -> list[Update]:
    """That many EDSL updates from the lead's lasso. The problem needs a penalty, and a model with folds.

    Each takes two rounds. One that raises the pooled objective is halved, or as published is an error.
    """
    if problem.analysis.published and len(federation.sites) < 3:
        raise BadInput("The published folds are of whole sites, and need at least 3. Drop --published.")
    b, strength = lead_lasso(federation, problem)
    at = _descend(federation, problem, None, b, strength)
    found = []
    for _ in range(updates):
        update = _validate(federation, problem, at, strength)
        at, strength = _descend(federation, problem, at, update.b, update.strength), update.strength
        found.append(update._replace(b=at.b))
    return found


def lead_lasso(federation: Federation, problem: Problem) -> tuple[Floats, float]:
    """The lead's own fit at its plug-in lambda, and that lambda."""
    request = ballot(problem)
    if request.ballot.penalty.kind in ("scad", "mcp"):
        request.ballot.penalty.kind = "lasso"
    reply = federation.ask(federation.lead, request, ["estimate", "strength"])
    return reply["estimate"], float(reply["strength"])


def ballot(problem: Problem, strength: float | None = None, multiple: float = 1.0) -> Statistic:
    """Asks for a site's own fit at the given lambda, or else at a multiple of its own plug-in one."""
    plugged, quantile = strength is None, isinstance(problem.loss, Quantile)
    request = Ballot(
        penalty=penalty_at(problem, multiple * plug_in(problem, 1, 1) if strength is None else strength).to_wire(),
        by_rows=plugged,
        by_slopes=plugged and not quantile,
        anchor=encode(problem.origin),
        ridge=problem.ridge,
        tolerance=1e-6 * problem.unit,
    )
    return Statistic(ballot=request)


def _validate(federation: Federation, problem: Problem, at: _Folds, strength: float) -> Update:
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


def _descend(federation: Federation, problem: Problem, old: _Folds | None, b: Floats, strength: float) -> _Folds:
    """The folds' totals at b, or as near it as improves on the old point."""
    published, value = problem.analysis.published, penalty_at(problem, strength).value
    safe, limit = (old.b, old.loss + value(old.b)) if old else (problem.origin, np.inf)
    for _ in range(MOST_HALVINGS):
        try:
            at = (_site_folds if published else _row_folds)(federation, problem, b)
            if at.loss + value(b) <= limit + 1e-9 * abs(limit):
                return at
        except TooFar:
            pass
        if published:
            raise NoFit("csl diverged: an update made the fit worse. Drop --published, or use --method newton.")
        b = (safe + b) / 2
    return old or _row_folds(federation, problem, safe)


def _row_folds(federation: Federation, problem: Problem, b: Floats) -> _Folds:
    left_out = range(problem.analysis.model.folds + 1)
    whole, *training = evaluate_batch(federation, [b for _ in left_out], left_out)[0]
    gradients = [whole.weight * whole.gradient - each.weight * each.gradient for each in training]
    return _Folds(b, whole.loss, np.array(gradients), whole.weight - np.array([each.weight for each in training]))


def _site_folds(federation: Federation, problem: Problem, b: Floats) -> _Folds:
    request = Statistic(batch=Batch(coefficients=encode([b]), left_out=[0]))
    replies = federation.each(request, ["loss", "weight", "gradient"])
    others = [reply for site, reply in replies.items() if site != federation.lead]
    count = min(problem.analysis.model.folds, len(others))

    def by_fold(name: str) -> Floats:
        return np.array([sum(each[name][0] for each in others[fold::count]) for fold in range(count)])

    loss = sum(float(each["loss"][0]) for each in replies.values()) / problem.weight
    return _Folds(b, loss, by_fold("gradient"), by_fold("weight"))
