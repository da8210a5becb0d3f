"""Many points in one pass over the rows: a path's lambdas, and their cross-validation folds."""

from collections.abc import Callable, Collection

import numpy as np

from fedfit_client.design.block import Block
from fedfit_client.design.risk_sets import batch_survival
from fedfit_client.design.rows import Cross, Gram, Total
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.cox import Cox
from fedfit_common.maths.quantile import Quantile
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Batch

MOST_POINTS, MOST_HESSIANS = 2500, 32
# Points are taken a few at a time, so that their rows' derivatives stay in the cache.
CELLS_AT_ONCE = 2**16


def compute(workspace: Workspace, request: Batch, wanted: Collection[str]) -> Computed:
    left_out, curved = np.array(request.left_out)[:, None], list(request.curved)
    points = decode(request.coefficients, (len(left_out), workspace.basis.size))
    if not 0 < len(points) <= MOST_POINTS or left_out.max() > workspace.matrix.cohort.model.message.folds:
        raise BadInput("The request asks for more points or folds than the study has.")
    if len(curved) > MOST_HESSIANS or max(curved, default=0) >= len(points):
        raise BadInput("The request asks for too many Hessians, or for one at a point that it does not give.")
    loss, folds = workspace.loss, workspace.folds if left_out.any() else None

    if isinstance(loss, Cox):
        survival = batch_survival(workspace.rows, loss, points, list(request.left_out), folds, curved)
        return Computed(survival, [survival["whole_loss"]])

    def summands(block: Block, eta: Floats) -> dict[str, Total | Cross | Gram]:
        totals, slopes = np.empty((len(eta), 5)), np.empty_like(eta)
        curvatures: dict[int, Floats] = {}
        at_once = max(CELLS_AT_ONCE // len(block.y), 1)
        for start in range(0, len(eta), at_once):
            some = slice(start, start + at_once)
            value, slope, curvature = loss.derivatives(block.y, eta[some])
            w = (
                np.broadcast_to(block.weight, value.shape)
                if folds is None
                else block.weight * (folds[block.span] != left_out[some])
            )
            np.multiply(w, slope, out=slopes[some])
            sums = [
                np.vecdot(w, value),
                value @ block.weight,
                w.sum(axis=1),
                np.vecdot(w, curvature),
                np.vecdot(slopes[some], slope),
            ]
            totals[some] = np.transpose(sums)
            curvatures |= {i: w[i - start] * curvature[i - start] for i in curved if start <= i < some.stop}
        found: dict[str, Total | Cross | Gram] = {"totals": Total(totals[..., None]), "gradient": Cross(slopes)}
        if curved:
            found["hessian"] = Gram(np.stack([curvatures[i] for i in curved]))
        if isinstance(loss, Quantile) and loss.scale > 0 and folds is None:
            found |= _for_quantiles(loss, block, eta, wanted)
        return found

    found = workspace.rows.sweep(points, summands)
    names = ("loss", "whole_loss", "weight", "total_curvature", "slope_squares")
    found |= dict(zip(names, found.pop("totals").T, strict=True))
    return Computed(found, [found["whole_loss"]])


def _for_quantiles(
    loss: Quantile, block: Block, eta: Floats, wanted: Collection[str]
) -> dict[str, Total | Cross | Gram]:
    y, w = block.y, block.weight
    offered: dict[str, Callable[[], Total | Cross | Gram]] = {
        "likelihood": lambda: Total(loss.likelihood_terms(y, eta, w, None)),
        "drift": lambda: Cross(w * loss.drift(y, eta)),
        "column_sums": lambda: Cross(w),
        "closeness": lambda: Gram(w * loss.closeness(eta[0], eta[-1])),
        "weight_squares": lambda: Gram(w * w),
    }
    return {name: summand() for name, summand in offered.items() if name in wanted}
