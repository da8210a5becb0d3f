"""De-biasing at the lead. Its inverse and its rows' gradients stay here."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.multipliers import draw
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.maths.nodewise import nodewise_inverse
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.debiasing_pb2 import LeadInverse


def compute(workspace: Workspace, request: LeadInverse, wanted: Collection[str]) -> Quantities:
    basis, rows = workspace.basis, workspace.matrix.cohort.rows
    b, factors, g = (decode(each, (basis.size,)) for each in (request.coefficients, request.factors, request.gradient))
    at = evaluate(workspace.rows, workspace.loss, b, ["loss", "information"])
    workspace.admit(at["loss"])
    theta = nodewise_inverse(at["information"] / workspace.moments.weight, rows, factors)

    W = basis.original(decode(request.pooled_draws) @ theta.T)
    errors = np.sqrt(np.mean(W**2, axis=0))
    if request.HasField("site_draws"):
        draws = decode(request.site_draws)
        if request.own_share:
            own = draw(workspace, b, len(draws))["draws"]
            draws = draws + request.own_share * (own[:, :-1] - own[:, -1:] * g * workspace.moments.weight / rows)
        W = basis.original(draws @ theta.T)
    band = list(request.band)
    units = decode(request.units, errors.shape) if request.HasField("units") else errors
    return {
        "correction": theta @ g,
        "errors": errors,
        "maxima": np.abs(W[:, band] / units[band]).max(axis=1, initial=0),
    }
