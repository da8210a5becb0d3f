"""The lead's part in CSL: its own curvature stands in for the pooled one, and never leaves."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.descent import bfgs
from fedfit_common.maths.linear import Singular
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Surrogate


def compute(workspace: Workspace, request: Surrogate, wanted: Collection[str]) -> Computed:
    p = workspace.p
    b, g = decode(request.coefficients, (p,)), decode(request.gradient, (p,))
    penalty = Penalty.from_wire(request.penalty, p)
    if request.published:
        point, losses = surrogate_minimum(workspace, penalty, b, g, request.tolerance)
        return Computed({"point": point}, losses)
    K, loss = workspace.state.get("curvature") or own_curvature(workspace, b)
    if request.HasField("move"):
        s, q = decode(request.move, (p,)), decode(request.change, (p,))
        if s @ q > 1e-10 * np.linalg.norm(s) * np.linalg.norm(q):
            bfgs(K, s, q)
    try:
        return Computed({"point": penalty.minimise(K, g, b)}, [loss], state={"curvature": (K, loss)})
    except Singular:
        raise NoFit("No fit was reached: the loss has gone flat, as under separation. Use --method newton.") from None


def own_curvature(workspace: Workspace, b: Floats) -> tuple[Floats, Floats]:
    """And the loss where it was taken."""
    at = workspace.totals(b, ["loss", "information"])
    return damped(workspace, at["information"] / workspace.moments.weight), at["loss"]


def damped(workspace: Workspace, H: Floats) -> Floats:
    """Raises H's diagonal in place, so that it is definite however few the rows."""
    moments, basis, diagonal = workspace.moments, workspace.basis, H.diagonal()
    damping = 0.001 if workspace.matrix.cohort.rows > 3 * basis.size else 0.05
    # A column that is constant here has the usual curvature in the pool.
    constant = moments.squares[0, basis.kept] <= 1e-9 * moments.weight * basis.scale[basis.kept] ** 2
    constant[0] &= not workspace.matrix.cohort.model.terms.intercept
    constant |= diagonal <= 1e-9 * diagonal.max()
    usual = np.median(diagonal[~constant]) if not constant.all() else 1.0
    H.flat[:: len(H) + 1] += damping * diagonal + constant * usual
    return H


def surrogate_minimum(
    workspace: Workspace, penalty: Penalty, b: Floats, g: Floats, tolerance: float
) -> tuple[Floats, list[Floats]]:
    """Of L_1(c) / n_1 + c'(g - G_1(b) / n_1) + penalty(c); and the losses at b and at that minimum."""
    rows, family = workspace.rows, workspace.family
    at = family.totals(rows, b, ["loss", "gradient"])
    tilt = workspace.moments.weight * g - at["gradient"]
    point, there, converged = minimise(rows, family, b, np.zeros((len(b), len(b))), b, tolerance, tilt, penalty)
    if not converged:
        raise NoFit("CSL as published diverged: the lead's surrogate has no minimum. Drop --published, or use newton.")
    return point, [at["loss"], there["loss"]]
