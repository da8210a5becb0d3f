"""Sums over each group's rows. An array's last axis runs over the rows, or over the groups."""

import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.maths.block import Block
from fedfit_common.maths.site_data import SiteData

Groups = NDArray[np.intp]


def by_group(groups: Groups, values: Floats, count: int) -> Floats:
    sums = [np.bincount(groups, each, count) for each in values.reshape(-1, len(groups))]
    return np.reshape(sums, (*values.shape[:-1], count))


def group_sums(data: SiteData, values: Callable[[Block], Floats]) -> Floats:
    """In one pass. A group's rows may lie in any blocks."""
    groups = data.groups

    def visit(block: Block) -> list[tuple[Groups, Floats]]:
        present, places = np.unique(groups[block.span], return_inverse=True)
        return [(present, by_group(places, values(block), len(present)))]

    present, sums = zip(*data.fold(visit, operator.add), strict=True)
    return by_group(np.concatenate(present), np.concatenate(sums, axis=-1), int(groups.max()) + 1)


def linear_predictor(block: Block, Z: Floats, coefficients: Floats) -> Floats:
    """Z is the block's columns."""
    return np.asarray(coefficients @ Z + (0 if block.offset is None else block.offset))


def products(A: Floats, B: Floats) -> Floats:
    """A_g B_g, for each group's pair of small matrices."""
    return np.asarray(np.einsum("ijg,jkg->ikg", A, B))


def inverses(H: Floats) -> tuple[Floats, float]:
    """Of each group's small positive definite matrix; and the sum of their log determinants.

    Sweeping all the groups at once is far quicker than LAPACK on each.
    """
    A, log_det = H.copy(), 0.0
    for k in range(len(A)):
        pivot, column = A[k, k].copy(), A[:, k].copy()
        log_det += float(np.log(pivot).sum())
        A -= column[:, None] * (column / pivot)
        A[k] = A[:, k] = column / pivot
        A[k, k] = -1 / pivot
    return -A, log_det
