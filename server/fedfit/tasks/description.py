"""The steps of a description, each a study: a survey, the counts of missing values, or one column's summary."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from fedfit.methods.order_statistics import locate
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.model import Model, named_columns
from fedfit_common.wire.arrays import Quantities, Shape, encode
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_FACTOR, VARIABLE_KIND_MANY_VALUED, Analysis, Design
from fedfit_common.wire.v1.description_pb2 import Description, DescriptionStatistic, DescriptionTask
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Needs, Opened
from fedfit_common.wire.v1.statistics_pb2 import Statistic

if TYPE_CHECKING:
    from fedfit.coordinator.rounds import Rounds

# The strict policy's cell, since the coordinator is not told the sites' own.
FEWEST_MISSING = 5
# Rows expected on each side of a quartile, so that it is never an extreme.
FEWEST_IN_TAIL = 10
SHARES = (0.25, 0.5, 0.75)


def check(analysis: Analysis) -> Needs:
    model, step = analysis.model, analysis.description.step
    if step not in (DescriptionTask.STEP_SURVEY, DescriptionTask.STEP_MISSING, DescriptionTask.STEP_SUMMARY):
        raise BadInput("The coordinator does not know this step of a description. Check fedfit's versions.")
    if model.weights or model.folds or model.family != "gaussian" or analysis.HasField("design"):
        raise BadInput("A description takes no weights, folds, family or design. Drop them.")
    if step == DescriptionTask.STEP_SURVEY and model.HasField("subset"):
        raise BadInput("A survey of the columns takes no subset. Drop it.")
    Model.from_wire(model)
    return Needs(vectors_only=True)


def conduct(rounds: "Rounds", analysis: Analysis) -> Result:
    model, design = rounds.open()
    if analysis.description.step == DescriptionTask.STEP_SURVEY:
        description = Description(surveys=[_survey(site, each) for site, each in model.opened.items()])
    elif analysis.description.step == DescriptionTask.STEP_MISSING:
        description = _missing(rounds, model)
    else:
        description = _summary(rounds, model, design)
    return Result(description=description, converged=True)


def _sum(rounds: "Rounds", request: DescriptionStatistic, **shapes: Shape) -> Quantities:
    return rounds.sum(Statistic(description=request), shapes)


def _survey(site: str, opened: Opened) -> Description.Survey:
    survey = Description.Survey(site=site, served=opened.dot, has_rows=opened.has_rows)
    if len(opened.columns) == 1:
        survey.type = opened.columns[0].type
    if len(opened.variables) == 1:
        survey.many_valued = opened.variables[0].kind == VARIABLE_KIND_MANY_VALUED
        survey.values.extend(opened.variables[0].levels)
    return survey


def _missing(rounds: "Rounds", model: Model) -> Description:
    names = named_columns(model.message)
    totals = _sum(rounds, DescriptionStatistic(only_missing=True), table_rows=(), missing=(len(names),))
    rows, counts = round(float(totals["table_rows"])), dict(zip(names, map(round, totals["missing"]), strict=True))
    shown = {
        name: count
        for name, count in counts.items()
        if not any(0 < side < FEWEST_MISSING for side in (count, rows - count))
    }
    # Small counts are taken as equal, so that the choice does not tell them apart.
    blurred = {name: count and max(count, FEWEST_MISSING - 1) for name, count in counts.items()}
    ordered = sorted(names, key=blurred.__getitem__)
    lost = accumulate(blurred[name] for name in ordered)
    fullest = {name for name, total in zip(ordered, lost, strict=True) if total <= rows / 2}
    return Description(
        # Less the rows described, it would give a hidden count away.
        table_rows=rows if len(shown) == len(names) else None,
        missing=shown,
        fullest=[name for name in names if name in fullest],
    )


def _summary(rounds: "Rounds", model: Model, design: Design) -> Description:
    """All the rows come first, then each group."""
    names = list(design.variables[0].levels) if model.terms.variables else []
    groups, column = max(len(names), 1), design.variables[-1]
    if column.kind == VARIABLE_KIND_FACTOR:
        cells = _sum(rounds, DescriptionStatistic(), cells=(groups * len(column.levels),))["cells"]
        table = np.rint(cells).astype(int).reshape(groups, -1)
        counted = zip(["", *names], [table.sum(axis=0), *table], strict=False)
        return Description(
            levels=column.levels,
            groups=[Description.Group(name=name, rows=row.sum(), level_rows=row.tolist()) for name, row in counted],
        )
    rows, means, deviations = _moments(rounds, groups)
    places = [groups, *range(len(names))]
    quartiles = _quartiles(rounds, places, rows, means, deviations)
    return Description(
        groups=[
            Description.Group(
                name=name, rows=round(rows[at]), mean=means[at], deviation=deviations[at], quartiles=quartiles[at]
            )
            for name, at in zip(["", *names], places, strict=True)
        ]
    )


def _moments(rounds: "Rounds", groups: int) -> tuple[Floats, Floats, Floats]:
    """Each group's, then those of all the rows. The squares wait for the means, so that they lose no digits."""
    first = _sum(rounds, DescriptionStatistic(centres=encode(np.zeros(groups))), rows=(groups,), sums=(groups,))
    rows = np.rint(first["rows"])
    centres = first["sums"] / np.maximum(rows, 1)
    squares = _sum(rounds, DescriptionStatistic(centres=encode(centres)), squares=(groups,))["squares"]
    mean = first["sums"].sum() / rows.sum()
    squares = np.append(squares, squares.sum() + rows @ (centres - mean) ** 2)
    rows, means = np.append(rows, rows.sum()), np.append(np.where(rows > 0, centres, np.nan), mean)
    deviations = np.sqrt(squares / np.where(rows > 1, rows - 1, np.nan))
    # What is left of a constant column is the rounding of its mean.
    return rows, means, np.where(deviations < 1e-11 * np.abs(means), 0.0, deviations)


def _quartiles(rounds: "Rounds", places: Sequence[int], rows: Floats, means: Floats, deviations: Floats) -> Floats:
    """R's and pandas's default, to 1.1% of a deviation. By Cantelli's inequality, the first brackets hold them."""
    quartiles = np.full((len(rows), len(SHARES)), np.nan)
    positions = {
        (group, which): 1 + (rows[group] - 1) * share
        for group in places
        for which, share in enumerate(SHARES)
        if rows[group] * min(share, 1 - share) >= FEWEST_IN_TAIL
    }
    sought = sorted(
        {
            (group, end(at))
            for (group, _), at in positions.items()
            if deviations[group]
            for end in (math.floor, math.ceil)
        }
    )
    found: dict[tuple[int, int], float] = {}
    if sought:
        groups, ranks = map(list, zip(*sought, strict=True))

        def count_below(edges: Floats) -> Floats:
            request = DescriptionStatistic(edges=encode(edges), groups=groups)
            return np.rint(_sum(rounds, request, below=(edges.size,))["below"]).reshape(edges.shape)

        centre, spread = means[groups], deviations[groups]
        values = locate(count_below, ranks, centre - 2 * spread, centre + 2 * spread, spread / 900)
        # Rounding is coarser than the search, so that whole numbers come out whole.
        for key, value, deviation in zip(sought, values.tolist(), spread, strict=True):
            found[key] = round(value, -math.floor(math.log10(deviation / 50))) + 0.0
    for (group, which), at in positions.items():
        low, high = (found.get((group, end(at)), means[group]) for end in (math.floor, math.ceil))
        quartiles[group, which] = low + (at % 1) * (high - low)
    return quartiles
