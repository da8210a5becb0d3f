"""A site's part of a linear mixed model. With V = I + Z Lambda Lambda' Z', it is M = W'V^-1 W and log det V.

W holds the columns and the outcome. Groups are absorbed before the site, so the cost is linear in their number.
"""

from typing import NamedTuple

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.grouped import inverses, products
from fedfit_common.maths.mixed.structure import Structure

STEP = 1e-5


class CrossProducts(NamedTuple):
    """Z'Z and Z'W for each inner group, and W'W. The outer level's columns are at the end of W."""

    ZZ: Floats
    ZW: Floats
    WW: Floats


class Weighed(NamedTuple):
    """The derivatives are along the first axes."""

    M: Floats
    log_det: Floats
    M_slopes: Floats
    log_det_slopes: Floats


def with_bends(sums: CrossProducts, structure: Structure, theta: Floats) -> tuple[Weighed, Floats, Floats]:
    """And the second derivatives of M and of log det V, as central differences of the first."""
    M, log_det = [], []
    for step in np.diag(STEP * np.maximum(np.abs(theta), 0.1)):
        above, below = weighed(sums, structure, theta + step), weighed(sums, structure, theta - step)
        M.append((above.M_slopes - below.M_slopes) / (2 * step.max()))
        log_det.append((above.log_det_slopes - below.log_det_slopes) / (2 * step.max()))
    return weighed(sums, structure, theta), np.array(M), np.array(log_det)


def weighed(sums: CrossProducts, structure: Structure, theta: Floats) -> Weighed:
    inner_factor, outer_factor = structure.factors(theta)
    inner, _ = _absorbed(sums, inner_factor)
    c = len(inner.M) - len(outer_factor)
    site = CrossProducts(inner.M[c:, c:, None], inner.M[c:, :c, None], inner.M[:c, :c])
    outer, C = _absorbed(site, outer_factor)
    # The inner parameters act through the site's cross products.
    K = np.vstack([np.eye(c), -C[..., 0] @ site.ZW[..., 0]])
    log_det_slopes = inner.log_det_slopes + np.tensordot(inner.M_slopes[..., c:, c:], C[..., 0])
    return Weighed(
        outer.M,
        inner.log_det + outer.log_det,
        structure.pack(K.T @ inner.M_slopes @ K, outer.M_slopes),
        structure.pack(log_det_slopes, outer.log_det_slopes),
    )


def _absorbed(sums: CrossProducts, factor: Floats) -> tuple[Weighed, Floats]:
    """For one level, with derivatives in every entry of Lambda; and each group's C, where V^-1 = I - Z C Z'."""
    ZZ, ZW, WW = sums
    L = factor[..., None]
    H_inverse, log_det = inverses(np.eye(len(L))[..., None] + products(L.swapaxes(0, 1), products(ZZ, L)))
    C = products(L, products(H_inverse, L.swapaxes(0, 1)))
    effects = products(C, ZW)
    # Z'V^-1 W for each group, and the sum of Z'V^-1 Z.
    P, Q = ZW - products(ZZ, effects), (ZZ - products(ZZ, products(C, ZZ))).sum(axis=-1)
    half = P[:, None] @ np.tensordot(factor.T, P, 1).swapaxes(1, 2)
    M = WW - (ZW @ effects.swapaxes(1, 2)).sum(axis=0)
    return Weighed(M, np.array(log_det), -half - half.swapaxes(2, 3), 2 * Q @ factor), C
