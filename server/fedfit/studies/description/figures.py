"""A Table 1's figures, for all its columns in the same four rounds."""

import math
from collections.abc import Sequence

import numpy as np

from fedfit.rounds.summing import Rounds
from fedfit.solvers.order_statistics import locate
from fedfit_common.columns import Flags, Floats
from fedfit_common.studies.descriptions import BY_SITE
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Description, DescriptionStatistic, Quantities, Statistic, encode

# Rows expected on each side of a quartile, so that it is never an extreme. A site's policy can ask for more.
FEWEST_IN_TAIL = 10
SHARES = (0.25, 0.5, 0.75)
# The width of the search's last bracket, in deviations; and the most that it may be, in interquartile ranges.
PRECISION, MOST_ERROR = 1 / 900, 0.05


def figures(rounds: Rounds, numbers: int, factors: int, part: str) -> list[Description]:
    """The numbers', then the factors'. Each has all the rows first, and then each group."""
    levels = [list(each.levels) for each in rounds.design.variables if each.kind == VARIABLE_KIND_FACTOR]
    names = levels.pop(0) if len(levels) > factors else list(rounds.sites) if part == BY_SITE else []
    groups = max(len(names), 1)
    first = _sum(rounds, DescriptionStatistic(centres=encode(np.zeros((numbers, groups)))), ["rows", "cells", "sums"])
    # In the arrays, all the rows come after the groups.
    places = dict(zip([groups, *range(len(names))], ["", *names], strict=True))
    found = _numbers(rounds, first, places) if numbers else []
    ends = np.cumsum([groups * len(each) for each in levels], dtype=int)
    for own, cells in zip(levels, np.split(np.rint(first["cells"]).astype(int), ends), strict=False):
        table = np.vstack([cells.reshape(groups, -1), cells.reshape(groups, -1).sum(axis=0)])
        counted = [
            Description.Group(name=name, rows=table[at].sum(), level_rows=table[at].tolist())
            for at, name in places.items()
        ]
        found.append(Description(levels=own, groups=counted))
    return found


def _sum(rounds: Rounds, request: DescriptionStatistic, wanted: Sequence[str]) -> Quantities:
    return rounds.sum(Statistic(description=request), wanted)


def _numbers(rounds: Rounds, first: Quantities, places: dict[int, str]) -> list[Description]:
    rows, means, deviations = _moments(rounds, np.rint(first["rows"]), first["sums"])
    quartiles = _quartiles(rounds, list(places), rows, means, deviations)
    coarse = _too_coarse(quartiles, deviations)
    quartiles[coarse] = np.nan
    return [
        Description(
            too_coarse=bool(hidden.any()),
            groups=[
                Description.Group(
                    name=name, rows=round(rows[at]), mean=mean[at], deviation=deviation[at], quartiles=own[at]
                )
                for at, name in places.items()
            ],
        )
        for mean, deviation, own, hidden in zip(means, deviations, quartiles, coarse, strict=True)
    ]


def _moments(rounds: Rounds, rows: Floats, sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The squares wait for the means, so that they lose no digits."""
    centres = sums / np.maximum(rows, 1)
    squares = _sum(rounds, DescriptionStatistic(centres=encode(centres)), ["squares"])["squares"]
    overall = sums.sum(axis=1) / rows.sum()
    between = (centres - overall[:, None]) ** 2 @ rows
    squares = np.column_stack([squares, squares.sum(axis=1) + between])
    means = np.column_stack([np.where(rows > 0, centres, np.nan), overall])
    rows = np.append(rows, rows.sum())
    deviations = np.sqrt(squares / np.where(rows > 1, rows - 1, np.nan))
    # What is left of a constant column is the rounding of its mean.
    return rows, means, np.where(deviations < 1e-11 * np.abs(means), 0.0, deviations)


def _quartiles(rounds: Rounds, groups: Sequence[int], rows: Floats, means: Floats, deviations: Floats) -> Floats:
    """R's and pandas's default, to 1/900 of a deviation. By Cantelli's inequality the first brackets hold them."""
    tail = max(FEWEST_IN_TAIL, rounds.limits.min_tail)
    positions = {
        (number, group, which): 1 + (rows[group] - 1) * share
        for number in range(len(means))
        for group in groups
        for which, share in enumerate(SHARES)
        if rows[group] * min(share, 1 - share) >= tail
    }
    sought = {
        (number, group, end(at)): SHARES[which]
        for (number, group, which), at in positions.items()
        for end in (math.floor, math.ceil)
        if deviations[number, group]
    }
    found = _order_statistics(rounds, sought, means, deviations) if sought else {}
    quartiles = np.full((*means.shape, len(SHARES)), np.nan)
    for (number, group, which), at in positions.items():
        low, high = (found.get((number, group, end(at)), means[number, group]) for end in (math.floor, math.ceil))
        quartiles[number, group, which] = low + (at % 1) * (high - low)
    return quartiles


def _order_statistics(
    rounds: Rounds, sought: dict[tuple[int, int, int], float], means: Floats, deviations: Floats
) -> dict[tuple[int, int, int], float]:
    """`sought` gives the quantile behind each number, group and rank."""
    searches = [
        DescriptionStatistic.Search(number=n, group=group, share=share) for (n, group, _), share in sought.items()
    ]

    def count_below(edges: Floats) -> Floats:
        return np.rint(_sum(rounds, DescriptionStatistic(edges=encode(edges), searches=searches), ["below"])["below"])

    numbers, groups, ranks = map(list, zip(*sought, strict=True))
    centre, spread = means[numbers, groups], deviations[numbers, groups]
    values = locate(count_below, ranks, centre - 2 * spread, centre + 2 * spread, spread * PRECISION)
    return dict(zip(sought, map(_roundest, values.tolist(), (spread * PRECISION).tolist(), strict=True), strict=True))


def _roundest(middle: float, width: float) -> float:
    """The number with fewest digits in the search's last bracket, so that whole numbers come out whole."""
    finest = -math.floor(math.log10(width))
    rounded = (round(middle, digits) + 0.0 for digits in range(finest - 1, finest + 1))
    return next((each for each in rounded if abs(each - middle) <= width / 2), middle)


def _too_coarse(quartiles: Floats, deviations: Floats) -> Flags:
    """Sites allow only two rounds of search. After wild values, its last bracket is wide beside most rows' spread."""
    low, median, high = np.moveaxis(quartiles, -1, 0)
    spread, width = np.where(np.isnan(low), np.abs(median), high - low), deviations * PRECISION
    is_one_whole_number = (spread == 0) & (width < 1) & (median % 1 == 0)
    return np.asarray((width > MOST_ERROR * spread) & ~is_one_whole_number)
