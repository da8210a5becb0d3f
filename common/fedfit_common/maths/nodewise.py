"""The nodewise lasso (van de Geer et al. 2014): a sparse stand-in for the inverse of a mean Hessian.

With C the Hessian scaled to a unit diagonal, each column c is regressed on the others by the scaled lasso: the
penalty is sigma sqrt(log(p) / n), and sigma is that same fit's residual deviation.
"""

import math

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.sparse_quadratic import JITTER, minimise_quadratic

Indices = NDArray[np.intp]

# Draws that a site makes, or that the lead is sent, are p numbers each.
MOST_SITE_DRAWS = 2000
COLUMNS_AT_ONCE, NUMBERS_AT_ONCE = 128, 2**17
MOST_PIVOTS, MOST_REFITS = 40, 200
LEAST_SIGMA = 0.01
# The share of lambda that a refit keeps, so that it stays finite where the support separates the outcome.
RELAXED = 0.02
# A column with less than this share of its variance left over is a combination of others.
ALIASED = 1e-9


class Undetermined(NoFit):
    """The message names no column, since it may be about one site's rows."""

    column = 0


def nodewise_inverse(hessian: Floats, rows: float, factors: Floats) -> Floats:
    """Theta, whose rows are to be applied: diag(Theta H) = 1. Columns whose factor is 0 are never penalised."""
    p, size = len(hessian), np.sqrt(np.maximum(np.diag(hessian), 0))
    _require(size > 1e-7 * size.max(), np.arange(p))
    C, theta = hessian / size / size[:, None], np.empty((p, p))
    rates = math.sqrt(math.log(max(p, 2)) / rows) * (factors != 0)
    for start in range(0, p, COLUMNS_AT_ONCE):
        columns = np.arange(start, min(start + COLUMNS_AT_ONCE, p))
        gamma, unsettled = _together(C, columns, rates)
        for i in np.flatnonzero(unsettled):
            gamma[i] = _alone(C, int(columns[i]), rates)
        t = 1 - np.vecdot(C[columns], gamma)
        # At a scaled lasso's solution t = sigma^2 + sigma |rates gamma|. An exact fit leaves only the floor's share.
        penalty = np.abs(gamma) @ rates
        for i in np.flatnonzero(t < LEAST_SIGMA * (LEAST_SIGMA + penalty)):
            left, _, _ = _on_supports(C, columns[i : i + 1], gamma[i : i + 1] != 0, np.zeros((1, p)))
            _require(left > ALIASED, columns[i : i + 1])
        gamma[np.arange(len(columns)), columns] = -1
        theta[columns] = -gamma / (t * size[columns])[:, None] / size
    return theta


def exact_on(support: Flags, theta: Floats, hessian: Floats) -> Floats:
    """Theta + (I - Theta H)_S H_SS^-1, which inverts H exactly on the columns S of the support.

    De-biasing leaves the error (I - Theta H)(b - truth). Most of b - truth is the lasso's shrinkage, which lies in S.
    """
    S, exact = np.flatnonzero(support), theta.copy()
    left = -theta @ hessian[:, S]
    left[S, np.arange(len(S))] += 1
    exact[:, S] += left @ np.linalg.pinv(hessian[np.ix_(S, S)], ALIASED, hermitian=True)
    return exact


def stretch(theta: Floats, hessian: Floats, variances: Floats, spread: Floats, mean_weight: float) -> Floats:
    """What each robust error is multiplied by, so as to be no less than the model's, sqrt(phi diag(Theta H Theta')).

    In a rare level with no event the residuals are small, and so is the robust error, just when the level looks real.
    `variances` are the estimates' and `spread` the mean gradient's, each times the total weight.
    """
    phi = max(float(spread.sum() / np.trace(hessian)), min(mean_weight, 1))
    return np.asarray(np.sqrt(np.maximum(phi * np.vecdot(theta @ hessian, theta) / np.maximum(variances, 1e-300), 1)))


