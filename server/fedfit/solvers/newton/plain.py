"""Pooled Newton: each round sums the loss L, gradient g and Hessian H at b, then moves to b - H^-1 g."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fedfit.inference.variance import conclude, final_quantities, separation
from fedfit.problem import Estimate, Federation, Problem
from fedfit.problem.null_model import NullModel
from fedfit.solvers.method import Method
from fedfit.solvers.newton import proximal
from fedfit.solvers.newton.sampled_hessian import SampledHessian
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.maths.descent import HALVES, line_search
from fedfit_common.maths.family import Capability
from fedfit_common.maths.linear import SINGULAR, is_definite, solve
from fedfit_common.wire import Quantities

MOST_STEPS = 50
MOST_REFUSED_STEPS = 20
# Errors are taken before the last step, which moves robust ones the most.
TOLERANCE, ROBUST_TOLERANCE = 1e-7, 2e-8
# After a step this short, the next may be the last.
NEARLY_THERE = 3e-3


def fit(federation: Federation, problem: Problem) -> Estimate:
    if not problem.family.has_likelihood:  # its Hessian can be all but singular, which needs damped steps
        return proximal.fit(federation, problem)
    search, sample = _Search(federation, problem), SampledHessian(problem, TOLERANCE)
    b, step, last_size = problem.origin, problem.start - problem.origin, math.inf
    trace = []
    for count in range(MOST_STEPS):
        is_rough = sample.serves(count)
        may_be_last = not is_rough and _may_be_last(problem, last_size, count)
        exact = ["hessian", *final_quantities(problem)] if may_be_last else ["hessian"]
        b, at = search.along(b, step, sample.wanted if is_rough else exact)
        if is_rough and not sample.take(at):
            step = 0 * step
            continue

        g, H = at["gradient"], sample.matrix if is_rough else search.curvature(b, at)
        step = -solve(H, g)
        trace.append(b + step)

        size, gain = float(np.abs(step * sample.step_weights).max() / problem.unit), float(-g @ step)
        if may_be_last and search.null.settled and _converged(problem, size, gain, float(at["loss"]), count):
            return replace(conclude(federation, problem, b, step, at, search.null.deviance), trace=trace)
        has_gone_flat = size > max(last_size / 2, 1e-4) and gain < 1e-8 * problem.weight / problem.rows
        if has_gone_flat and problem.family.can_separate:
            raise separation(problem, step)
        sample.note_step(last_size := size)
    raise NoFit(
        f"Newton's method did not converge in {MOST_STEPS} steps. The optimum may lie at the edge of the link's "
        "range: try the family's default --link, or fewer terms."
    )


class _Search:
    """Moves that never raise the loss. The null model is fitted in the same rounds."""

    def __init__(self, federation: Federation, problem: Problem) -> None:
        self._federation, self._problem, self.null = federation, problem, NullModel(problem)
        self._least, self._refusals = math.inf, 0

    def along(self, b: Floats, step: Floats, wanted: list[str]) -> tuple[Floats, Quantities]:
        """A poor first guess is dropped for the origin. A later step is halved."""
        sizes = HALVES if self._least < math.inf else [1, 0]
        b, at = line_search(partial(self._totals, wanted), b, step, self._is_no_worse, sizes if step.any() else [0])
        self._least = float(at["loss"])
        return b, at

    def curvature(self, b: Floats, at: Quantities) -> Floats:
        """The observed Hessian where it is positive definite, since scoring converges only linearly."""
        if is_definite(at["hessian"]):
            return at["hessian"]
        if not self._problem.family.canonical:
            at = at if "information" in at else self.null.evaluate(self._federation, b, ["information"])
            if is_definite(at["information"]):
                return at["information"]
        raise separation(self._problem, b) if self._problem.family.can_separate else NoFit(SINGULAR)

    def _totals(self, wanted: list[str], b: Floats) -> Quantities:
        try:
            return self.null.evaluate(self._federation, b, ["loss", "gradient", *wanted])
        except TooFar as far:
            self._refusals += 1
            raise far.as_error() if self._refusals > MOST_REFUSED_STEPS else far from None

    def _is_no_worse(self, at: Quantities) -> bool:
        problem, loss = self._problem, float(at["loss"])
        if problem.family.quadratic:
            return True
        if self._least < math.inf:
            return loss <= self._least + 1e-11 * abs(self._least) + 1e-14 * problem.weight
        null = self.null.deviance / 2  # NaN while it is unknown
        return not (problem.model.terms.intercept and loss > null + abs(null) / 2)


def _may_be_last(problem: Problem, last_size: float, count: int) -> bool:
    """Whether the next round should also carry what the errors need."""
    starts_from_a_fit = bool(problem.family.scale)
    return problem.family.quadratic or last_size < NEARLY_THERE or (starts_from_a_fit and count == 0)


def _converged(problem: Problem, size: float, gain: float, loss: float, count: int) -> bool:
    if not problem.family.quadratic:
        return size < (ROBUST_TOLERANCE if problem.se == "robust" else TOLERANCE)
    # The step is exact. Another round only refines it, if the residuals were far from the final ones.
    return count >= 2 or gain <= (1e-16 if problem.se == "robust" else 1e-6) * loss


METHOD = Method(Capability.LOSS, fit, proximal.fit_penalised, ["folds"], errors=["model", "robust", "cluster"])
