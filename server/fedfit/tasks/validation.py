"""A stored fit's performance at the sites.

The predictions alone choose some edges. Outcomes are then summed over a soft step at each, on which many rows lie, so
that no small change in the fit moves one row's outcome alone.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fedfit.methods.federation import TooFar
from fedfit.methods.problem import GLM_FAMILIES
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, Refused
from fedfit_common.maths.linear import is_definite, solve
from fedfit_common.model import Model
from fedfit_common.wire.arrays import Quantities, Shape, decode, encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Needs
from fedfit_common.wire.v1.statistics_pb2 import Statistic, Summary
from fedfit_common.wire.v1.validation_pb2 import CalibrationGroup, Validation, ValidationStatistic

if TYPE_CHECKING:
    from fedfit.coordinator.rounds import Rounds

FAMILIES = (*GLM_FAMILIES, "negative-binomial")
# The strict policy's cell, since the coordinator does not know the sites' own.
CELL = 5
GROUPS = 10
# The bins' possible edges, in standard deviations of the linear predictor about its mean.
GRID = np.linspace(-3, 3, 200)
MOST_STEPS = 20
# A step is wide enough for this many rows to lie on it, each counted by the step's slope there over its steepest.
ROWS_ON_A_STEP = 10
# The steps' possible widths, in the grid's spacings.
WIDTHS = np.geomspace(1 / 8, 512, 97)
COUNTED = ("binomial", "poisson", "negative-binomial")


class _Steps(NamedTuple):
    edges: Floats
    widths: Floats
    heights: Floats

    @classmethod
    def at(cls, edges: Floats) -> "_Steps":
        """For asking about bins alone."""
        return cls(edges, np.ones_like(edges), np.zeros_like(edges))


NO_STEPS = _Steps.at(GRID[:0])


def check(analysis: Analysis) -> Needs:
    model = Model.from_wire(analysis.model, analysis.design.dot)
    check_family(model.loss.family)
    if len(analysis.design.variables) != len(model.variables):
        raise BadInput("The stored design does not match the formula. Fit the model again.")
    decode(analysis.validation.coefficients, (len(model.columns(analysis.design)),))
    return Needs(vectors_only=True)


def check_family(family: str) -> None:
    if family not in FAMILIES:
        raise BadInput(f"A {family} fit cannot be validated. These families can: {', '.join(FAMILIES)}.")


def check_is_stored(analysis: Analysis, fit: Result | None) -> None:
    """Coefficients of the analyst's own choosing could put one person's row in a bin of their own making."""
    if fit is not None and fit.HasField("estimates"):
        stored = fit.analysis.model.formula, fit.design, encode(np.nan_to_num(decode(fit.estimates)))
        if (analysis.model.formula, analysis.design, analysis.validation.coefficients) == stored:
            return
    raise BadInput(
        f"Only a fit that this coordinator holds can be validated, and this is not {analysis.validation.fit}."
    )


def conduct(rounds: "Rounds", analysis: Analysis) -> Result:
    model, design = rounds.open()
    task, p, binomial = analysis.validation, len(model.columns(design)), model.loss.family == "binomial"

    def ask(
        shapes: Mapping[str, tuple[int, ...]],
        steps: _Steps = NO_STEPS,
        at: Sequence[float] = (0, 1),
        parting: Sequence[int] = (),
    ) -> Quantities:
        arrays = {name: encode(each) for name, each in steps._asdict().items()}
        request = ValidationStatistic(
            coefficients=task.coefficients, recalibration=encode(at), group_edges=parting, **arrays
        )
        # They travel flat, since sites would take a table that happens to be p x p for a matrix of cross products.
        flat = {name: (math.prod(shape),) for name, shape in shapes.items()}
        totals = rounds.sum(Statistic(validation=request, scale=task.scale), flat)
        return {name: totals[name].reshape(shape) for name, shape in shapes.items()}

    # The summary also gives the sites the pooled mean that their tripwires need.
    shapes: dict[str, Shape] = {"rows": (), "dropped": (), "weight": (), "sums": (p + 2,), "squares": (p + 2,)}
    try:
        summary = rounds.sum(Statistic(summary=Summary()), shapes)
    except Refused as refusal:
        if "level names" not in refusal.by.values():
            raise
        raise refusal.adding(
            "A level that the fit never saw is refused so too: leave its rows out with --subset."
        ) from None
    totals = ask({"loss": (), "squared_error": (), "predictor_moments": (3,)})
    steps, rows = _steps(ask, totals["predictor_moments"])
    weights, predicted = ask({"bin_sums": (2, len(rows))}, steps)["bin_sums"]
    parting = _group_edges(model.loss.family, rows, weights, predicted)
    ranks = {"rank_sum": (), "bin_ranks": (2, len(rows))} if binomial else {}
    steps = steps._replace(heights=np.diff(_midranks(weights)))
    sums = ask({"group_sums": (6, len(parting) + 1), **ranks}, steps, parting=parting)

    weight, expected, observed = sums["group_sums"][1:4].sum(axis=1)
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
        variance = summary["squares"][p] / weight - (observed / weight) ** 2
        figures |= {"rmse": math.sqrt(error), "r_squared": 1 - error / variance if variance > 0 else math.nan}
    return Result(
        rows=round(float(summary["rows"])),
        rows_dropped=round(float(summary["dropped"])),
        converged=True,
        validation=Validation(figures={name: float(each) for name, each in figures.items()}, groups=_groups(sums)),
    )


def merged(counts: Floats, enough: Callable[[Floats], bool]) -> list[int]:
    """The first bin of each run of bins. Every run's total is enough, unless there is only one."""
    starts, start = [], 0
    for end in range(1, counts.shape[-1] + 1):
        if enough(counts[..., start:end].sum(axis=-1)) and (
            end == counts.shape[-1] or enough(counts[..., end:].sum(axis=-1))
        ):
            starts.append(start)
            start = end
    return starts if start == counts.shape[-1] else [*starts, start]


