"""How many rows have an absolute residual at or below each of some edges."""

from collections.abc import Collection

import numpy as np

from fedfit_client.design.block import Block
from fedfit_client.design.rows import Total
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.statistics_pb2 import Histogram

MOST_EDGES = 512


def compute(workspace: Workspace, request: Histogram, wanted: Collection[str]) -> Quantities:
    b, edges = decode(request.coefficients, (workspace.basis.size,)), decode(request.edges).ravel()
    if len(edges) > MOST_EDGES or workspace.loss.family != "huber":
        raise BadInput("This study may not ask for such counts.")

    def summands(block: Block, eta: Floats) -> dict[str, Total]:
        below = np.searchsorted(np.sort(np.abs(block.y - eta)), edges, "right")
        return {
            "loss": Total(workspace.loss.derivatives(block.y, eta).value),
            "below": Total(below[:, None].astype(np.float64)),
        }

    totals = workspace.rows.sweep(b, summands)
    workspace.admit(totals["loss"])
    return totals
