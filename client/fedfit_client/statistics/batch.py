"""Several models in one pass over the rows, such as a path's lambdas and their cross-validation folds."""

from collections.abc import Collection

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.errors import BadInput
from fedfit_common.maths.family import Points
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Batch

MOST_POINTS, MOST_HESSIANS = 2500, 32


def compute(workspace: Workspace, request: Batch, wanted: Collection[str]) -> Computed:
    left_out, curved = list(request.left_out), list(request.curved)
    coefficients = decode(request.coefficients, (len(left_out), workspace.p))
    if not 0 < len(left_out) <= MOST_POINTS or max(left_out) > workspace.matrix.cohort.model.folds:
        raise BadInput("The request asks for more points or folds than the study has.")
    if len(curved) > MOST_HESSIANS or max(curved, default=0) >= len(left_out):
        raise BadInput("The request asks for too many Hessians, or for one at a point that it does not give.")
    points = Points(coefficients, left_out, workspace.folds if any(left_out) else None, curved)
    found = workspace.family.batch(workspace.rows, points, wanted)
    return Computed(found, [found["whole_loss"]])
