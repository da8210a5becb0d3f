"""glmer. The sites sum the deviance, with its derivatives in the coefficients and theta together."""

import math
from functools import partial

import numpy as np

from fedfit.inference.variance import separation
from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.mixed.search import FLAT, NEAR, NotSettled, Point, minimise
from fedfit.solvers.mixed.variances import random_effects
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit, TooFar
from fedfit_common.maths.linear import inverse, is_definite
from fedfit_common.wire import MixedDeviance, Statistic, encode

FIRST_FACTORS = (0.15, 0.5, 1.5)
# Beyond this deviation in the log odds, a minimum is only an artefact of approximating the likelihood.
WIDEST = 10


def fit(federation: Federation, problem: Problem) -> Estimate:
    structure, p = problem.model.structure(problem.design), problem.p
    if problem.analysis.quadrature > 1 and structure.size > 1:
        raise BadInput("As in lme4, --quadrature needs a single random effect, such as (1 | patient). Drop it.")
    evaluate, thetas = partial(_points, federation, problem), np.outer(FIRST_FACTORS, structure.identity)
    try:
        first = evaluate(np.array([[*problem.start, *theta] for theta in thetas]))
    except TooFar:
        first = evaluate(np.array([[*problem.origin, *thetas[1]]]))
    try:
        last, step = minimise(evaluate, first, p)
    except NotSettled as failure:
        is_flat = -failure.last.gradient @ failure.move < NEAR
        raise separation(problem, failure.move[:p]) if is_flat and _is_drifting(failure.move[:p]) else failure from None
    # The coefficients' errors allow for theta's, as lme4's do.
    H, across = last.hessian[:p, :p], last.hessian[:p, p:]
    sizes, directions = np.linalg.eigh(last.hessian[p:, p:])
    known = across @ directions[:, sizes > FLAT] / np.sqrt(sizes[sizes > FLAT])
    if _is_drifting(step[:p]) or not is_definite(information := (H - known @ known.T) / 2):
        raise separation(problem, step[:p])
    if problem.family.outcome_kind == "share" and np.abs(last.x[p:]).max() > WIDEST:
        raise NoFit(
            "No sound fit exists: the outcome hardly varies within groups, so their variance grows without bound. "
            "Use one row for each group, or --cluster. If events are only rare, try --quadrature 25."
        )
    x, deviance = last.x + step, last.deviance - 2 * float(last.totals["likelihood"])
    figures = {
        "deviance": deviance,
        "log_likelihood": -deviance / 2,
        "aic": deviance + 2 * len(x),
        "null_deviance": math.nan,
    }
    return Estimate(x[:p], inverse(information), figures, trace=[x[:p]], random=random_effects(problem, last, x[p:]))


def _is_drifting(step: Floats) -> bool:
    """Under separation the coefficients go on growing after the deviance has stopped falling."""
    return bool(np.abs(step).max() > 0.01)


def _points(federation: Federation, problem: Problem, points: Floats) -> list[Point]:
    request = MixedDeviance(points=encode(points), nodes=problem.analysis.quadrature or 1)
    at = federation.sum(Statistic(mixed_deviance=request), ["deviance", "gradient", "hessian", "likelihood"])
    return [Point(x, float(at["deviance"][i]), at["gradient"][i], at["hessian"][i], at) for i, x in enumerate(points)]
