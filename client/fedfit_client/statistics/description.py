"""A Table 1's sums: each factor's counts and each number's moments, in each group."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from fedfit_client.design.cohort import agreed_codes
from fedfit_client.design.frame import Frame, read_frame
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Codes, Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import Name
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.description_pb2 import DescriptionStatistic

# Enough for three quartiles, each between two ranks, and too few to search for every row.
MOST_SEARCHES, MOST_RANKS, EDGES = 2, 6, 64


def compute(workspace: Workspace, request: DescriptionStatistic, wanted: Collection[str]) -> Computed:
    if "below" in wanted:
        return _search(workspace, request)
    totals = _moments(workspace, request)
    if "cells" not in wanted:
        return Computed(totals)
    return Computed(totals | {"cells": _cells(workspace)}, shared={"group rows": totals["rows"]})


def _groups(workspace: Workspace) -> int:
    if workspace.chosen.HasField("by"):
        return len(workspace.matrix.design.variables[0].levels)
    return len(workspace.roster) if workspace.chosen.shown else 1


def _frames(workspace: Workspace) -> Iterator[tuple[Frame, Codes]]:
    """Each part's rows, with their groups."""
    cohort = workspace.matrix.cohort
    own = workspace.roster.index(cohort.site) if workspace.chosen.shown else 0
    for part in cohort.table.parts:
        if (frame := read_frame(part, cohort.model, cohort.site)).rows:
            grouped = workspace.chosen.HasField("by")
            yield frame, _codes(workspace, frame, 0) if grouped else np.full(frame.rows, own, np.int32)


def _codes(workspace: Workspace, frame: Frame, index: int) -> Codes:
    variable = workspace.matrix.cohort.model.variables[index]
    return agreed_codes(frame.values[variable], workspace.matrix.design.variables[index])


def _moments(workspace: Workspace, request: DescriptionStatistic) -> Quantities:
    names, groups = workspace.chosen.layout.numbers, _groups(workspace)
    centres = decode(request.centres, (len(names), groups))
    rows, (sums, squares) = np.zeros(groups), np.zeros((2, len(names), groups))
    for frame, group in _frames(workspace):
        rows += np.bincount(group, minlength=groups)
        for number, name in enumerate(names):
            about = frame.numbers(Name(name)) - centres[number, group]
            sums[number] += np.bincount(group, about, groups)
            squares[number] += np.bincount(group, about**2, groups)
    return {"rows": rows, "sums": sums, "squares": squares}


def _cells(workspace: Workspace) -> Floats:
    layout, groups = workspace.chosen.layout, _groups(workspace)
    first = workspace.chosen.HasField("by") + len(layout.numbers)
    variables = workspace.matrix.design.variables
    tables = {at: np.zeros(groups * len(variables[at].levels)) for at in range(first, first + len(layout.factors))}
    for frame, group in _frames(workspace) if tables else ():
        for at, table in tables.items():
            table += np.bincount(group * len(variables[at].levels) + _codes(workspace, frame, at), minlength=len(table))
    return np.concatenate([np.zeros(0), *tables.values()])


def _search(workspace: Workspace, request: DescriptionStatistic) -> Computed:
    names, groups, done = workspace.chosen.layout.numbers, _groups(workspace), workspace.state.get("searches", 0)
    ranks = Counter((each.number, each.group) for each in request.searches)
    known = all(number < len(names) and group <= groups for number, group in ranks)
    if not known or "group rows" not in workspace.pooled or done >= MOST_SEARCHES or max(ranks.values()) > MOST_RANKS:
        raise BadInput("This study may not ask for such counts.")
    edges = decode(request.edges, (len(request.searches), EDGES))
    below = np.zeros(edges.shape)
    for frame, member in _frames(workspace):
        ordered = {}
        for number, group in ranks:
            x = frame.numbers(Name(names[number]))
            ordered[number, group] = np.sort(x if group == groups else x[member == group])
        for row, each in enumerate(request.searches):
            below[row] += np.searchsorted(ordered[each.number, each.group], edges[row], "right")
    rows = np.append(workspace.pooled["group rows"], workspace.pooled["group rows"].sum())
    tails = [rows[each.group] * min(each.share, 1 - each.share) for each in request.searches]
    return Computed({"below": below}, state={"searches": done + 1}, tails=tails)
