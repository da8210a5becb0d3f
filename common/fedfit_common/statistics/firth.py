"""What Firth's penalty adds to a logistic regression's derivatives."""

import operator
from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.families import require
from fedfit_common.maths.family import Capability
from fedfit_common.maths.grouped import linear_predictor
from fedfit_common.statistics.declaration import Outputs, Sizes, matrices, statistic, vectors
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import Leverages, decode


def _outputs(request: Leverages, sizes: Sizes) -> Outputs:
    return {"gradient": vectors(sizes.p), "hessian": matrices(p=sizes.p)}


@statistic(_outputs)
def leverages(workspace: Workspace, request: Leverages, wanted: Collection[str]) -> Computed:
    """With leverages h, the gradient X'h (mu - 1/2); and X'diag(h mu (1 - mu))X, its derivative if h stood still."""
    require(loss := workspace.loss, Capability.FIRTH, "--firth")
    rows, p = workspace.rows, workspace.p
    b, V = decode(request.coefficients, (p,)), decode(request.inverse, (p, p))

    def summed(block: Block) -> Floats:
        X = rows.columns(block)
        at = loss.derivatives(block.y, linear_predictor(block, X, b))
        spread = block.weight * (V @ X * X).sum(axis=0)
        h = spread * at.curvature
        if not np.all((h > -1e-6) & (h < 1 + 1e-6)):
            raise BadInput("The request's matrix is not the inverse of the pooled information.")
        return np.vstack([X @ (-spread * loss.curvature_slope(block.y, at) / 2), (X * (h * at.curvature)) @ X.T])

    totals = rows.fold(summed, operator.add)
    return Computed({"gradient": totals[0], "hessian": totals[1:]})