def _together(C: Floats, columns: Indices, rates: Floats) -> tuple[Floats, Flags]:
    """Block pivoting on all the regressions at once. It is exact where it ends, but it can cycle.

    Each pass solves on the current supports. Coefficients that took the wrong sign leave; if none did, the columns
    that most violate optimality enter.
    """
    others = columns[:, None] != np.arange(len(C))
    support, signs, gamma = others & (rates == 0), np.zeros(others.shape), np.zeros(others.shape)
    unsettled = np.ones(len(columns), bool)
    for _ in range(MOST_PIVOTS):
        if not len(moving := np.flatnonzero(unsettled)):
            break
        _, sigma, gamma[moving] = _on_supports(C, columns[moving], support[moving], signs[moving] * rates)
        wrong = gamma[moving] * signs[moving] < 0
        support[moving] &= ~wrong
        right = ~wrong.any(axis=1)
        ready = moving[right]
        pull = C[columns[ready]] - csr_array(gamma[ready]) @ C
        excess = (np.abs(pull) - sigma[right, None] * rates) * (others[ready] & ~support[ready])
        entering = (excess > 1e-9) & (excess >= _last_to_enter(excess, support[ready].sum(axis=1)))
        signs[ready] = np.where(entering, np.sign(pull), signs[ready] * support[ready])
        support[ready] |= entering
        unsettled[ready] = entering.any(axis=1)
    return gamma, unsettled


def _last_to_enter(excess: Floats, sizes: Indices) -> Floats:
    """A support may about double. Letting in every violator would make the next systems large."""
    return np.take_along_axis(np.sort(excess), np.maximum(excess.shape[1] - sizes - 4, 0)[:, None], axis=1)


def _on_supports(C: Floats, columns: Indices, support: Flags, slopes: Floats) -> tuple[Floats, Floats, Floats]:
    """What least squares leaves over, then sigma and gamma, given each regression's support and signed rates s.

    gamma = u - sigma v, with Cu = c and Cv = s on the support. Its residual variance is 1 - c'u + sigma^2 s'v, and
    setting that to sigma^2 gives sigma without iterating.
    """
    left, sigma, gamma = np.empty(len(columns)), np.empty(len(columns)), np.zeros(support.shape)
    sizes = support.sum(axis=1)
    order, places = np.argsort(-sizes), np.argsort(~support, axis=1, kind="stable")
    while len(order):  # systems of like size are padded to one size, and solved in one call
        width = sizes[order[0]]
        some, order = np.split(order, [NUMBERS_AT_ONCE // (width**2 + 1) + 1])
        at, real = places[some, :width], np.arange(width) < sizes[some, None]
        systems = C.take(at[:, :, None] * len(C) + at[:, None, :])
        systems[~real] = 0
        systems[:, np.arange(width), np.arange(width)] = 1 + JITTER
        c, s = C[columns[some, None], at] * real, slopes[some[:, None], at] * real
        u, v = np.moveaxis(np.linalg.solve(systems, np.stack([c, s], axis=-1)), -1, 0)
        left[some] = 1 - np.vecdot(c, u)
        sigma[some] = np.sqrt(np.clip(left[some] / np.maximum(1 - np.vecdot(s, v), 1e-12), LEAST_SIGMA**2, 1))
        gamma[some[:, None], at] = (u - sigma[some, None] * v) * real
    return left, sigma, gamma


def _alone(C: Floats, column: int, rates: Floats) -> Floats:
    """By descent, which is slower and cannot cycle."""
    gamma, sigma = np.zeros(len(C)), 1.0
    for _ in range(MOST_REFITS):
        slopes = sigma * rates
        slopes[column] = 1e6  # holds the column's own coefficient at zero
        gamma = minimise_quadratic(C, C[column], slopes, 0.0, gamma)
        previous, sigma = sigma, math.sqrt(max(1 - C[column] @ gamma - slopes @ np.abs(gamma), LEAST_SIGMA**2))
        if abs(sigma - previous) < 1e-7 * previous:
            break
    return gamma


def _require(holds: Flags, columns: Indices) -> None:
    if not holds.all():
        error = Undetermined(
            "A column is constant, or a combination of others, in the rows that give the inverse, so it cannot be "
            "de-biased. Drop the term, or use --debias --method newton, whose inverse comes from all the sites."
        )
        error.column = int(columns[np.argmin(holds)])
        raise error
