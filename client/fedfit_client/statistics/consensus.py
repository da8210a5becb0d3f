"""This site's step in consensus ADMM. Its vector v, and the history that Anderson mixing needs, stay here."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Consensus


def compute(workspace: Workspace, request: Consensus, wanted: Collection[str]) -> Computed:
    p = workspace.p
    z = decode(request.consensus, (p,))
    M = (request.rho + request.rho_per_weight * workspace.moments.weight) * np.eye(p)
    if request.preconditioned:
        M += workspace.state["own_fit"][1]
    b, vectors, residuals = workspace.state.get("consensus", (z, [], []))
    v = decode(request.mixture, (len(vectors),)) @ np.array(vectors) if request.HasField("mixture") else z

    b, at, _ = minimise(workspace.rows, workspace.family, b, M, 2 * z - v, request.tolerance)
    R = request.relaxation * (b - z)

    old = max(len(vectors) - request.keep, 0)
    vectors, residuals = [*vectors[old:], v + R], [*residuals[old:], R]
    # Scaled, since squared residuals near the end would fall below the masks' resolution.
    values = {"pull": M @ (v + R), "products": np.array(residuals) @ M @ R / request.product_unit}
    return Computed(values, [at["loss"]], state={"consensus": (b, vectors, residuals)})
