"""The rows that a study uses at this site, and what they hold before any design is agreed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.frame import Frame, read_frame
from fedfit_client.tables import Table
from fedfit_common.columns import Codes, Column, Flags, Labels, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, evaluate, render
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.syntax import Call, unwrap
from fedfit_common.model import FEW_VALUES, LOGICAL_LEVELS, Model
from fedfit_common.wire.v1.analysis_pb2 import (
    VARIABLE_KIND_FACTOR,
    VARIABLE_KIND_MANY_VALUED,
    VARIABLE_KIND_TWO_VALUED,
    Variable,
)

MOST_CELLS = 1_000_000
MOST_CUTS = 200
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
    dropped: int = 0
    # The rows used in each of the table's parts.
    part_rows: list[int] = field(default_factory=list)
    # A bit for each row of the table: the rows used, then those on the true side of each cut, then each fold's.
    row_sets: list[Bits] = field(default_factory=list)
    # The variables that are factors, and whether each is logical.
    factors: dict[int, bool] = field(default_factory=dict)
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
        return min(
            filter(None, [self.rows, *sides, *(count for each in self.cells.values() for count in each.values())])
        )

    def variables(self, fewest_rows: int = 1) -> list[Variable]:
        """What this site knows of each variable, naming only levels with that many rows."""
        found = []
        for index in range(len(self.model.variables)):
            counts, few = self.cells[index,], index in self.values
            named = sorted(label for (label,), count in counts.items() if count >= fewest_rows)
            if index in self.factors:
                found.append(Variable(kind=VARIABLE_KIND_FACTOR, levels=named, logical=self.factors[index]))
            elif (MANY,) in counts or len(counts) > 2:
                values = sorted(value for value, count in self.values.get(index, {}).items() if count >= fewest_rows)
                found.append(Variable(kind=VARIABLE_KIND_MANY_VALUED, few_valued=few, values=values))
            else:
                found.append(Variable(kind=VARIABLE_KIND_TWO_VALUED, levels=named, few_valued=few))
        return found


def survey(table: Table, model: Model, site: str, secret: int = 0) -> Cohort:
    """`secret` decides the folds. It is the same for every study, so that repeating one makes no new row sets."""
    if len(model.cuts) > MOST_CUTS:
        raise BadInput(f"The formula has more than {MOST_CUTS} cut points and knots. Use fewer.")
    groups = [*((index,) for index in range(len(model.variables))), *model.terms.terms]
    cohort = Cohort(table, model, site, cells={group: Counter() for group in groups})
    cohort.row_sets = [np.zeros((table.rows + 7) // 8, np.uint8) for _ in range(1 + len(model.cuts) + model.folds)]
    cohort.fold_cells = [{group: Counter() for group in groups} for _ in range(model.folds)]
    cohort.values = {index: Counter() for index in range(len(model.terms.variables))}
    folds = [np.zeros(0, np.uint8)]
    for part in table.parts:
        frame = read_frame(part, model, site)
        cohort.dropped += frame.dropped
        cohort.part_rows.append(frame.rows)
        if not frame.rows:
            continue
        cohort.rows += frame.rows
        _set_bits(cohort.row_sets[0], part.start, frame.used)
        for bits, cut in zip(cohort.row_sets[1:], model.cuts, strict=False):
            side = evaluate(cut, frame.columns, frame.rows)
            assert isinstance(side, Numbers)
            chosen = frame.used.copy()
            chosen[frame.used] = side.values == 1
            _set_bits(bits, part.start, chosen)
        labels = _labels(cohort, frame)
        _count_cells(cohort, cohort.cells, labels, frame.rows)
        _count_values(cohort, frame, labels)
        if model.folds:
            fold = np.random.default_rng([secret, part.start]).integers(1, model.folds + 1, part.rows, np.uint8)
            folds.append(fold[frame.used])
            for number, (bits, cells) in enumerate(
                zip(cohort.row_sets[-model.folds :], cohort.fold_cells, strict=True), 1
            ):
                _set_bits(bits, part.start, frame.used & (fold == number))
                inside = folds[-1] == number
                _count_cells(cohort, cells, [each and each.take(inside) for each in labels], int(inside.sum()))
    for index, counts in cohort.values.items():  # from the parts in which it had no more than two
        counts.update({label: count for (label,), count in cohort.cells[index,].items() if label != MANY})
    cohort.values = {index: each for index, each in cohort.values.items() if len(each) <= FEW_VALUES}
    cohort.folds = np.concatenate(folds) if model.folds else None
    return cohort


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
        labels.append(factor or _two_values(frame.values[variable]))
    return labels


def number_behind(variable: Expr) -> Expr:
    """A spline's columns take as many values as its subject."""
    inner = unwrap(variable)
    return inputs(inner)[0] if isinstance(inner, Call) and inner.function == "ns" else variable


def _count_values(cohort: Cohort, frame: Frame, labels: Sequence[Labels | None]) -> None:
    for index, counts in list(cohort.values.items()):
        if index in cohort.factors:
            del cohort.values[index]
        elif labels[index] is None:
            number = number_behind(cohort.model.variables[index])
            column = frame.values.get(number) or evaluate(number, frame.columns, frame.rows)
            assert isinstance(column, Numbers)
            x = column.values
            # A glance at the first rows settles most columns.
            few = x.ndim == 1 and len(set(x[:64].tolist())) <= FEW_VALUES
            if few and len((found := np.unique_counts(x)).values) <= FEW_VALUES:
                counts.update({repr(float(value) + 0.0): int(count) for value, count in zip(*found, strict=True)})
            else:
                del cohort.values[index]


def _count_cells(cohort: Cohort, cells: Cells, labels: Sequence[Labels | None], rows: int) -> None:
    for group, counts in cells.items():
        sizes = [len(each.levels) if (each := labels[index]) else 1 for index in group]
        if math.prod(sizes) > MOST_CELLS:
            name = ":".join(render(cohort.model.variables[index]) for index in group)
            raise BadInput(f"`{name}` has more than {MOST_CELLS:,} cells. Merge levels, or leave the term out.")
        counts.update(_crossed([labels[index] for index in group], sizes, rows))


def _crossed(labels: Sequence[Labels | None], sizes: Sequence[int], rows: int) -> dict[tuple[str, ...], int]:
    if not any(labels):
        return {(MANY,) * len(labels): rows}
    cell = np.zeros(rows, np.intp)
    for each in filter(None, labels):
        cell = cell * len(each.levels) + each.codes
    counts = np.bincount(cell)
    filled = np.flatnonzero(counts)
    places = zip(*np.unravel_index(filled, sizes), strict=True)
    return {
        tuple(each.levels[code] if each else MANY for each, code in zip(labels, place, strict=True)): int(count)
        for place, count in zip(places, counts[filled], strict=True)
    }


def _set_bits(bits: Bits, start: int, chosen: Flags) -> None:
    packed = np.packbits(np.concatenate([np.zeros(start % 8, bool), chosen]))
    bits[start // 8 : start // 8 + len(packed)] |= packed