def _steps(ask: Callable[..., Quantities], moments: Floats) -> tuple[_Steps, Floats]:
    """Steps with a cell's worth of rows between them, and those rows."""
    mean, square = moments[1:] / moments[0]
    if square - mean**2 <= 1e-12 * square:
        return NO_STEPS, moments[:1].round()
    grid: Floats = mean + math.sqrt(square - mean**2) * GRID
    rows = ask({"bin_rows": (len(grid) + 1,)}, _Steps.at(grid))["bin_rows"].round()
    starts = np.array(merged(rows, lambda total: bool(total >= CELL)))
    # In the middle of a gap, a step blurs least the tied rows on either side.
    filled = np.flatnonzero(rows)
    edges = (grid[starts[1:] - 1] + grid[filled[np.searchsorted(filled, starts[1:])] - 1]) / 2
    # Each row is taken to lie at the far end of its bin.
    far = np.maximum(np.abs(grid[:-1] - edges[:, None]), np.abs(grid[1:] - edges[:, None]))
    widths = WIDTHS * (grid[1] - grid[0])
    held = np.stack([(1 - np.tanh(far / (2 * width)) ** 2) @ rows[1:-1] for width in widths])
    enough = held >= ROWS_ON_A_STEP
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


def _group_edges(family: str, rows: Floats, weights: Floats, predicted: Floats) -> list[int]:
    """About tenths of the rows, merged until each is expected to fill a cell in each outcome class."""
    classes = [predicted] * (family in COUNTED) + [weights - predicted] * (family == "binomial")
    counts = np.vstack([rows, *(each * max(1, rows.sum() / weights.sum()) for each in classes)])
    first = np.unique((GROUPS * _midranks(rows)).astype(int), return_index=True)[1]
    return [int(start) - 1 for start in first[merged(np.add.reduceat(counts, first, axis=1), _fill_cells)][1:]]


def _groups(sums: Quantities) -> list[CalibrationGroup]:
    """Merged again by the classes observed. A nearly empty class would show how far off its nearest row lies."""
    totals = np.add.reduceat(sums["group_sums"][:4], merged(sums["group_sums"][4:], _fill_cells), axis=1)
    totals[0] = np.diff(np.cumsum(totals[0]).round(), prepend=0)
    groups = [CalibrationGroup(rows=round(n), expected=e / w, observed=o / w) for n, w, e, o in totals.T.tolist()]
    return sorted(groups, key=lambda group: group.expected)


def _fill_cells(counts: Floats) -> bool:
    return bool((counts >= CELL).all())


def _slope(ask: Callable[..., Quantities]) -> float:
    """The outcome's regression on the linear predictor, by Fisher scoring. NaN if there is none."""
    at, step, least = np.array([0.0, 1.0]), np.zeros(2), math.inf
    for _ in range(MOST_STEPS):
        # The derivatives are in the recalibrated predictor, so a step acts on that.
        trial = at + np.array([step[0] + step[1] * at[0], step[1] * at[1]])
        try:
            totals = ask({"loss": (), "slope_gradient": (2,), "slope_information": (3,)}, at=trial)
        except TooFar:
            totals = {"loss": np.array(math.inf)}
        if not totals["loss"] <= least * (1 + 1e-9):
            step = step / 2
            continue
        at, least, information = trial, float(totals["loss"]), totals["slope_information"][[[0, 1], [1, 2]]]
        if np.linalg.det(information) <= 1e-12 * information.diagonal().prod() or not is_definite(information):
            break
        step = -solve(information, totals["slope_gradient"])
        if abs(step[1]) < 1e-5 and -step @ totals["slope_gradient"] < 1e-8 * least:
            return float(at[1] * (1 + step[1]))
    return math.nan
