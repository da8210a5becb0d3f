"""Symmetric positive definite systems."""

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit

SINGULAR = (
    "No fit was reached: the information matrix became singular. The best fit may lie at the edge of the link's range. "
    "Try the family's default --link, or fewer terms."
)


class Singular(NoFit):
    """A matrix had no inverse."""


def is_definite(matrix: Floats) -> bool:
    """A pivot that is only rounding does not count, since `solve` could round it to zero."""
    return bool(np.all(pivots(matrix) > 4 * np.finfo(float).eps * np.abs(matrix.diagonal())))


def pivots(matrix: Floats) -> Floats:
    """Each column's sum of squares left over after the columns before it. All zero if there is no Cholesky factor."""
    try:
        return np.nan_to_num(np.diag(np.linalg.cholesky(matrix)) ** 2)
    except np.linalg.LinAlgError:
        return np.zeros(len(matrix))


def independent_columns(gram: Floats, floors: Floats) -> list[int]:
    """Left to right, as R does: keep each column whose pivot, after the columns kept so far, is above its floor."""
    factor = np.zeros_like(gram)
    kept = []
    for column in range(len(gram)):
        rest = gram[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > floors[column]:
            factor[column:, column] = rest / np.sqrt(rest[0])
            kept.append(column)
    return kept


def solve(matrix: Floats, right: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.solve(matrix, right), np.float64)
    except np.linalg.LinAlgError:
        raise Singular(SINGULAR) from None


def inverse(matrix: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.inv(matrix), np.float64)
    except np.linalg.LinAlgError:
        raise Singular(SINGULAR) from None


def normal_draws(rng: np.random.Generator, covariance: Floats, draws: int) -> Floats:
    """By a Cholesky factor, which unlike eigenvectors is the same on every machine. The matrix may be singular."""
    jitter = max(1e-10 * np.diag(covariance).max(), 1e-300) * np.eye(len(covariance))
    return np.asarray(rng.standard_normal((draws, len(covariance))) @ np.linalg.cholesky(covariance + jitter).T)
