"""A study's first sums: counts, moments of the raw columns, and this site's part of the starting point."""

import operator
from collections.abc import Collection

import numpy as np

from fedfit_client.design.moments import OFFSET, ONES, OUTCOME
from fedfit_client.design.rows import Rows
from fedfit_client.statistics.evaluation import sample_stride
from fedfit_client.statistics.local_solver import minimise
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.families.power_variance import Gaussian
from fedfit_common.maths.linear import is_definite
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Summary

# Sums of squares outside this range would lose digits in the masks' fixed point, or overflow it.
SMALLEST_SQUARES, LARGEST_SQUARES = 1e-24, 1e34


def compute(workspace: Workspace, request: Summary, wanted: Collection[str]) -> Computed:
    cohort, moments, design = workspace.matrix.cohort, workspace.moments, workspace.matrix.design
    names = [*(column.name for column in workspace.matrix.columns), "the outcome", "the offset", "the weights"]
    for name, squares in zip(names, moments.squares[1], strict=True):
        if squares and not SMALLEST_SQUARES < squares < LARGEST_SQUARES:
            raise BadInput(f"The values of `{name}` are too large or small to sum exactly. Rescale, as in I(x / 1e9).")
    level_rows = [cohort.cells[index,][level,] for index, level in cohort.model.declared(design)]
    totals = {
        "rows": np.array(cohort.rows, np.float64),
        "dropped": np.array(cohort.dropped, np.float64),
        "weight": np.array(moments.weight),
        "sums": moments.weight * moments.mean[:ONES],
        "squares": moments.squares[1, :ONES],
        "level_rows": np.array(level_rows, np.float64),
        "level_weights": moments.weight * moments.outcome.shares,
    }
    if "spreads" in wanted:
        apart = moments.mean[:ONES] - decode(request.centres, totals["sums"].shape)
        totals["spreads"] = moments.squares[0, :ONES] + moments.weight * apart**2
    if "fractional" in wanted:
        has_fractions = workspace.rows.fold(lambda block: bool((block.weight % 1).any()), operator.or_)
        totals["fractional"] = np.array(has_fractions, np.float64)
    if "constant" in wanted:
        p = len(workspace.matrix.columns)
        at = Gaussian().totals(workspace.rows, np.zeros(p), ("loss", "gradient", "hessian"))
        totals |= {"curvature": at["hessian"], "target": -at["gradient"], "constant": at["loss"]}
    elif "curvature" in wanted:
        totals["curvature"], totals["target"] = _local_quadratic(workspace)
    if workspace.family.quadratic:  # it has no tripwire, which is what the other sites need these for
        return Computed(totals)
    outcome = [moments.weight, moments.weight * moments.mean[OUTCOME], moments.squares[1, OUTCOME]]
    return Computed(totals, shared={"outcome": np.array([cohort.size, *outcome, *totals["level_weights"]])})


def _local_quadratic(workspace: Workspace) -> tuple[Floats, Floats]:
    """A and A b - G for the raw columns, at this site's ridge fit b."""
    matrix, moments, loss = workspace.matrix, workspace.moments, workspace.loss
    p, n, intercept = len(matrix.columns), matrix.cohort.rows, matrix.cohort.model.terms.intercept
    (null,), unit, _, pull, _ = loss.null_model(moments.outcome, matrix.cohort.model.terms)
    nothing = np.zeros((p, p)), np.zeros(p)
    if not unit > 0:
        return nothing
    basis = Basis.standard(moments.mean[:p], moments.squares[0, :p] / moments.weight, intercept)
    stride, rows = Rows(matrix, basis).thinned(sample_stride(workspace))
    start = np.zeros(p)
    start[0] = intercept * (np.nan_to_num(null) - moments.mean[OFFSET])
    ridge = np.eye(p) * moments.weight / n * pull
    b, at, converged = minimise(rows, loss, start, ridge, start, (0.02 if stride == 1 else 0.15) * unit)
    # A site whose fit is unsound or steep adds nothing, which only costs the start some accuracy.
    if not converged or 2 * at["loss"] > workspace.deviance_limit or not is_definite(at["hessian"] + 1e-6 * ridge):
        return nothing

    def raw(products: Floats) -> Floats:
        return products * basis.scale + products[..., :1] * basis.centre

    return stride * raw(raw(at["hessian"]).T), stride * raw(at["hessian"] @ b - at["gradient"])
