"""One column's counts and moments in each group, or the table's counts of missing values."""

from collections.abc import Collection, Iterator

import numpy as np

from fedfit_client.design.cohort import Cohort, agreed_codes
from fedfit_client.design.frame import Frame, read_columns, read_frame
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.columns import Codes, Floats
from fedfit_common.dictionary import entries_of
from fedfit_common.errors import BadInput
from fedfit_common.formula.syntax import unwrap
from fedfit_common.model import Model, named_columns
from fedfit_common.spelling import name_key
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_FACTOR, Design
from fedfit_common.wire.v1.description_pb2 import DescriptionStatistic

# Enough for three quartiles, each between two ranks, and too few to search for every row.
MOST_SEARCHES, MOST_RANKS, MOST_EDGES = 2, 6, 64
NOT_ALLOWED = "This study may not ask for such counts."


def compute(workspace: Workspace, request: DescriptionStatistic, wanted: Collection[str]) -> Quantities:
    cohort, design = workspace.matrix.cohort, workspace.matrix.design
    if request.only_missing:
        return _missing(cohort)
    by = _grouping(cohort.model, design)
    groups, column = 1 if by is None else len(design.variables[by].levels), design.variables[-1]
    if column.kind == VARIABLE_KIND_FACTOR:
        cells = np.zeros(groups * len(column.levels))
        for frame, group in _frames(cohort, design, by):
            cell = group * len(column.levels) + _codes(frame, cohort.model, design, -1)
            cells += np.bincount(cell, minlength=len(cells))
        return {"cells": cells}
    parts = ((frame.numbers(cohort.model.variables[-1]), group) for frame, group in _frames(cohort, design, by))
    if request.HasField("edges"):
        workspace.state["searches"] = workspace.state.get("searches", 0) + 1
        if workspace.state["searches"] > MOST_SEARCHES or len(request.groups) > MOST_RANKS * (groups + 1):
            raise BadInput(NOT_ALLOWED)
        return {"below": _below(parts, request, groups).ravel()}
    centres, totals = decode(request.centres, (groups,)), np.zeros((3, groups))
    for x, group in parts:
        about = x - centres[group]
        totals += [np.bincount(group, each, groups) for each in (None, about, about**2)]
    return dict(zip(("rows", "sums", "squares"), totals, strict=True))


def _missing(cohort: Cohort) -> Quantities:
    """In the whole table, for each name in the formula. The site has checked that it serves them all."""
    message = cohort.model.message
    names = named_columns(message)
    entries = entries_of(message.dictionary)
    dictionary = {name: entries[name_key(name)] for name in names if name_key(name) in entries}
    missing = np.zeros(len(names))
    for part in cohort.table.parts:
        missing += [np.count_nonzero(read_columns(part, [name], dictionary)[name].missing()) for name in names]
    return {"table_rows": np.array(float(cohort.table.rows)), "missing": missing}


def _grouping(model: Model, design: Design) -> int | None:
    """The response is described. Groups need the term by:response, or the rules would not have judged their cells."""
    terms = model.terms
    if model.weights or terms.response_form != "single":
        raise BadInput(NOT_ALLOWED)
    if not terms.variables:
        return None
    crossed = (0, 1) in terms.terms and unwrap(terms.variables[1]) == unwrap(terms.response[0])
    if not crossed or design.variables[0].kind != VARIABLE_KIND_FACTOR:
        raise BadInput(NOT_ALLOWED)
    return 0


def _frames(cohort: Cohort, design: Design, by: int | None) -> Iterator[tuple[Frame, Codes]]:
    for part in cohort.table.parts:
        if (frame := read_frame(part, cohort.model, cohort.site)).rows:
            yield frame, np.zeros(frame.rows, np.int32) if by is None else _codes(frame, cohort.model, design, by)


def _codes(frame: Frame, model: Model, design: Design, index: int) -> Codes:
    return agreed_codes(frame.values[model.variables[index]], design.variables[index])


def _below(parts: Iterator[tuple[Floats, Codes]], request: DescriptionStatistic, groups: int) -> Floats:
    """The group after the last stands for all the rows."""
    edges = decode(request.edges, (len(request.groups), MOST_EDGES))
    below = np.zeros(edges.shape)
    for x, group in parts:
        ordered = {each: np.sort(x if each == groups else x[group == each]) for each in set(request.groups)}
        for row, each in enumerate(request.groups):
            below[row] += np.searchsorted(ordered[each], edges[row], "right")
    return below
