"""A stored fit's performance at the sites. Outcomes are summed only in bins that are known to be full enough."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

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


def check(analysis: Analysis) -> Needs:
    model = Model.from_wire(analysis.model, analysis.design.dot)
    if model.loss.family not in FAMILIES:
        raise BadInput(f"A {model.loss.family} fit cannot be validated. These families can: {', '.join(FAMILIES)}.")
    if len(analysis.design.variables) != len(model.variables):
        raise BadInput("The stored design does not match the formula. Fit the model again.")
    decode(analysis.validation.coefficients, (len(model.columns(analysis.design)),))
    return Needs(vectors_only=True)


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

    def ask(shapes: Mapping[str, Shape], edges: Floats = GRID[:0], at: Sequence[float] = (0, 1)) -> Quantities:
        request = ValidationStatistic(coefficients=task.coefficients, edges=encode(edges), recalibration=encode(at))
        return rounds.sum(Statistic(validation=request, scale=task.scale), shapes)

    # The summary also gives the sites the pooled mean that their tripwires need.
    shapes: dict[str, Shape] = {"rows": (), "dropped": (), "weight": (), "sums": (p + 2,), "squares": (p + 2,)}
    try:
        summary = rounds.sum(Statistic(summary=Summary()), shapes)
    except Refused as refusal:
        hint = "\nA level that the fit never saw is refused so too: leave its rows out with --subset."
        raise Refused(f"{refusal}{hint * ('`level names`' in str(refusal))}") from None
    totals = ask({"loss": (), "squared_error": (), "predictor_moments": (3,)})
    edges = _full_bins(ask, totals["predictor_moments"])
    count = len(edges) + 1
    bins = ask(
        {"bin_rows": (count,), "bin_sums": (3, count), **({"bin_classes": (2, count)} if binomial else {})}, edges
    )

    weight, expected, observed = bins["bin_sums"].sum(axis=1)
    error = float(totals["squared_error"] / weight)
    figures = {
        "observed": observed / weight,
        "expected": expected / weight,
        "mean_deviance": 2 * totals["loss"] / weight,
    }
    figures["calibration_slope"] = _slope(ask)
    if binomial:
        figures |= {"brier": error, **_auc(bins["bin_sums"][2], bins["bin_sums"][0] - bins["bin_sums"][2])}
    else:
        variance = summary["squares"][p] / weight - (observed / weight) ** 2
        figures |= {"rmse": math.sqrt(error), "r_squared": 1 - error / variance if variance > 0 else math.nan}
    return Result(
        rows=round(float(summary["rows"])),
        rows_dropped=round(float(summary["dropped"])),
        converged=True,
        validation=Validation(figures={name: float(each) for name, each in figures.items()}, groups=_groups(bins)),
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


def _full_bins(ask: Callable[..., Quantities], moments: Floats) -> Floats:
    """Edges with a cell's worth of rows between them, found from the predictions alone."""
    mean, square = moments[1:] / moments[0]
    if square - mean**2 <= 1e-12 * square:
        return GRID[:0]
    grid: Floats = mean + math.sqrt(square - mean**2) * GRID
    rows = ask({"bin_rows": (len(grid) + 1,)}, grid)["bin_rows"].round()
    return grid[np.array(merged(rows, lambda total: bool(total >= CELL))[1:], np.intp) - 1]


def _auc(events: Floats, others: Floats) -> dict[str, float]:
    """Pairs within a bin count half, so the exact AUC is at most half their share away."""
    pairs = float(events.sum() * others.sum())
    if pairs <= 0:
        return {"auc": math.nan, "auc_bound": math.nan}
    below = np.cumsum(others) - others / 2
    return {"auc": float(events @ below) / pairs, "auc_bound": float(events @ others) / 2 / pairs}


def _groups(bins: Quantities) -> list[CalibrationGroup]:
    """About tenths of the rows, merged until each outcome class in each is empty or fills a cell."""
    rows = bins["bin_rows"].round()
    tenth = (GROUPS * (np.cumsum(rows) - rows / 2) / rows.sum()).astype(int)
    counts = np.vstack([rows, *bins.get("bin_classes", ())]).round()
    first = np.unique(tenth, return_index=True)[1]
    runs = merged(np.add.reduceat(counts, first, axis=1), lambda total: bool(((total == 0) | (total >= CELL)).all()))
    sums = np.add.reduceat(np.vstack([rows, bins["bin_sums"]]), first[runs], axis=1)
    groups = [CalibrationGroup(rows=round(n), expected=e / w, observed=o / w) for n, w, e, o in sums.T.tolist()]
    return sorted(groups, key=lambda group: group.expected)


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
