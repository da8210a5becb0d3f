"""The site's own penalised fit."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.block import Block
from fedfit_common.maths.nodewise import RELAXED, nodewise_inverse
from fedfit_common.maths.penalties import Penalty
from fedfit_common.maths.site_data import Total
from fedfit_common.statistics.declaration import alike, numbers, statistic, vectors
from fedfit_common.statistics.local_solver import minimise
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import Ballot, OwnDebiased, decode

MOST_FITS = 20


@statistic(lambda request, sizes: {**alike("votes estimate", vectors(sizes.p)), "strength": numbers()})
def ballot(workspace: Workspace, request: Ballot, wanted: Collection[str]) -> Computed:
    """The site's own penalised fit: a ballot in a vote, or the lead's start in EDSL."""
    p = workspace.p
    b = anchor = decode(request.anchor, (p,))
    penalty = Penalty.from_wire(request.penalty, p)
    penalty = replace(penalty, factors=penalty.factors * _spreads(workspace))
    ridge = np.diag(request.ridge * (penalty.factors == 0))
    base = penalty.strength / math.sqrt(workspace.n if request.by_rows else 1)
    strength = base * (_sigma(workspace, b) if request.by_slopes else 1)
    loss = workspace.loss.for_one_site(workspace.moments.outcome.deviation)
    for _ in range(MOST_FITS):
        penalty = replace(penalty, strength=strength)
        b, at, converged = minimise(workspace.rows, loss, b, ridge, anchor, request.tolerance, 0.0, penalty)
        strength = base * (_sigma(workspace, b) if request.by_slopes else 1)
        if abs(strength - penalty.strength) <= 0.02 * strength:
            break
    if not converged:
        raise NoFit("The site has no penalised fit of its own. Use a larger --lambda, or --method newton.")
    values = {"votes": (b != 0).astype(np.float64), "estimate": b, "strength": np.array(penalty.strength)}
    return Computed(values, [at["loss"]])


def _spreads(workspace: Workspace) -> Floats:
    """Each column's spread here, over its pooled one. A constant column keeps its whole penalty."""
    moments, basis = workspace.moments, workspace.basis
    squares = moments.squares[0 if workspace.model.terms.intercept else 1, basis.kept]
    spreads: Floats = np.sqrt(squares / moments.weight) / basis.scale[basis.kept]
    return np.where(spreads > 1e-6, spreads, 1.0)


def _sigma(workspace: Workspace, b: Floats) -> float:
    def summands(block: Block, eta: Floats) -> dict[str, Total]:
        return {"squares": Total(block.weight * workspace.loss.derivatives(block.y, eta).slope ** 2)}

    return math.sqrt(workspace.rows.sweep(b, summands)["squares"] / workspace.moments.weight)


@statistic(lambda request, sizes: {"weighted_estimate": vectors(sizes.p), "weighted_variances": vectors(sizes.columns)})
def own_debiased(workspace: Workspace, request: OwnDebiased, wanted: Collection[str]) -> Computed:
    """The site's own lasso, de-biased with its own nodewise inverse."""
    rows, loss, basis = workspace.rows, workspace.loss, workspace.basis
    n, weight, p = workspace.n, workspace.moments.weight, basis.size
    factors, tolerance = Penalty.from_wire(request.lasso.penalty, p).factors, request.lasso.tolerance
    lasso = ballot(workspace, request.lasso, ["estimate", "strength"]).values
    b = lasso["estimate"]
    if request.refit and np.count_nonzero(b) < n / 3:
        relaxed = Penalty("lasso", 1.0, factors=factors * np.where(b != 0, RELAXED * lasso["strength"], 1e6))
        refitted = minimise(rows, loss, b, np.zeros((p, p)), b, tolerance, penalty=relaxed)
        b = refitted.coefficients if refitted.converged else b
    at = loss.totals(rows, b, ["loss", "gradient", "information", "meat"])
    if (df := n - np.count_nonzero(b)) < 1:
        raise NoFit("The site's own lasso fits every one of its rows. Use --debias, with --method newton.")

    G, H = at["gradient"], at["information"] / weight
    theta, V = nodewise_inverse(H, n, np.broadcast_to(factors, p)), (at["meat"] - np.outer(G, G) / n) / weight
    loadings = (basis.original(theta.T) * basis.scale).T
    variances = np.vecdot(loadings @ V, loadings)
    variances *= n / df / weight
    values = {"weighted_estimate": n * (b - theta @ G / weight), "weighted_variances": n**2 * variances}
    return Computed(values, [at["loss"]])
