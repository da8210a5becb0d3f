"""CSL as its papers give it: the lead minimises L_1(c) / n_1 + c'(g - G_1(b) / n_1), and every move is taken."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fedfit.problem import Federation, Problem
from fedfit.solvers.csl.safeguarded import MOST_ROUNDS, lead_point, means
from fedfit.solvers.csl.validated import Folds, is_no_worse
from fedfit.solvers.iteration import Iteration
from fedfit.solvers.own_fits import lead_lasso
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit, TooFar
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import Batch, Statistic, Surrogate, encode

MOST_HALVINGS = 12


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    """Without a start, it is EDSL (Wang et al. 2017)."""
    iteration, losses = Iteration(problem, MOST_ROUNDS), list[float]()
    b = _edsl_start(federation, problem, penalty, iteration) if start is None else start
    while not losses or iteration.goes_on(b):
        L, c = _update(federation, problem, penalty, b, iteration)
        losses.append(L)
        if len(losses) > 2 and losses[-3] * (1 + 1e-9) < L and min(losses) * (1 + 1e-6) < L:
            raise iteration.diverged()
        iteration.moved(np.abs(c - b).max())
        b = c
    return iteration


def _edsl_start(federation: Federation, problem: Problem, penalty: Penalty, iteration: Iteration) -> Floats:
    """From the lead's lasso, lambda is halved with each update until it nears the one asked for."""
    b, strength = lead_lasso(federation, problem)
    # One round is left for the lambda asked for.
    for _ in range(min((problem.analysis.rounds or MOST_ROUNDS) - 1, MOST_HALVINGS)):
        if (strength := strength / 2) <= penalty.strength:
            break
        _, b = _update(federation, problem, replace(penalty, strength=strength), b, iteration)
        iteration.goes_on(b)
    return b


def _update(
    federation: Federation, problem: Problem, penalty: Penalty, b: Floats, iteration: Iteration
) -> tuple[float, Floats]:
    """The pooled objective at b, and the surrogate's minimum."""
    try:
        L, g = means(federation, problem, b)
        return L + penalty.value(b), lead_point(federation, problem, penalty, b, g, Surrogate(published=True))
    except TooFar:
        raise iteration.diverged() from None


def move(federation: Federation, problem: Problem, old: Folds | None, b: Floats, strength: float) -> Folds:
    """In cross-validation (Yu, Chao and Cheng 2022), whose folds are of whole sites."""
    if len(federation.sites) < 3:
        raise BadInput("The published folds are of whole sites, and need at least 3. Drop --published.")
    with suppress(TooFar):
        if is_no_worse(problem, strength, old, new := _site_folds(federation, problem, b)):
            return new
    raise NoFit("csl diverged: an update made the fit worse. Drop --published, or use --method newton.")


def _site_folds(federation: Federation, problem: Problem, b: Floats) -> Folds:
    request = Statistic(batch=Batch(coefficients=encode([b]), left_out=[0]))
    replies = federation.each(request, ["loss", "weight", "gradient"])
    others = [reply for site, reply in replies.items() if site != federation.lead]
    count = min(problem.analysis.model.folds, len(others))

    def by_fold(name: str) -> Floats:
        return np.array([sum(each[name][0] for each in others[fold::count]) for fold in range(count)])

    loss = sum(float(each["loss"][0]) for each in replies.values()) / problem.weight
    return Folds(b, loss, by_fold("gradient"), by_fold("weight"))
