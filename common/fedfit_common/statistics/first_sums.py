"""A study's first sums: counts, moments of the raw columns, and this site's part of the starting point."""

import operator
from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.families.power_variance import Gaussian
from fedfit_common.maths.linear import is_definite
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, matrices, numbers, statistic, vectors
from fedfit_common.statistics.local_solver import minimise
from fedfit_common.statistics.pooled import sample_stride
from fedfit_common.statistics.workspace import OFFSET, ONES, OUTCOME, Computed, Workspace
from fedfit_common.wire import Summary, decode

# Sums of squares outside this range would lose digits in the masks' fixed point, or overflow it.
SMALLEST_SQUARES, LARGEST_SQUARES = 1e-24, 1e34


def _summary_outputs(request: Summary, sizes: Sizes) -> Outputs:
    """`sums`, `squares` and `spreads` end with the outcome's and the offset's."""
    return {
        **alike("rows dropped weight constant fractional repeats groups group_squares", numbers()),
        **alike("sums squares spreads", vectors(sizes.columns + 2)),
        "level_rows": numbers(sizes.declared_levels),
        "level_weights": numbers(len(sizes.layout.levels)),
        "curvature": matrices(p=sizes.columns),
        "target": vectors(sizes.columns),
    }


@statistic(_summary_outputs)
def summary(workspace: Workspace, request: Summary, wanted: Collection[str]) -> Computed:
    moments = workspace.moments
    names = [*(column.name for column in workspace.layout.columns), "the outcome", "the offset", "the weights"]
    for name, squares in zip(names, moments.squares[1], strict=True):
        if squares and not SMALLEST_SQUARES < squares < LARGEST_SQUARES:
            raise BadInput(f"The values of `{name}` are too large or small to sum exactly. Rescale, as in I(x / 1e9).")
    totals = {
        "rows": np.array(workspace.n, np.float64),
        "dropped": np.array(workspace.dropped, np.float64),
        "weight": np.array(moments.weight),
        "sums": moments.weight * moments.mean[:ONES],
        "squares": moments.squares[1, :ONES],
        "level_rows": np.array(workspace.level_rows, np.float64),
        "level_weights": moments.weight * moments.outcome.shares,
    }
    totals["repeats"] = np.array(workspace.people < workspace.n, np.float64)
    if "groups" in wanted and workspace.model.terms.group:
        sizes = np.bincount(workspace.rows.groups).astype(np.float64)
        totals["groups"], totals["group_squares"] = np.array(len(sizes), np.float64), np.array(sizes @ sizes)
    if "spreads" in wanted:
        apart = moments.mean[:ONES] - decode(request.centres, totals["sums"].shape)
        totals["spreads"] = moments.squares[0, :ONES] + moments.weight * apart**2
    if "fractional" in wanted:
        has_fractions = workspace.rows.fold(lambda block: bool((block.weight % 1).any()), operator.or_)
        totals["fractional"] = np.array(has_fractions, np.float64)
    if "constant" in wanted:
        p = len(workspace.layout.columns)
        at = Gaussian().totals(workspace.rows, np.zeros(p), ("loss", "gradient", "hessian"))
        totals |= {"curvature": at["hessian"], "target": -at["gradient"], "constant": at["loss"]}
    elif "curvature" in wanted:
        totals["curvature"], totals["target"] = _local_quadratic(workspace)
    if workspace.family.quadratic:  # it has no tripwire, which is what the other sites need these for
        return Computed(totals)
    outcome = [moments.weight, moments.weight * moments.mean[OUTCOME], moments.squares[1, OUTCOME]]
    return Computed(totals, shared={"outcome": np.array([workspace.people, *outcome, *totals["level_weights"]])})


def _local_quadratic(workspace: Workspace) -> tuple[Floats, Floats]:
    """A and A b - G for the raw columns, at this site's ridge fit b."""
    terms, moments, loss = workspace.model.terms, workspace.moments, workspace.loss
    p, n, intercept = len(workspace.layout.columns), workspace.n, terms.intercept
    (null,), unit, _, pull, _ = loss.null_model(moments.outcome, terms)
    nothing = np.zeros((p, p)), np.zeros(p)
    if not unit > 0:
        return nothing
    basis = Basis.standard(moments.mean[:p], moments.squares[0, :p] / moments.weight, intercept)
    stride, rows = workspace.rows_in(basis).thinned(sample_stride(workspace))
    start = np.zeros(p)
    start[0] = np.nan_to_num(null) - moments.mean[OFFSET] if intercept else 0
    ridge = np.eye(p) * moments.weight / n * pull
    b, at, converged = minimise(rows, loss, start, ridge, start, (0.02 if stride == 1 else 0.15) * unit)
    # A site whose fit is unsound or steep adds nothing, which only costs the start some accuracy.
    if not converged or 2 * at["loss"] > workspace.deviance_limit or not is_definite(at["hessian"] + 1e-6 * ridge):
        return nothing

    def raw(products: Floats) -> Floats:
        return products * basis.scale + products[..., :1] * basis.centre

    return stride * raw(raw(at["hessian"]).T), stride * raw(at["hessian"] @ b - at["gradient"])
