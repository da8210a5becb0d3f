"""The site's own lasso, de-biased with its own nodewise inverse."""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics import ballot
from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.errors import NoFit
from fedfit_common.maths.nodewise import nodewise_inverse
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import Quantities
from fedfit_common.wire.v1.debiasing_pb2 import OwnDebiased


def compute(workspace: Workspace, request: OwnDebiased, wanted: Collection[str]) -> Quantities:
    rows, loss, basis = workspace.rows, workspace.loss, workspace.basis
    n, weight, p = workspace.matrix.cohort.rows, workspace.moments.weight, basis.size
    factors, tolerance = Penalty.from_wire(request.lasso.penalty, p).factors, request.lasso.tolerance
    b = ballot.compute(workspace, request.lasso, ["estimate"])["estimate"]
    if request.refit and np.count_nonzero(b) < n / 3:
        outside = Penalty("lasso", 1e6, factors=factors * (b == 0))
        refitted = minimise(rows, loss, b, np.zeros((p, p)), b, tolerance, penalty=outside)
        b = refitted.coefficients if refitted.converged else b
    at = evaluate(rows, loss, b, ["loss", "gradient", "information", "meat"])
    workspace.admit(at["loss"])
    if (df := n - np.count_nonzero(b)) < 1:
        raise NoFit("The site's own lasso fits every one of its rows. Use --debias, with --method newton.")

    G, theta = at["gradient"], nodewise_inverse(at["information"] / weight, n, np.broadcast_to(factors, p))
    loadings = basis.original(theta.T) * basis.scale
    variances = (loadings * ((at["meat"] - np.outer(G, G) / n) @ loadings)).sum(axis=0) * n / df / weight**2
    return {"weighted_estimate": n * (b - theta @ G / weight), "weighted_variances": n**2 * variances}
