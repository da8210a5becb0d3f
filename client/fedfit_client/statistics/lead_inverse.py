"""De-biasing at the lead. Its inverse and its rows' gradients stay here."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.multipliers import draw
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.errors import BadInput
from fedfit_common.maths.nodewise import exact_on, nodewise_inverse, stretch
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.debiasing_pb2 import LeadInverse


def compute(workspace: Workspace, request: LeadInverse, wanted: Collection[str]) -> Computed:
    basis, rows = workspace.basis, workspace.matrix.cohort.rows
    b, factors, g = (decode(each, (basis.size,)) for each in (request.coefficients, request.factors, request.gradient))
    at = evaluate(workspace.rows, workspace.loss, b, ["information"])
    H = at["information"] / workspace.moments.weight
    theta = nodewise_inverse(H, rows, factors)
    if not request.published and np.count_nonzero(b) < rows / 3:
        theta = exact_on(b != 0, theta, H)

    if max(request.band, default=0) >= len(basis.scale):
        raise BadInput("The band names columns that the design does not have.")
    noise = decode(request.pooled_draws)
    W = noise @ theta.T
    if not (request.published or workspace.loss.has_dispersion):
        variances, spread = (request.weight * np.mean(each**2, axis=0) for each in (W, noise))
        W *= stretch(theta, H, variances, spread, workspace.moments.weight / rows)
    W = basis.original(W)
    errors = np.sqrt(np.mean(W**2, axis=0))
    if request.HasField("site_draws"):
        draws = decode(request.site_draws)
        if request.own_share:
            own = draw(workspace, b, len(draws))["draws"]
            draws = draws + request.own_share * (own[:, :-1] - own[:, -1:] * g * workspace.moments.weight / rows)
        ratios = basis.original(draws @ theta.T) / decode(request.units, errors.shape)
    else:
        # Each draw is studentised by the others, as the estimate is, so the band allows for the errors' own noise.
        ratios = W / np.sqrt(np.maximum(len(W) * errors**2 - W**2, 1e-300) / max(len(W) - 1, 1))
    maxima = np.abs(ratios[:, list(request.band)]).max(axis=1, initial=0)
    return Computed({"correction": theta @ g, "errors": errors, "maxima": maxima})
