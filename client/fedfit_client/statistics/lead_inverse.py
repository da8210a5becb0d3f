"""De-biasing at the lead. Its inverse and its rows' gradients stay here."""

import math
from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.multipliers import draw
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.nodewise import ALIASED, exact_on, nodewise_inverse, stretch
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.debiasing_pb2 import LeadInverse


def compute(workspace: Workspace, request: LeadInverse, wanted: Collection[str]) -> Computed:
    basis, rows = workspace.basis, workspace.matrix.cohort.rows
    b, factors, g = (decode(each, (basis.size,)) for each in (request.coefficients, request.factors, request.gradient))
    at = workspace.totals(b, ["information"])
    H = at["information"] / workspace.moments.weight
    theta = nodewise_inverse(H, rows, factors)
    if not request.published and np.count_nonzero(b) < rows / 3:
        theta = exact_on(b != 0, theta, H)

    if max(request.band, default=0) >= len(basis.scale):
        raise BadInput("The band names columns that the design does not have.")
    noise = decode(request.pooled_draws)
    W = noise @ theta.T
    variances, spread = (request.weight * np.mean(each**2, axis=0) for each in (W, noise))
    if not (request.published or workspace.loss.has_dispersion):
        W *= stretch(theta, H, variances, spread, workspace.moments.weight / rows)
    elsewhere = max(1 - workspace.moments.weight / request.weight, 0)
    remainder = _remainder(H, b != 0, g, spread / request.weight) * elsewhere / rows
    wider = 1.0 if request.published else math.sqrt(1 + remainder)
    W = wider * basis.original(W)
    errors = np.sqrt(np.mean(W**2, axis=0))
    # Each draw is studentised by the others, as the estimate is, so the band allows for the errors' own noise.
    ratios = W / np.sqrt(np.maximum(len(W) * errors**2 - W**2, 1e-300) / max(len(W) - 1, 1))
    values = {"correction": theta @ g, "errors": errors, "remainder": remainder, "maxima": _maxima(ratios, request)}
    if request.HasField("site_draws"):
        draws = decode(request.site_draws)
        if request.own_share:
            own = draw(workspace, b, len(draws))["draws"]
            draws = draws + request.own_share * (own[:, :-1] - own[:, -1:] * g * workspace.moments.weight / rows)
        ratios = wider * basis.original(draws @ theta.T) / decode(request.units, errors.shape)
        values["site_maxima"] = _maxima(ratios, request)
    return Computed(values)


def _remainder(H: Floats, support: Flags, g: Floats, noise: Floats) -> float:
    """About N (b - truth)' H (b - truth) / phi: the gradient that is left on the support, and the support's own noise.

    Times 1 / n - 1 / N, it is the variance that the lead's Hessian adds to an estimate, as a share of the usual one.
    """
    step = np.linalg.pinv(H[np.ix_(support, support)], ALIASED, hermitian=True) @ g[support]
    return float(g[support] @ step * np.trace(H) / max(noise.sum(), 1e-300) + support.sum())


def _maxima(ratios: Floats, request: LeadInverse) -> Floats:
    return np.asarray(np.abs(ratios[:, list(request.band)]).max(axis=1, initial=0))
