"""This site's part of the Rao confidence distribution's step."""

from collections.abc import Collection

from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.maths.linear import solve
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.statistics_pb2 import RaoScore


def compute(workspace: Workspace, request: RaoScore, wanted: Collection[str]) -> Quantities:
    b = decode(request.coefficients, (workspace.basis.size,))
    at = evaluate(workspace.rows, workspace.loss, b, ["loss", "gradient", *["hessian"] * request.refresh])
    workspace.admit(at["loss"])
    A = at["hessian"] if request.refresh else workspace.state["own_fit"][1]
    weighted = solve(workspace.state["meat"], A).T
    return {"score": weighted @ at["gradient"], "precision": weighted @ A}
