"""A stored fit's performance at the sites.

The predictions alone choose some edges. Outcomes are then summed over a soft step at each, on which many rows lie, so
that no small change in the fit moves one row's outcome alone.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from fedfit.problem import OutOfRounds
from fedfit.results.validation import task_for
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.summing import Rounds
from fedfit.studies.parts import as_shown
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, Refused, TooFar
from fedfit_common.maths.descent import HALVES, line_search
from fedfit_common.maths.families import family_for, require
from fedfit_common.maths.family import Capability
from fedfit_common.maths.groups import merged
from fedfit_common.maths.linear import is_definite, solve
from fedfit_common.maths.loss import Loss, Validated
from fedfit_common.studies.entries import content_of
from fedfit_common.wire import (
    Analysis,
    CalibrationGroup,
    Quantities,
    Result,
    Statistic,
    Summary,
    Validation,
    ValidationStatistic,
    ValidationTask,
    encode,
)

VERSION = 1
# Fewer rows than this make a poor bin or group, even where the sites would allow them.
CELL = 5
GROUPS = 10
# The bins' possible edges, in standard deviations of the linear predictor about its mean.
GRID = np.linspace(-3, 3, 200)
MOST_STEPS = 20
# A step is wide enough for this many rows to lie on it, each counted by the step's slope there over its steepest.
ROWS_ON_A_STEP = 10
# The steps' possible widths, in the grid's spacings.
WIDTHS = np.geomspace(1 / 8, 512, 97)


class _Steps(NamedTuple):
    edges: Floats
    widths: Floats
    heights: Floats

    @classmethod
    def at(cls, edges: Floats) -> _Steps:
        """For asking about bins alone."""
        return cls(edges, np.ones_like(edges), np.zeros_like(edges))


NO_STEPS = _Steps.at(GRID[:0])


def check(analysis: Analysis) -> None:
    require(family_for(analysis.fitted.model), Capability.VALIDATION, "validation")


def check_is_stored(analysis: Analysis, stored: Result | None) -> None:
    """Coefficients of the analyst's own choosing could put one person's row in a bin of their own making."""
    name, asked = analysis.validation.fit, (content_of(analysis.fitted), analysis.design, analysis.validation)
    for fit in (stored, *(each.result for each in stored.parts)) if stored else ():
        if fit.HasField("estimates") and asked == (content_of(fit.analysis), fit.design, task_for(fit, name)):
            return
    raise BadInput(f"Only a fit that this coordinator holds can be validated, and this is not {name}.")


def run(sites: Conversation, analysis: Analysis) -> Result:
    return measure(Rounds(sites), as_shown(analysis))


def measure(rounds: Rounds, analysis: Analysis) -> Result:
    family, layout = rounds.model.family, rounds.model.layout(rounds.design)
    assert isinstance(family, Validated)
    # The summary also gives the sites the pooled mean that their tripwires need.
    try:
        summary = rounds.sum(Statistic(summary=Summary()), ["rows", "dropped", "weight", "sums", "squares"])
    except Refused as refusal:
        if "level names" not in refusal.by.values():
            raise
        raise refusal.adding(
            "A level that the fit never saw is refused so too: leave its rows out with --subset."
        ) from None
    loss, names = family.validated(layout)
    mean_square = float(summary["squares"][len(layout.columns)] / summary["weight"])
    found = [_one_outcome(rounds, analysis.validation, loss, place, mean_square) for place in range(len(names))]
    for each, name in zip(found, names, strict=True):
        each.name = name
    result = Result(
        analysis=analysis,
        rows=round(float(summary["rows"])),
        rows_dropped=round(float(summary["dropped"])),
        converged=True,
        validation=Validation(outcomes=found) if layout.levels else found[0],
    )
    return rounds.record(result)


def _one_outcome(rounds: Rounds, task: ValidationTask, loss: Loss, outcome: int, mean_square: float) -> Validation:
    cell, binomial = max(CELL, rounds.limits.min_cell), loss.outcome_kind == "share"

    def ask(
        wanted: Sequence[str], steps: _Steps = NO_STEPS, at: Sequence[float] = (0, 1), parting: Sequence[int] = ()
    ) -> Quantities:
        arrays = {name: encode(each) for name, each in steps._asdict().items()}
        request = ValidationStatistic(
            coefficients=task.coefficients,
            recalibration=encode(at),
            group_edges=parting,
            fewest=cell,
            outcome=outcome,
            **arrays,
        )
        return rounds.sum(Statistic(validation=request, scale=task.scale), wanted)

    totals = ask(["loss", "squared_error", "predictor_moments"])
    steps, rows = _steps(ask, totals["predictor_moments"], cell, max(ROWS_ON_A_STEP, rounds.limits.min_rows))
    weights, predicted = ask(["bin_sums"], steps)["bin_sums"]
    parting = _group_edges(loss.outcome_kind, rows, weights, predicted, cell)
    steps = steps._replace(heights=np.diff(_midranks(weights)))
    ask(["counted"], steps, parting=parting)
    sums = ask(["group_sums", "rank_sum", "bin_ranks"] if binomial else ["group_sums"], steps, parting=parting)

    weight, expected, observed = sums["group_sums"][1:].sum(axis=1)
    error = float(totals["squared_error"] / weight)
    figures = {
        "observed": observed / weight,
        "expected": expected / weight,
        "mean_deviance": 2 * totals["loss"] / weight,
    }
    figures["calibration_slope"] = _slope(ask)
    if binomial:
        figures |= {"brier": error, **_auc(sums, weights / weight, weight, observed / weight)}
    else:
        variance = mean_square - (observed / weight) ** 2
        figures |= {"rmse": math.sqrt(error), "r_squared": 1 - error / variance if variance > 0 else math.nan}
    return Validation(figures={name: float(each) for name, each in figures.items()}, groups=_groups(sums))


def _steps(ask: Callable[..., Quantities], moments: Floats, cell: int, on_a_step: float) -> tuple[_Steps, Floats]:
    """Steps with a cell's worth of rows between them, and those rows."""
    mean, square = moments[1:] / moments[0]
    if square - mean**2 <= 1e-12 * square:
        return NO_STEPS, moments[:1].round()
    grid: Floats = mean + math.sqrt(square - mean**2) * GRID
    rows = ask(["bin_rows"], _Steps.at(grid))["bin_rows"].round()
    starts = np.array(merged(rows, cell))
    # In the middle of a gap, a step blurs least the tied rows on either side.
    filled = np.flatnonzero(rows)
    edges = (grid[starts[1:] - 1] + grid[filled[np.searchsorted(filled, starts[1:])] - 1]) / 2
    # Each row is taken to lie at the far end of its bin.
    far = np.maximum(np.abs(grid[:-1] - edges[:, None]), np.abs(grid[1:] - edges[:, None]))
    widths = WIDTHS * (grid[1] - grid[0])
    held = np.stack([(1 - np.tanh(far / (2 * width)) ** 2) @ rows[1:-1] for width in widths])
    enough = held >= on_a_step
    kept = enough[-1]
    steps = _Steps.at(edges[kept])._replace(widths=widths[enough.argmax(axis=0)][kept])
    return steps, np.add.reduceat(rows, starts[np.append(True, kept)])


