"""Each original coefficient's precision from this site's rows alone, in units of its column's pooled scale."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.statistics_pb2 import OwnErrors


def compute(workspace: Workspace, request: OwnErrors, wanted: Collection[str]) -> Quantities:
    basis = workspace.basis
    at = evaluate(
        workspace.rows, workspace.loss, decode(request.coefficients, (basis.size,)), ["loss", "information", "meat"]
    )
    workspace.admit(at["loss"])
    sizes, directions = np.linalg.eigh(at["information"])
    seen = sizes > 1e-9 * sizes[-1]
    loadings = basis.original(directions.T) * basis.scale
    estimable = (loadings[~seen] ** 2).sum(axis=0) < 1e-10 * (loadings**2).sum(axis=0)
    influence = directions[:, seen] @ (loadings[seen] / sizes[seen, None])
    variance = (loadings[seen] ** 2 / sizes[seen, None]).sum(axis=0)
    precision = np.divide(1, variance, np.zeros_like(variance), where=estimable)
    return {
        "precision": precision,
        "robust_precision": precision**2 * (influence * (at["meat"] @ influence)).sum(axis=0),
    }
