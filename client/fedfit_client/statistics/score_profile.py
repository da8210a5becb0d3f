"""Moments of the rows' gradients along fixed directions, which differ between sites if their populations do."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.maths.block import Block
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.debiasing_pb2 import ScoreProfile


def compute(workspace: Workspace, request: ScoreProfile, wanted: Collection[str]) -> Computed:
    rows, loss, b = workspace.rows, workspace.loss, decode(request.coefficients, (workspace.p,))
    at = loss.totals(rows, b, ["gradient"])

    def moments(block: Block) -> Floats:
        Z = rows.columns(block)
        s = Z * block.weight * loss.derivatives(block.y, b @ Z + (0 if block.offset is None else block.offset)).slope
        # Each coordinate shows its scale; the sum, and neighbours' sums and differences, show correlation.
        beside = np.roll(s, 1, axis=0)
        overall = [np.abs(each).mean(axis=0) for each in (s, s + beside, s - beside, s.sum(axis=0, keepdims=True))]
        sizes = np.vstack([np.abs(s), *overall])
        return np.stack([sizes.sum(axis=1), (sizes**2).sum(axis=1)])

    sizes, squares = rows.fold(moments, lambda first, second: first + second)
    return Computed(at | {"rows": np.array(float(workspace.matrix.cohort.rows)), "sizes": sizes, "squares": squares})
