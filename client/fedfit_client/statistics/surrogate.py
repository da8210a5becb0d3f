"""The lead's part in CSL: its own curvature stands in for the pooled one, and never leaves."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.statistics_pb2 import Surrogate


def compute(workspace: Workspace, request: Surrogate, wanted: Collection[str]) -> Quantities:
    p = workspace.basis.size
    b, g = decode(request.coefficients, (p,)), decode(request.gradient, (p,))
    penalty = Penalty.from_wire(request.penalty, p)
    if request.published:
        return {"point": _surrogate_minimum(workspace, penalty, b, g, request.tolerance)}
    K = workspace.state["curvature"] if "curvature" in workspace.state else _own_curvature(workspace, b)
    if request.HasField("move"):
        s, q = decode(request.move, (p,)), decode(request.change, (p,))
        if s @ q > 1e-10 * np.linalg.norm(s) * np.linalg.norm(q):  # BFGS
            Ks = K @ s
            K = K - np.outer(Ks, Ks / (s @ Ks)) + np.outer(q, q / (s @ q))
    workspace.state["curvature"] = K
    return {"point": penalty.minimise(K, g, b)}


def _own_curvature(workspace: Workspace, b: Floats) -> Floats:
    moments, basis = workspace.moments, workspace.basis
    at = evaluate(workspace.rows, workspace.loss, b, ["loss", "information"])
    workspace.admit(at["loss"])
    H = at["information"] / moments.weight
    damping = 0.001 if workspace.matrix.cohort.rows > 3 * basis.size else 0.05
    # A column that is constant here has the usual curvature in the pool.
    constant = moments.squares[0, basis.kept] <= 1e-9 * moments.weight * basis.scale[basis.kept] ** 2
    constant[0] &= not workspace.matrix.cohort.model.terms.intercept
    return np.asarray(H + np.diag(damping * np.diag(H) + constant * np.median(np.diag(H)[~constant])))


def _surrogate_minimum(workspace: Workspace, penalty: Penalty, b: Floats, g: Floats, tolerance: float) -> Floats:
    """Of L_1(c) / n_1 + c'(g - G_1(b) / n_1) + penalty(c)."""
    rows, loss = workspace.rows, workspace.loss
    at = evaluate(rows, loss, b, ["loss", "gradient"])
    workspace.admit(at["loss"])
    tilt = workspace.moments.weight * g - at["gradient"]
    point, _, converged = minimise(rows, loss, b, np.zeros((len(b), len(b))), b, tolerance, tilt, penalty)
    if not converged:
        raise NoFit("CSL as published diverged: the lead's surrogate has no minimum. Drop --published, or use newton.")
    return point
