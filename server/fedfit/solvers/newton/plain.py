"""Pooled Newton: each round sums the loss L, gradient g and Hessian H at b, then moves to b - H^-1 g."""

import math
from dataclasses import replace

import numpy as np

from fedfit.inference.variance import conclude, final_quantities, separation
from fedfit.problem import Estimate, Method, Problem
from fedfit.problem.federation import Federation, TooFar
from fedfit.problem.null_model import NullModel
from fedfit.solvers.newton import proximal
from fedfit.solvers.newton.sampled_hessian import SampledHessian
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.linear import SINGULAR, is_definite, solve
from fedfit_common.wire.arrays import Quantities

MOST_ROUNDS = 50
MOST_REFUSED_STEPS = 20
# Errors are taken before the last step, which moves robust ones the most.
TOLERANCE, ROBUST_TOLERANCE = 1e-7, 2e-8
# After a step this short the next round may be the last, so it carries what the errors need.
NEARLY_THERE = 3e-3


def fit(federation: Federation, problem: Problem) -> Estimate:
    if not problem.loss.has_likelihood:  # its Hessian can be all but singular, which needs damped steps
        return proximal.fit(federation, problem)
    loss, null, sampled = problem.loss, NullModel(problem), SampledHessian(problem, TOLERANCE)
    b, step = problem.origin, problem.start - problem.origin
    best, refused, last_size = math.inf, 0, math.inf
    trace = []
    for round_ in range(MOST_ROUNDS):
        rough = sampled.serves(round_)
        finishing = not rough and (loss.quadratic or last_size < NEARLY_THERE or bool(loss.scale and not round_))
        wanted = sampled.wanted if rough else ["hessian", *(final_quantities(problem) if finishing else [])]
        try:
            at = null.evaluate(federation, b + step, ["loss", "gradient", *wanted])
        except TooFar as far:
            if not step.any() or (refused := refused + 1) > MOST_REFUSED_STEPS:
                raise far.as_error() from None
            step = step / 2 if round_ else 0 * step
            continue
        if not loss.quadratic and step.any() and _rose(problem, float(at["loss"]), best, null.deviance):
            step = step / 2 if round_ else 0 * step
            continue

        b, best = b + step, float(at["loss"])
        if rough and not sampled.take(at):
            step = 0 * step
            continue
        step = -solve(sampled.matrix if rough else _curvature(federation, problem, null, b, at), at["gradient"])
        trace.append(b + step)
        size, gain = float(np.abs(step * sampled.step_weights).max() / problem.unit), float(-at["gradient"] @ step)
        if finishing and null.settled and _converged(problem, size, gain, best, round_):
            return replace(conclude(federation, problem, b, step, at, null.deviance), trace=trace)
        if loss.can_separate and size > max(last_size / 2, 1e-4) and gain < 1e-8 * problem.weight / problem.rows:
            raise separation(problem, step)
        sampled.note_step(last_size := size)
    raise NoFit(
        f"Newton's method did not converge in {MOST_ROUNDS} rounds. The optimum may lie at the edge of the link's "
        "range: try the family's default --link, or fewer terms."
    )


def _rose(problem: Problem, loss: float, best: float, null_deviance: float) -> bool:
    if best == math.inf:  # the start, which should at least beat the null model
        best = null_deviance / 2 if problem.model.terms.intercept else math.nan
        return loss > best + abs(best) / 2
    return loss > best + 1e-11 * abs(best) + 1e-14 * problem.weight


def _curvature(federation: Federation, problem: Problem, null: NullModel, b: Floats, at: Quantities) -> Floats:
    """The observed Hessian where it is positive definite, since scoring converges only linearly."""
    if is_definite(at["hessian"]):
        return at["hessian"]
    if not problem.loss.canonical:
        information = (at if "information" in at else null.evaluate(federation, b, ["information"]))["information"]
        if is_definite(information):
            return information
    if problem.loss.can_separate:
        raise separation(problem, b)
    raise NoFit(SINGULAR)


def _converged(problem: Problem, size: float, gain: float, loss: float, round_: int) -> bool:
    if not problem.loss.quadratic:
        return size < (ROBUST_TOLERANCE if problem.se == "robust" else TOLERANCE)
    # The step is exact. Another round only refines it, if the residuals were far from the final ones.
    return round_ >= 2 or gain <= (1e-16 if problem.se == "robust" else 1e-6) * loss


METHOD = Method(fit, ["folds"], penalised=proximal.fit_penalised)
