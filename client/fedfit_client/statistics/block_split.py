"""This site's block in block splitting. Each row's linear predictor and its dual stay here."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.linear import inverse
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.site_data import Cross, Summand, Total
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.optimisers_pb2 import BlockSplit

MOST_STEPS = 100


def compute(workspace: Workspace, request: BlockSplit, wanted: Collection[str]) -> Computed:
    loss, n, weight = workspace.loss, workspace.matrix.cohort.rows, workspace.moments.weight
    b = decode(request.coefficients, (workspace.p,))
    if not request.rho > 0:
        raise BadInput("Block splitting needs a rho above zero.")
    if (kept := workspace.state.get("block")) is None:
        gram = loss.totals(workspace.rows, b, ["gram"])["gram"]
        kept = inverse(np.eye(len(b)) + gram / weight), b, 0 * b, np.zeros(n), None
    solver, t, q, old_u, old_best = kept
    u, best = np.empty(n), np.empty(n)

    def summands(block: Block, eta: Floats) -> dict[str, Summand]:
        w, m, span = block.weight, eta[0], block.span
        delta = 0 * m if old_best is None else (old_best[span] - m) / 2
        u[span] = old_u[span] + delta
        best[span] = _proximal(loss, block.y, m + delta - u[span], request.rho, m)
        value = loss.derivatives(block.y, eta[1]).value
        gap = np.abs(delta) + np.abs(best[span] - m)
        return {"loss": Total(w * value), "push": Cross(w * (delta + u[span])), "gap": Total(w * gap)}

    totals = workspace.rows.sweep(np.stack([t, b]), summands)
    q = q + t - b
    t = t + solver @ (b - q - t + totals["push"] / weight)
    values = {"pull": weight * (t + q), "gap": totals["gap"] + weight * np.abs(t - b).max()}
    return Computed(values, [totals["loss"]], state={"block": (solver, t, q, u, best)})


def _proximal(loss: Loss, y: Floats, anchor: Floats, rho: float, guess: Floats) -> Floats:
    """For every row, the minimum of loss(eta) + rho (eta - anchor)^2 / 2: Newton's method, held inside a bracket."""
    eta, low, high = guess, np.full_like(guess, -np.inf), np.full_like(guess, np.inf)
    for _ in range(MOST_STEPS):
        _, slope, curvature = loss.derivatives(y, eta)
        excess = slope + rho * (eta - anchor)
        step = -excess / (curvature + rho)
        settled = np.abs(step) <= 1e-9 * (1 + np.abs(eta))
        if loss.quadratic or settled.all():
            return np.asarray(eta + step)
        low, high = np.where(excess < 0, eta, low), np.where(excess > 0, eta, high)
        trial = eta + np.clip(step, -2, 2)  # a longer step could overflow a log link
        eta = np.where(settled | ((low < trial) & (trial < high)), trial, (low + high) / 2)
    return eta
