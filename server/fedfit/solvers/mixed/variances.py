"""From theta to the random effects' covariances, on the original scale."""

import numpy as np

from fedfit.problem import Problem
from fedfit.solvers.mixed.search import Point, scaled_curvatures
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.wire import RandomEffects, encode

# As in lme4, though on standardised columns.
SINGULAR = 1e-4
# The deviance's curvature in a variance whose standard error is ten times the residual's variance, or its own size.
UNKNOWN = 0.02


def random_effects(problem: Problem, last: Point, theta: Floats, sigma: float = 1.0) -> RandomEffects:
    structure, found = problem.model.structure(problem.design), RandomEffects()
    for level, factor in zip(structure, structure.factors(theta), strict=True):
        if (np.abs(np.diag(factor)) < SINGULAR).any():
            found.singular = True
            factor[np.abs(factor) < SINGULAR] = 0
        root = sigma * level.standardising(problem.basis) @ factor
        for term, span in zip(level.terms, level.spans, strict=True):
            found.terms.add(group=term.group, columns=term.names, covariance=encode((root @ root.T)[span, span]))
    _check_identified(problem, last, theta)
    return found


def _check_identified(problem: Problem, last: Point, theta: Floats) -> None:
    """Where the deviance is flat, the covariances must not change. They do not if Lambda only turns."""
    structure, fixed = problem.model.structure(problem.design), len(last.x) - len(theta)
    sizes, directions = scaled_curvatures(last, fixed)
    # What is left of the gradient bends the deviance along a flat valley that curves.
    flat = UNKNOWN + 2 * float(np.linalg.norm(last.gradient @ directions))
    for size, direction in zip(sizes, directions.T, strict=True):
        for factor, move in zip(structure.factors(theta), structure.factors(direction[fixed:]), strict=True):
            change = np.abs(factor @ move.T + move @ factor.T).max(initial=0) / (factor @ factor.T).max(initial=1)
            if change > 0.02 and size < flat * min(change, 1) ** 2:
                raise NoFit(
                    "No fit exists: the rows cannot tell some of the random effects' variances apart. Drop a random "
                    "slope that does not vary within groups, or a random term that repeats a fixed one."
                )
