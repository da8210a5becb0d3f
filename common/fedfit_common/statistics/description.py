"""A Table 1's sums: each factor's counts and each number's moments, in each group."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Codes, Floats
from fedfit_common.errors import BadInput
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, numbers, statistic
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import VARIABLE_KIND_FACTOR, DescriptionStatistic, Quantities, decode

# Enough for three quartiles, each between two ranks, and too few to search for every row.
MOST_SEARCHES, MOST_RANKS, EDGES = 2, 6, 64


def _description_outputs(request: DescriptionStatistic, sizes: Sizes) -> Outputs:
    """`cells` holds each factor's table of groups by levels, end to end."""
    levels = [len(each.levels) for each in sizes.design.variables if each.kind == VARIABLE_KIND_FACTOR]
    groups = levels.pop(0) if sizes.rows.HasField("by") else sizes.sites if sizes.rows.shown else 1
    return {
        "rows": numbers(groups),
        "cells": numbers(groups * sum(levels)),
        **alike("sums squares", numbers(len(sizes.rows.layout.numbers), groups)),
        "below": numbers(*request.edges.shape),
    }


# It is judged on the pooled rows.
@statistic(_description_outputs, always_masked=True)
def description(workspace: Workspace, request: DescriptionStatistic, wanted: Collection[str]) -> Computed:
    if "below" in wanted:
        return _search(workspace, request)
    totals = _moments(workspace, request)
    if "cells" not in wanted:
        return Computed(totals)
    return Computed(totals | {"cells": _cells(workspace)}, shared={"group rows": totals["rows"]})


def _groups(workspace: Workspace) -> int:
    if workspace.chosen.HasField("by"):
        return len(workspace.design.variables[0].levels)
    return len(workspace.roster) if workspace.chosen.shown else 1


def _parts(workspace: Workspace) -> Iterator[tuple[Callable[[int], NDArray[Any]], Codes]]:
    """Each part's numbers and factors, by their places in the layout; and its rows' groups."""
    own = workspace.roster.index(workspace.site) if workspace.chosen.shown else 0
    for rows, variable in workspace.rows.variables():
        if workspace.chosen.HasField("by"):
            yield partial(lambda values, at: values(1 + at), variable), variable(0)
        else:
            yield variable, np.full(rows, own, np.int32)


def _moments(workspace: Workspace, request: DescriptionStatistic) -> Quantities:
    names, groups = workspace.chosen.layout.numbers, _groups(workspace)
    centres = decode(request.centres, (len(names), groups))
    rows, (sums, squares) = np.zeros(groups), np.zeros((2, len(names), groups))
    for variable, group in _parts(workspace):
        rows += np.bincount(group, minlength=groups)
        for number in range(len(names)):
            about = variable(number) - centres[number, group]
            sums[number] += np.bincount(group, about, groups)
            squares[number] += np.bincount(group, about**2, groups)
    return {"rows": rows, "sums": sums, "squares": squares}


def _cells(workspace: Workspace) -> Floats:
    layout, groups = workspace.chosen.layout, _groups(workspace)
    variables = workspace.design.variables[workspace.chosen.HasField("by") :]
    levels = {
        at: len(variables[at].levels) for at in range(len(layout.numbers), len(layout.numbers) + len(layout.factors))
    }
    tables = {at: np.zeros(groups * count) for at, count in levels.items()}
    for variable, group in _parts(workspace) if tables else ():
        for at, table in tables.items():
            table += np.bincount(group * levels[at] + variable(at), minlength=len(table))
    return np.concatenate([np.zeros(0), *tables.values()])


def _search(workspace: Workspace, request: DescriptionStatistic) -> Computed:
    names, groups, done = workspace.chosen.layout.numbers, _groups(workspace), workspace.state.get("searches", 0)
    ranks = Counter((each.number, each.group) for each in request.searches)
    known = all(number < len(names) and group <= groups for number, group in ranks)
    if not known or "group rows" not in workspace.pooled or done >= MOST_SEARCHES or max(ranks.values()) > MOST_RANKS:
        raise BadInput("This study may not ask for such counts.")
    edges = decode(request.edges, (len(request.searches), EDGES))
    below = np.zeros(edges.shape)
    for variable, member in _parts(workspace):
        ordered = {}
        for number, group in ranks:
            x = variable(number)
            ordered[number, group] = np.sort(x if group == groups else x[member == group])
        for row, each in enumerate(request.searches):
            below[row] += np.searchsorted(ordered[each.number, each.group], edges[row], "right")
    rows = np.append(workspace.pooled["group rows"], workspace.pooled["group rows"].sum())
    tails = [rows[each.group] * min(each.share, 1 - each.share) for each in request.searches]
    return Computed({"below": below}, state={"searches": done + 1}, tails=tails)
