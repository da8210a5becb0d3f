"""An exchangeable GEE's sums, with Pearson residuals e and rows D = x (dmu/deta) / sqrt(variance)."""

from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.block import Block
from fedfit_common.maths.grouped import group_sums, linear_predictor
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, matrices, numbers, statistic, vectors
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import WorkingSums, decode


def _outputs(request: WorkingSums, sizes: Sizes) -> Outputs:
    """`pairs` is the sum of e_i e_j over the pairs of different rows in one group."""
    return {
        **alike("pearson pairs", numbers()),
        "score": vectors(sizes.p),
        **alike("information meat", matrices(p=sizes.p)),
    }


@statistic(_outputs, sums_the_loss=True)
def working_sums(workspace: Workspace, request: WorkingSums, wanted: Collection[str]) -> Computed:
    """A group of n rows has an inverse correlation in proportion to I - c 11', for c = alpha / (1 + (n - 1) alpha)."""
    b, alpha, loss, rows = (
        decode(request.coefficients, (workspace.p,)),
        request.correlation,
        workspace.loss,
        workspace.rows,
    )

    def by_row(block: Block) -> Floats:
        X = rows.columns(block)
        eta = linear_predictor(block, X, b)
        root = np.sqrt(loss.information(block.y, eta))
        e = np.divide(-loss.derivatives(block.y, eta).slope, root, out=np.zeros_like(root), where=root > 0)
        return np.vstack([e, e**2, X * root, X * (root * e)])

    n, at = np.bincount(rows.groups), workspace.totals(b, ["loss", "information"])
    if not (alpha < 1 and 1 + (n.max() - 1) * alpha > 0):
        raise NoFit("No fit exists: the rows' correlation is beyond what a group can have. Use --cluster on its own.")
    (e, squares), D, De = np.split(group_sums(rows, by_row), [2, 2 + workspace.p])
    c = alpha / (1 + (n - 1) * alpha)
    U = De - c * D * e
    values = {
        "score": U.sum(axis=1),
        "meat": U @ U.T,
        "information": at["information"] - (c * D) @ D.T,
        "pearson": squares.sum(),
        "pairs": (e**2 - squares).sum(),
    }
    return Computed(values, [at["loss"]])
