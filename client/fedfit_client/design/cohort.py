"""The rows that a study uses at this site, and what they hold before any design is agreed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.frame import Frame, read_columns, read_frame
from fedfit_client.design.groups import group_slopes, people_by_class, slope_hashes, within_limits
from fedfit_client.design.people import Headcount, People, people_in
from fedfit_client.tables import Table
from fedfit_common.columns import Codes, Column, Flags, Floats, Labels, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, evaluate, render
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.syntax import Call, unwrap
from fedfit_common.maths.grouped import Groups
from fedfit_common.model import FEW_VALUES, LOGICAL_LEVELS, Model
from fedfit_common.ordering import Places
from fedfit_common.wire import VARIABLE_KIND_FACTOR, VARIABLE_KIND_MANY_VALUED, VARIABLE_KIND_TWO_VALUED, Variable

MOST_CELLS = 1_000_000
MOST_CUTS = 200
MOST_ROW_SETS = 1000
# Stands for any value of a number that takes more than two.
MANY = "*"

Bits = NDArray[np.uint8]
Cells = dict[tuple[int, ...], Counter[tuple[str, ...]]]


@dataclass
class Cohort:
    table: Table
    model: Model
    site: str
    rows: int = 0
    # The person behind each row used, if that is known. `size`, `cells` and `values` then count people.
    people: People | None = None
    # The same for every row of the table.
    table_people: People | None = None
    # Each used row's group, and the people in each class of groups.
    groups: Groups | None = None
    group_classes: Floats | None = None
    size: int = 0
    dropped: int = 0
    # The rows used in each of the table's parts.
    part_rows: list[int] = field(default_factory=list)
    # A bit for each row of the table: the rows used, then those on the true side of each cut; then the same by fold.
    row_sets: list[Bits] = field(default_factory=list)
    # The variables that are factors, and whether each is logical.
    factors: dict[int, bool] = field(default_factory=dict)
    # The order that the source gives each factor's levels, which may be empty.
    places: dict[int, Places] = field(default_factory=dict)
    # For each variable alone and for each interaction, the rows in each combination of labels.
    cells: Cells = field(default_factory=dict)
    # The rows at each value, for each numeric predictor that has few.
    values: dict[int, Counter[str]] = field(default_factory=dict)

    # The same within each cross-validation fold, and each used row's fold, counted from 1.
    fold_cells: list[Cells] = field(default_factory=list)
    folds: NDArray[np.uint8] | None = None

    def smallest_cell(self) -> int:
        """Among the levels, interaction cells and sides of cut points that have rows."""
        beyond = [int(np.bitwise_count(bits).sum()) for bits in self.row_sets[1:]]
        sides = [abs(a - b) for a in [0, self.rows, *beyond] for b in [self.rows, *beyond]]
        return min(filter(None, [self.rows, *sides, *(*each.values() for each in self.cells.values())]))

    def variables(self, fewest_rows: int = 1) -> list[Variable]:
        """What this site knows of each variable, naming only levels with that many rows."""
        found = []
        for index in range(len(self.model.variables)):
            counts, few = self.cells[index,], index in self.values
            named = sorted(label for (label,), count in counts.items() if count >= fewest_rows)
            if index in self.factors:
                found.append(named_factor(named, self.places[index], self.factors[index]))
            elif (MANY,) in counts or len(counts) > 2:
                values = sorted(value for value, count in self.values.get(index, {}).items() if count >= fewest_rows)
                found.append(Variable(kind=VARIABLE_KIND_MANY_VALUED, few_valued=few, values=values))
            else:
                found.append(Variable(kind=VARIABLE_KIND_TWO_VALUED, levels=named, few_valued=few))
        return found


def named_factor(named: Sequence[str], places: Places, logical: bool = False) -> Variable:
    """The source's order is told only for the levels that may be named."""
    told = {level: places[level] for level in named if level in places}
    return Variable(kind=VARIABLE_KIND_FACTOR, levels=named, places=told, logical=logical)


