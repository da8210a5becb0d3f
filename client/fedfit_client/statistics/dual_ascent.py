"""This site's subproblem in CoCoA+, solved exactly.

The rows' duals a matter only through v = X'Wa. The best new ones are minus the rows' slopes at the c that minimises
L(c) + v'c + n sum(ridge (c - b)^2) / 2, so a few Newton steps take the place of passes row by row.
"""

from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.errors import NoFit
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.optimisers_pb2 import DualAscent


def compute(workspace: Workspace, request: DualAscent, wanted: Collection[str]) -> Computed:
    rows, loss, p, weight = workspace.rows, workspace.loss, workspace.p, workspace.moments.weight
    b, ridge = decode(request.coefficients, (p,)), decode(request.ridge, (p,))
    c, v = workspace.state.get("duals", (b, np.zeros(p)))
    c, at, converged = minimise(rows, loss, c, np.diag(weight * ridge), b, request.tolerance, v)
    if not converged:
        raise NoFit("CoCoA's subproblem has no minimum that could be found. Use --method newton.")
    values = {"duals": -at["gradient"], "gap": weight * np.abs(c - b).max()}
    return Computed(values, [at["loss"]], state={"duals": (c, -at["gradient"])})
