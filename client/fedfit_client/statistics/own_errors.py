"""Each original coefficient's precision from this site's rows alone, in units of its column's pooled scale."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import OwnErrors


def compute(workspace: Workspace, request: OwnErrors, wanted: Collection[str]) -> Computed:
    basis = workspace.basis
    wanted = ["information", "meat", *["gram"] * workspace.loss.can_separate]
    at = evaluate(workspace.rows, workspace.loss, decode(request.coefficients, (basis.size,)), wanted)
    if workspace.loss.can_separate and _flat(at["information"], at["gram"]):
        raise NoFit(
            "No fit exists, because of separation: some outcomes are predicted perfectly, so the estimates grow "
            "without bound. Merge levels, or drop a term."
        )
    sizes, directions = np.linalg.eigh(at["information"])
    seen = sizes > 1e-9 * sizes[-1]
    loadings = basis.original(directions.T) * basis.scale
    estimable = (loadings[~seen] ** 2).sum(axis=0) < 1e-10 * (loadings**2).sum(axis=0)
    influence = directions[:, seen] @ (loadings[seen] / sizes[seen, None])
    variance = (loadings[seen] ** 2 / sizes[seen, None]).sum(axis=0)
    precision = np.divide(1, variance, np.zeros_like(variance), where=estimable)
    robust = precision**2 * (influence * (at["meat"] @ influence)).sum(axis=0)
    return Computed({"precision": precision, "robust_precision": robust})


def _flat(information: Floats, gram: Floats) -> bool:
    """Whether the loss has no curvature left in a direction in which the rows do vary."""
    sizes, directions = np.linalg.eigh(gram)
    varying = sizes > 1e-6 * sizes[-1]
    white = directions[:, varying] / np.sqrt(sizes[varying])
    curvatures = np.linalg.eigvalsh(white.T @ information @ white)
    return bool(curvatures.size and curvatures[0] < 1e-7 * curvatures[-1])
