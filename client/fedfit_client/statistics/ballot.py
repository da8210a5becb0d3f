"""The site's own penalised fit: a ballot in a vote, or the lead's start in EDSL."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.block import Block
from fedfit_common.maths.penalties import Penalty
from fedfit_common.maths.site_data import Total
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.optimisers_pb2 import Ballot

MOST_FITS = 20


def compute(workspace: Workspace, request: Ballot, wanted: Collection[str]) -> Computed:
    p = workspace.p
    b = anchor = decode(request.anchor, (p,))
    penalty = Penalty.from_wire(request.penalty, p)
    penalty = replace(penalty, factors=penalty.factors * _spreads(workspace))
    ridge = np.diag(request.ridge * (penalty.factors == 0))
    base = penalty.strength / math.sqrt(workspace.matrix.cohort.rows if request.by_rows else 1)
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
    squares = moments.squares[0 if workspace.matrix.cohort.model.terms.intercept else 1, basis.kept]
    spreads = np.sqrt(squares / moments.weight) / basis.scale[basis.kept]
    return np.where(spreads > 1e-6, spreads, 1.0)


def _sigma(workspace: Workspace, b: Floats) -> float:
    def summands(block: Block, eta: Floats) -> dict[str, Total]:
        return {"squares": Total(block.weight * workspace.loss.derivatives(block.y, eta).slope ** 2)}

    return math.sqrt(workspace.rows.sweep(b, summands)["squares"] / workspace.moments.weight)
