"""This site's part of the Rao confidence distribution's step."""

from collections.abc import Collection

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.maths.linear import solve
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import RaoScore


def compute(workspace: Workspace, request: RaoScore, wanted: Collection[str]) -> Computed:
    b = decode(request.coefficients, (workspace.p,))
    at = workspace.totals(b, ["loss", "gradient", *["hessian"] * request.refresh])
    A = at["hessian"] if request.refresh else workspace.state["own_fit"][1]
    weighted = solve(workspace.state["meat"], A).T
    return Computed({"score": weighted @ at["gradient"], "precision": weighted @ A}, [at["loss"]])