def gather_cohort(table: Table, model: Model, site: str, secret: int = 0, people: People | None = None) -> Cohort:
    """`secret` decides the folds. It is the same for every study, so that repeating one makes no new row sets.

    Unless the table says who its `people` are, each of the model's groups is taken for one.
    """
    if len(model.cuts) > MOST_CUTS:
        raise BadInput(f"The formula has more than {MOST_CUTS} cut points and knots. Use fewer.")
    if (sets := (1 + len(model.cuts)) * (1 + model.folds)) > MOST_ROW_SETS:
        raise BadInput(f"The folds and cut points make more than {MOST_ROW_SETS:,} sets of rows. Use fewer --folds.")
    groups = people_in(table, model.terms.group.name, exact=True) if model.terms.group else None
    if groups is not None:
        table, people = within_limits(table, model, site, groups), groups if people is None else people
    crossed = [*((index,) for index in range(len(model.variables))), *model.terms.terms]
    cohort = Cohort(table, model, site, table_people=people)
    cohort.row_sets = [np.zeros((table.rows + 7) // 8, np.uint8) for _ in range(sets)]
    cells, *fold_cells = ({group: Headcount[tuple[str, ...]]() for group in crossed} for _ in range(1 + model.folds))
    values = {index: Headcount[str]() for index in range(len(model.terms.variables))}
    folds, hashes = [np.zeros(0, np.uint8)], []
    for part in table.parts:
        frame = read_frame(part, model, site)
        cohort.dropped += frame.dropped
        cohort.part_rows.append(frame.rows)
        if not frame.rows:
            continue
        cohort.rows += frame.rows
        behind = {
            name: each.take(frame.used) for name, each in read_columns(part, model.inputs, model.dictionary).items()
        }
        chosen = sides = [frame.used, *(_true_side(cut, frame, behind) for cut in model.cuts)]
        here = None if people is None else people[part.start : part.start + part.rows][frame.used]
        hashes += [slope_hashes(frame, model)] if group_slopes(model) else []
        labels = _labels(cohort, frame)
        _count_cells(model, cells, labels, frame.rows, here)
        _count_values(cohort, values, frame, labels, here)
        if model.folds:
            fold = np.random.default_rng([secret, part.start]).integers(1, model.folds + 1, part.rows, np.uint8)
            folds.append(fold[frame.used])
            for number, counts in enumerate(fold_cells, 1):
                chosen = [*chosen, *(side & (fold == number) for side in sides)]
                inside = folds[-1] == number
                within = [each and each.take(inside) for each in labels]
                _count_cells(model, counts, within, int(inside.sum()), None if here is None else here[inside])
        for bits, rows in zip(cohort.row_sets, chosen, strict=True):
            _set_bits(bits, part.start, rows)
    cohort.cells, *cohort.fold_cells = ({k: v.counts() for k, v in each.items()} for each in (cells, *fold_cells))
    cohort.values = {index: each.counts() for index, each in values.items() if len(each) <= FEW_VALUES}
    cohort.folds = np.concatenate(folds) if model.folds else None
    cohort.size = cohort.rows
    if people is not None:
        used = np.unpackbits(cohort.row_sets[0], count=table.rows).view(bool)
        cohort.people = people[used]
        cohort.size = len(np.unique(cohort.people))
        if groups is not None:
            cohort.groups = np.unique(groups[used], return_inverse=True)[1]
            if model.message.cluster:  # the sum of a few clusters' squared scores would show each
                cohort.size = min(cohort.size, len(np.bincount(cohort.groups)))
            cohort.group_classes = people_by_class(
                cohort.groups, cohort.people, np.concatenate(hashes) if hashes else None
            )
    return cohort


def _true_side(cut: Expr, frame: Frame, behind: dict[str, Column]) -> Flags:
    side, chosen = evaluate(cut, frame.columns | behind, frame.rows), frame.used.copy()
    assert isinstance(side, Numbers)
    chosen[frame.used] = side.values == 1
    return chosen


def as_factor(value: Column) -> Labels | None:
    if isinstance(value, Labels):
        return value
    return Labels(value.values.astype(np.int32), LOGICAL_LEVELS) if value.logical else None


def agreed_codes(value: Column, agreed: Variable) -> Codes:
    """Each row's place among a factor's agreed levels, or -1. Levels are matched by name, never by position."""
    factor = as_factor(value)
    assert factor is not None
    places = {level: code for code, level in enumerate(agreed.levels)}
    return np.array([places.get(level, -1) for level in factor.levels], np.int32)[factor.codes]


def _two_values(value: Column) -> Labels | None:
    assert isinstance(value, Numbers)
    x = value.values
    if x.ndim > 1 or len(set(x[:16].tolist())) > 2:
        return None
    differs = x != x[0]
    second = x[np.argmax(differs)]
    if (differs & (x != second)).any():
        return None
    return Labels(differs.astype(np.int32), (repr(float(x[0]) + 0.0), repr(float(second) + 0.0)))


def _labels(cohort: Cohort, frame: Frame) -> list[Labels | None]:
    labels: list[Labels | None] = []
    for index, variable in enumerate(cohort.model.variables):
        if factor := as_factor(frame.values[variable]):
            cohort.factors[index] = isinstance(frame.values[variable], Numbers)
            cohort.places[index] = factor.places
        labels.append(factor or _two_values(frame.values[variable]))
    return labels


def number_behind(variable: Expr) -> Expr:
    """A spline's or a polynomial's columns take as many values as its subject."""
    inner = unwrap(variable)
    return inputs(inner)[0] if isinstance(inner, Call) and inner.function in ("ns", "poly") else variable


def _count_values(
    cohort: Cohort,
    values: dict[int, Headcount[str]],
    frame: Frame,
    labels: Sequence[Labels | None],
    people: People | None,
) -> None:
    for index, counts in list(values.items()):
        if index in cohort.factors:
            few = None
        elif (few := labels[index]) is None:
            number = number_behind(cohort.model.variables[index])
            few = few_values(frame.values.get(number) or evaluate(number, frame.columns, frame.rows))
        if few is None:
            del values[index]
        else:
            count_levels(counts, few, people)


def few_values(column: Column) -> Labels | None:
    assert isinstance(column, Numbers)
    x = column.values
    if x.ndim > 1 or len(set(x[:64].tolist())) > FEW_VALUES:  # a glance at the first rows settles most columns
        return None
    if len(distinct := np.unique(x)) > FEW_VALUES:
        return None
    return Labels(np.searchsorted(distinct, x).astype(np.int32), tuple(repr(each + 0.0) for each in distinct.tolist()))


def count_levels(counts: Headcount[str], labels: Labels, people: People | None) -> None:
    rows = np.bincount(labels.codes)
    filled = np.flatnonzero(rows)
    counts.add([labels.levels[code] for code in filled], rows[filled].tolist(), labels.codes, people)


def _count_cells(
    model: Model,
    cells: dict[tuple[int, ...], Headcount[tuple[str, ...]]],
    labels: Sequence[Labels | None],
    rows: int,
    people: People | None,
) -> None:
    for group, counts in cells.items() if rows else ():
        crossed = [labels[index] for index in group]
        sizes = [len(each.levels) if each else 1 for each in crossed]
        if math.prod(sizes) > MOST_CELLS:
            name = ":".join(render(model.variables[index]) for index in group)
            raise BadInput(f"`{name}` has more than {MOST_CELLS:,} cells. Merge levels, or leave the term out.")
        cell = np.broadcast_to(np.intp(0), rows)
        for each in filter(None, crossed):
            cell = cell * len(each.levels) + each.codes
        in_cell = np.bincount(cell) if any(crossed) else np.array([rows])
        filled = np.flatnonzero(in_cell)
        keys = [
            tuple(each.levels[code] if each else MANY for each, code in zip(crossed, place, strict=True))
            for place in zip(*np.unravel_index(filled, sizes), strict=True)
        ]
        counts.add(keys, in_cell[filled].tolist(), cell, people)


def _set_bits(bits: Bits, start: int, chosen: Flags) -> None:
    packed = np.packbits(np.concatenate([np.zeros(start % 8, bool), chosen]))
    bits[start // 8 : start // 8 + len(packed)] |= packed
