"""The site's step in a method that splits the problem. Whatever it keeps for each row stays here."""

from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.maths.block import Block
from fedfit_common.maths.families.quantile import Quantile
from fedfit_common.maths.linear import inverse
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.site_data import Cross, Summand, Total
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, numbers, statistic, vectors
from fedfit_common.statistics.local_solver import minimise
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import BlockSplit, Consensus, DualAscent, QuantileSplit, decode

MOST_STEPS = 100


@statistic(lambda request, sizes: {"pull": vectors(sizes.p), "products": numbers(request.keep + 1)})
def consensus(workspace: Workspace, request: Consensus, wanted: Collection[str]) -> Computed:
    """This site's step in consensus ADMM. Its vector v, and the history that Anderson mixing needs, stay here."""
    p = workspace.p
    z = decode(request.consensus, (p,))
    M = (request.rho + request.rho_per_weight * workspace.moments.weight) * np.eye(p)
    if request.preconditioned:
        M += workspace.state["own_fit"][1]
    b, vectors, residuals = workspace.state.get("consensus", (z, [], []))
    v = decode(request.mixture, (len(vectors),)) @ np.array(vectors) if request.HasField("mixture") else z

    b, at, _ = minimise(workspace.rows, workspace.family, b, M, 2 * z - v, request.tolerance)
    R = request.relaxation * (b - z)

    old = max(len(vectors) - request.keep, 0)
    vectors, residuals = [*vectors[old:], v + R], [*residuals[old:], R]
    # Scaled, since squared residuals near the end would fall below the masks' resolution.
    values = {"pull": M @ (v + R), "products": np.array(residuals) @ M @ R / request.product_unit}
    return Computed(values, [at["loss"]], state={"consensus": (b, vectors, residuals)})


def _quantile_split_outputs(request: QuantileSplit, sizes: Sizes) -> Outputs:
    return {**alike("lagrangian change gap", numbers()), **alike("gradient pull", vectors(sizes.p))}


@statistic(_quantile_split_outputs, sums_the_loss=True)
def quantile_split(workspace: Workspace, request: QuantileSplit, wanted: Collection[str]) -> Computed:
    """This site's rows in quantile ADMM. Each has a residual r and a multiplier rho u, and both stay here."""
    loss, z = workspace.loss.at(0), decode(request.coefficients, (workspace.p,))
    if not isinstance(loss, Quantile) or not request.rho > 0:
        raise BadInput("Quantile ADMM needs the quantile family, and a rho above zero.")
    if request.published:
        return _with_local_copy(workspace, loss, z, request.rho)
    return _split(workspace, loss, z, request.rho, request.advance)


def _split(workspace: Workspace, loss: Quantile, z: Floats, rho: float, advance: bool) -> Computed:
    """The augmented Lagrangian at z, minimised over r, and its gradient."""
    n = workspace.n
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
    n, weight = workspace.n, workspace.moments.weight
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


@statistic(lambda request, sizes: {"pull": vectors(sizes.p), "gap": numbers()}, sums_the_loss=True)
def block_split(workspace: Workspace, request: BlockSplit, wanted: Collection[str]) -> Computed:
    """This site's block in block splitting. Each row's linear predictor and its dual stay here."""
    loss, n, weight = workspace.loss, workspace.n, workspace.moments.weight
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


@statistic(lambda request, sizes: {"duals": vectors(sizes.p), "gap": numbers()})
def dual_ascent(workspace: Workspace, request: DualAscent, wanted: Collection[str]) -> Computed:
    """This site's subproblem in CoCoA+, solved exactly.

    The rows' duals a matter only through v = X'Wa. The best new ones are minus the rows' slopes at the c that minimises
    L(c) + v'c + n sum(ridge (c - b)^2) / 2, so a few Newton steps take the place of passes row by row.
    """
    rows, loss, p, weight = workspace.rows, workspace.loss, workspace.p, workspace.moments.weight
    b, ridge = decode(request.coefficients, (p,)), decode(request.ridge, (p,))
    c, v = workspace.state.get("duals", (b, np.zeros(p)))
    c, at, converged = minimise(rows, loss, c, np.diag(weight * ridge), b, request.tolerance, v)
    if not converged:
        raise NoFit("CoCoA's subproblem has no minimum that could be found. Use --method newton.")
    values = {"duals": -at["gradient"], "gap": np.asarray(weight * np.abs(c - b).max())}
    return Computed(values, [at["loss"]], state={"duals": (c, -at["gradient"])})
