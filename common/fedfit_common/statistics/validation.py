"""How a fit's predictions compare with the outcomes.

Two nearly equal fits can put just one row on different sides of a sharp edge. So an outcome is only ever weighted by a
smooth function of the linear predictor, and sharp bins hold nothing but predictions.
"""

import math
from collections.abc import Callable, Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import Capability
from fedfit_common.maths.groups import merged
from fedfit_common.maths.loss import Validated
from fedfit_common.maths.site_data import Total
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, numbers, statistic
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import ValidationStatistic, decode, digest

MOST_EDGES, MOST_GROUPS = 256, 10
# This many widths from its edge, a step is 0 or 1 to rounding.
REACH = 40
# The fields of a request that decide which rows lie in each group and on each step.
CHOOSING_ROWS = ("coefficients", "edges", "widths", "group_edges", "outcome")


def _validation_outputs(request: ValidationStatistic, sizes: Sizes) -> Outputs:
    bins, groups = math.prod(request.edges.shape) + 1, len(request.group_edges) + 1
    return {
        **alike("loss squared_error rank_sum", numbers()),
        **alike("predictor_moments slope_information", numbers(3)),
        **alike("bin_sums bin_ranks", numbers(2, bins)),
        "slope_gradient": numbers(2),
        "bin_rows": numbers(bins),
        "group_sums": numbers(4, groups),
        # Releases nothing. It has the sites count the rows behind `group_sums` and `rank_sum` for each other.
        "counted": numbers(0),
    }


# It is judged on the pooled rows.
@statistic(_validation_outputs, sums_the_loss=True, always_masked=True)
def validation(workspace: Workspace, request: ValidationStatistic, wanted: Collection[str]) -> Computed:
    family, edges = workspace.family, decode(request.edges).ravel()
    if Capability.VALIDATION not in family.offers or not isinstance(family, Validated):
        raise BadInput(f"The {family.name} family cannot be validated.")
    loss, outcomes = family.validated(workspace.layout)
    if request.outcome >= len(outcomes) or len(edges) > MOST_EDGES or not (np.diff(edges) > 0).all():
        raise BadInput("This study may not ask for such counts.")
    intercept, slope = decode(request.recalibration, (2,))
    widths, heights = (decode(each, edges.shape) for each in (request.widths, request.heights))
    parting, wanted_outcomes = list(request.group_edges), not {"group_sums", "rank_sum"}.isdisjoint(wanted)
    if not (widths > 0).all() or len(parting) >= MOST_GROUPS or max(parting, default=-1) >= len(edges):
        raise BadInput("This study may not ask for such groups.")

    def summands(block: Block, eta: Floats) -> dict[str, Total]:
        y, w, bins = block.y, block.weight, np.searchsorted(edges, eta)
        rank = _ranks(eta, edges, widths, heights) if "rank_sum" in wanted else np.zeros_like(eta)
        share = _shares(eta, edges[parting], widths[parting])
        on_steps = _rows_on_steps(eta, edges, widths) if "counted" in wanted else edges
        eta = intercept + slope * eta
        mean = loss.mean(eta)
        at, powers = loss.derivatives(y, eta), np.stack([np.ones_like(eta), eta, eta**2])

        def binned(*values: Floats) -> Floats:
            return np.stack([np.bincount(bins, each, len(edges) + 1) for each in values], dtype=float)[..., None]

        # With several trials in a row, the outcomes also vary about their own share.
        within = y * (1 - y) if loss.outcome_kind == "share" else 0
        offered: dict[str, Callable[[], Floats]] = {
            "loss": lambda: w * at.value,
            "squared_error": lambda: w * ((y - mean) ** 2 + within),
            "predictor_moments": lambda: powers,
            "slope_gradient": lambda: w * at.slope * powers[:2],
            "slope_information": lambda: w * loss.information(y, eta) * powers,
            "bin_rows": lambda: binned(powers[0])[0],
            "bin_sums": lambda: binned(w, w * mean),
            "bin_ranks": lambda: binned(w * rank, w * rank**2),
            "rank_sum": lambda: w * y * rank,
            "group_sums": lambda: (np.stack([powers[0], w, w * mean, w * y]) @ share.T)[..., None],
            "counted": lambda: np.append(np.stack([y != 0, y != 1]) @ share.T, on_steps)[..., None],
        }
        return {name: Total(summand()) for name, summand in offered.items() if name in wanted or name == "loss"}

    totals = family.sweep_outcome(
        workspace.rows, decode(request.coefficients, (workspace.p,)), request.outcome, summands
    )
    steps = digest(ValidationStatistic(**{name: getattr(request, name) for name in CHOOSING_ROWS}))
    if "counted" in wanted and wanted_outcomes:
        raise BadInput("The rows behind these sums must be counted in a round of their own.")
    if "counted" in wanted:
        shared = {"groups": totals["counted"]}
        return Computed(totals | {"counted": np.zeros(0)}, [totals["loss"]], state={"steps": steps}, shared=shared)
    if not wanted_outcomes:
        return Computed(totals, [totals["loss"]])
    if workspace.state.get("steps") != steps or "groups" not in workspace.pooled:
        raise BadInput("The rows behind these sums have not been counted.")
    classes, on_steps = np.split(workspace.pooled["groups"], [2 * (len(parting) + 1)])
    classes = classes.reshape(2, -1)
    starts = merged(classes, max(request.fewest, workspace.cell))
    if "group_sums" in totals:  # a run's sums stand in its first group's place
        runs, totals["group_sums"] = np.add.reduceat(totals["group_sums"], starts, axis=1), 0 * totals["group_sums"]
        totals["group_sums"][:, starts] = runs
    cells = np.add.reduceat(classes, starts, axis=1).ravel().tolist() if len(starts) > 1 else []
    return Computed(totals, [totals["loss"]], cells=cells, steps=on_steps.tolist())


def _step(x: Floats) -> Floats:
    return np.asarray((1 + np.tanh(x / 2)) / 2)


def _shares(eta: Floats, edges: Floats, widths: Floats) -> Floats:
    """Each row's share in each group. Taking products keeps them positive where a wide step overtakes a narrow one."""
    beyond = np.cumprod(_step((eta - edges[:, None]) / widths[:, None]), axis=0)
    return -np.diff(beyond, axis=0, prepend=1.0, append=0.0)


def _rows_on_steps(eta: Floats, edges: Floats, widths: Floats) -> Floats:
    """Each row counts by the step's slope there, over its steepest."""
    ordered = np.sort(eta)
    starts, ends = np.searchsorted(ordered, [edges - REACH * widths, edges + REACH * widths])
    near = zip(starts, ends, edges, widths, strict=True)
    return np.array([np.sum(1 - np.tanh((ordered[a:b] - edge) / (2 * width)) ** 2) for a, b, edge, width in near])


def _ranks(eta: Floats, edges: Floats, widths: Floats, heights: Floats) -> Floats:
    order = np.argsort(eta)
    ordered, ranks = eta[order], np.zeros(len(eta))
    starts, ends = np.searchsorted(ordered, [edges - REACH * widths, edges + REACH * widths])
    passed = np.cumsum(np.bincount(ends, heights, len(eta) + 1))[:-1].astype(np.float64)
    for start, end, edge, width, height in zip(starts, ends, edges, widths, heights, strict=True):
        passed[start:end] += height * _step((ordered[start:end] - edge) / width)
    ranks[order] = passed
    return ranks
