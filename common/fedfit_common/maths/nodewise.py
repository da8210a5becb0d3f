"""The nodewise lasso (van de Geer et al. 2014): a sparse stand-in for the inverse of a mean Hessian."""

import math

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.sparse_quadratic import minimise_quadratic

MOST_REFITS = 10
# Draws that a site makes, or that the lead is sent, are p numbers each.
MOST_SITE_DRAWS = 2000


def nodewise_inverse(hessian: Floats, rows: float, factors: Floats) -> Floats:
    """Theta, whose rows are to be applied: diag(Theta H) = 1. Columns whose factor is 0 are never penalised."""
    p, free = len(hessian), factors == 0
    size = np.sqrt(np.maximum(np.diag(hessian), 0))
    if not (size > 1e-7 * size.max()).all():
        raise _undetermined()
    C, theta = hessian / np.outer(size, size), np.zeros((p, p))
    rate = math.sqrt(math.log(max(p, 2)) / rows) * ~free
    for column in range(p):
        gamma, sigma = np.zeros(p), 1.0
        for _ in range(MOST_REFITS):
            slopes = sigma * rate
            slopes[column] = 1e6  # holds the column's own coefficient at zero
            gamma = minimise_quadratic(C, C[column], slopes, 0.0, gamma)
            t = 1 - C[column] @ gamma
            previous, sigma = sigma, math.sqrt(max(t - slopes @ np.abs(gamma), 1e-4))
            if abs(sigma - previous) < 0.02 * previous:
                break
        if t < 1e-9:
            raise _undetermined()
        gamma[column] = -1
        theta[column] = -gamma / (t * size[column] * size)
    return theta


def _undetermined() -> NoFit:
    return NoFit(
        "De-biasing needs every column to vary, and one does not in the rows that give the inverse. "
        "Drop the term, or use --method newton, whose inverse comes from all the sites."
    )