def _midranks(weights: Floats) -> Floats:
    """The middle of each bin, as a share of all the weight."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


def _auc(sums: Quantities, shares: Floats, weight: float, prevalence: float) -> dict[str, float]:
    """The AUC is 1/2 + cov(y, rank) / var(y). Soft ranks stand in, and Cauchy and Schwarz bound what that changes."""
    if (variance := prevalence * (1 - prevalence)) <= 1e-15:
        return {"auc": math.nan, "auc_bound": math.nan}
    soft, squares = sums["bin_ranks"] / weight
    middles, spread = _midranks(shares) - 0.5, squares.sum() - soft.sum() ** 2
    # Softening draws the ranks together, and this stretches them back.
    stretch = middles @ soft / spread if spread > 1e-12 else 0.0
    auc = 0.5 + stretch * (sums["rank_sum"] / weight - prevalence * soft.sum()) / variance
    # Both ranks rise with the prediction, so the true ones' mean square distance from the soft ones is at most this.
    distance = 1 / 12 - stretch**2 * spread
    return {
        "auc": float(np.clip(auc, 0, 1)),
        "auc_bound": min(math.sqrt(max(distance, 0) / variance), 0.5 + abs(auc - 0.5)),
    }


def _group_edges(kind: str, rows: Floats, weights: Floats, predicted: Floats, cell: int) -> list[int]:
    """About tenths of the rows, merged until each is expected to fill a cell in each outcome class."""
    classes = {"count": [predicted], "share": [predicted, weights - predicted]}.get(kind, [])
    counts = np.vstack([rows, *(each * max(1, rows.sum() / weights.sum()) for each in classes)])
    first = np.unique((GROUPS * _midranks(rows)).astype(int), return_index=True)[1]
    return [int(start) - 1 for start in first[merged(np.add.reduceat(counts, first, axis=1), cell)][1:]]


def _groups(sums: Quantities) -> list[CalibrationGroup]:
    """The sites merge them again by the classes observed, and leave zeros in the places that they emptied."""
    totals = sums["group_sums"][:, sums["group_sums"][1] > 0]
    totals[0] = np.diff(np.cumsum(totals[0]).round(), prepend=0)
    groups = [CalibrationGroup(rows=round(n), expected=e / w, observed=o / w) for n, w, e, o in totals.T.tolist()]
    return sorted(groups, key=lambda group: group.expected)


def _slope(ask: Callable[..., Quantities]) -> float:
    """The outcome's regression on the linear predictor, by Fisher scoring. NaN if there is none."""

    def totals_at(at: Floats) -> Quantities:
        return ask(["loss", "slope_gradient", "slope_information"], at=at)

    at, step, least = np.array([0.0, 1.0]), np.zeros(2), math.inf
    with suppress(TooFar, OutOfRounds):
        for _ in range(MOST_STEPS):
            at, totals = line_search(totals_at, at, step, partial(_is_below, least), HALVES[:MOST_STEPS])
            least, g, information = (
                float(totals["loss"]),
                totals["slope_gradient"],
                totals["slope_information"][[[0, 1], [1, 2]]],
            )
            if np.linalg.det(information) <= 1e-12 * information.diagonal().prod() or not is_definite(information):
                break
            # The derivatives are in the recalibrated predictor, so a step shifts and stretches that.
            shift, stretch = change = -solve(information, g)
            if abs(stretch) < 1e-5 and -change @ g < 1e-8 * least:
                return float(at[1] * (1 + stretch))
            step = np.array([shift, 0]) + stretch * at
    return math.nan


def _is_below(least: float, totals: Quantities) -> bool:
    return bool(totals["loss"] <= least * (1 + 1e-9))
