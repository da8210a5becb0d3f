"""The site's own lasso, de-biased with its own nodewise inverse."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics import ballot
from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.errors import NoFit
from fedfit_common.maths.nodewise import RELAXED, nodewise_inverse
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.v1.debiasing_pb2 import OwnDebiased


def compute(workspace: Workspace, request: OwnDebiased, wanted: Collection[str]) -> Computed:
    rows, loss, basis = workspace.rows, workspace.loss, workspace.basis
    n, weight, p = workspace.matrix.cohort.rows, workspace.moments.weight, basis.size
    factors, tolerance = Penalty.from_wire(request.lasso.penalty, p).factors, request.lasso.tolerance
    lasso = ballot.compute(workspace, request.lasso, ["estimate", "strength"]).values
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
