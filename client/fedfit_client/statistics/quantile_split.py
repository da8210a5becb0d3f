"""This site's rows in quantile ADMM. Each has a residual r and a multiplier rho u, and both stay here."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.families.quantile import Quantile
from fedfit_common.maths.linear import inverse
from fedfit_common.maths.site_data import Cross, Summand, Total
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.optimisers_pb2 import QuantileSplit


def compute(workspace: Workspace, request: QuantileSplit, wanted: Collection[str]) -> Computed:
    loss, z = workspace.loss.at(0), decode(request.coefficients, (workspace.p,))
    if not isinstance(loss, Quantile) or not request.rho > 0:
        raise BadInput("Quantile ADMM needs the quantile family, and a rho above zero.")
    if request.published:
        return _with_local_copy(workspace, loss, z, request.rho)
    return _split(workspace, loss, z, request.rho, request.advance)


def _split(workspace: Workspace, loss: Quantile, z: Floats, rho: float, advance: bool) -> Computed:
    """The augmented Lagrangian at z, minimised over r, and its gradient."""
    n = workspace.matrix.cohort.rows
    held, last = workspace.state.get("multipliers") or (np.zeros(n), np.zeros(n))
    held, proposed = last if advance else held, np.empty(n)

    def summands(block: Block, eta: Floats) -> dict[str, Summand]:
        w, residual, old = block.weight, block.y - eta, held[block.span]
        new = proposed[block.span] = np.clip(old + rho * residual, loss.tau - 1, loss.tau)
        return {
            "loss": Total(w * loss.derivatives(block.y, eta).value),
            "lagrangian": Total(w * (new * residual - (new - old) ** 2 / (2 * rho))),
            "gradient": Cross(-w * new),
            "change": Total(w * (new - old) ** 2),
        }

    totals = workspace.rows.sweep(z, summands)
    totals["change"] = np.sqrt(totals["change"])  # a square would fall below the masks' resolution
    return Computed(totals, [totals["loss"]], state={"multipliers": (held, proposed)})


def _with_local_copy(workspace: Workspace, loss: Quantile, z: Floats, rho: float) -> Computed:
    n, weight = workspace.matrix.cohort.rows, workspace.moments.weight
    if (kept := workspace.state.get("local_copy")) is None:
        gram = loss.totals(workspace.rows, z, ["gram"])["gram"]
        kept = inverse(gram + weight * np.eye(len(z))), z, 0 * z, np.zeros(n), None
    solver, b, e, old_u, old_r = kept
    u, r = np.empty(n), np.empty(n)

    def summands(block: Block, eta: Floats) -> dict[str, Summand]:
        w, residual, span = block.weight, block.y - eta[0], block.span
        gap = 0 * residual if old_r is None else residual - old_r[span]
        u[span] = old_u[span] + gap
        clipped = np.clip(residual + u[span], (loss.tau - 1) / rho, loss.tau / rho)
        r[span] = residual + u[span] - clipped
        value = loss.derivatives(block.y, eta[1]).value
        return {"loss": Total(w * value), "push": Cross(w * clipped), "gap": Total(w * gap**2)}

    totals = workspace.rows.sweep(np.stack([b, z]), summands)
    b = b + solver @ (totals["push"] + weight * (z - e - b))
    e = e + b - z
    values = {"pull": weight * (b + e), "gap": np.sqrt(weight * totals["gap"]) + weight * np.abs(b - z).max()}
    return Computed(values, [totals["loss"]], state={"local_copy": (solver, b, e, u, r)})
