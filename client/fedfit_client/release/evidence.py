"""What the rules look at: this site's own facts, and counts that add up over sites."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedfit_client.design.cohort import Cells, Cohort, number_behind
from fedfit_client.design.moments import OUTCOME, Moments
from fedfit_client.release.row_sets import Overlaps
from fedfit_common.columns import Floats
from fedfit_common.formula import Expr, ModelColumn, names_in, render
from fedfit_common.maths.loss import Loss
from fedfit_common.model import Model
from fedfit_common.spelling import name_key
from fedfit_common.trust.rings import MOST_SITES
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_MANY_VALUED, Design

# With no more columns than this, a method's vectors are taken to add up to a matrix.
REBUILDABLE_COLUMNS = 200


class Term(NamedTuple):
    """What a refusal names, and the table's columns behind it."""

    label: str
    columns: frozenset[str]

    @classmethod
    def of(cls, expressions: Sequence[Expr], label: str = "") -> "Term":
        columns = frozenset(name_key(name) for each in expressions for name in names_in(each))
        return cls(label or ":".join(map(render, expressions)), columns)


@dataclass(frozen=True)
class Counts:
    """One site's, or the total over several."""

    rows: Floats
    cells: Floats
    # Each column's sums of squares, to four binary digits.
    squares: Floats
    # Rows in each pair of row sets.
    overlaps: Floats
    # For each earlier row set, the rows in it or in this study's but not both, by level.
    differences: Floats
    # For a Cox model, the events that had enough rows at risk. Otherwise empty.
    events: Floats

    def flat(self) -> Floats:
        return np.concatenate([each.ravel() for each in self._parts()])

    def like(self, flat: Floats) -> "Counts":
        own = self._parts()
        pieces = np.split(flat, np.cumsum([each.size for each in own])[:-1])
        return Counts(*(piece.reshape(each.shape) for piece, each in zip(pieces, own, strict=True)))

    def _parts(self) -> tuple[Floats, ...]:
        return self.rows, self.cells, self.squares, self.overlaps, self.differences, self.events


@dataclass(frozen=True)
class Facts:
    """These never leave the site, except as `counts`."""

    counts: Counts
    loss: Loss
    whole: Term
    # Each term, and where its cells end in counts.cells.
    cell_terms: Sequence[tuple[Term, int]]
    columns: int
    # Whether a p x p matrix leaves, or could be rebuilt from what does.
    matrices: bool
    moments: Moments | None
    moment_terms: Sequence[Term]
    overlaps: Overlaps
    # Each term, and where its cells end in counts.differences.
    difference_terms: Sequence[tuple[Term, int]]
    # Whether a Cox model has any event here, with however few at risk.
    has_events: bool


def joined(tables: Sequence[tuple[Term, Floats]]) -> tuple[Floats, list[tuple[Term, int]]]:
    """The tables end to end, and where each term's ends."""
    ends = np.cumsum([len(table) for _, table in tables], dtype=int).tolist()
    flat = np.concatenate([np.zeros(0), *(table for _, table in tables)])
    return flat, list(zip((term for term, _ in tables), ends, strict=True))


def whole_model(model: Model) -> Term:
    return Term.of([*model.expressions, *([model.subset] if model.subset else [])], "the model")


def gather(
    cohort: Cohort,
    design: Design,
    moments: Moments | None,
    overlaps: Overlaps,
    differences: Sequence[tuple[Term, Floats]],
    matrices: bool,
    by: Design | None = None,
) -> Facts:
    """Cells are counted by the levels in `by`, or else by the design's."""
    model = cohort.model
    tables = list(_cell_tables(model, cohort.cells, design if by is None else by))
    for cells in cohort.fold_cells:
        within = _cell_tables(model, cells, design if by is None else by)
        tables += [(term._replace(label=f"{term.label}, within a fold"), table) for term, table in within]
    columns = model.columns(design)
    tables += _value_tables(cohort, design if by is None else by, columns)
    squares, events, moment_terms = np.zeros(0), np.zeros(0), []
    if moments is not None:
        if model.loss.family == "cox":
            events = moments.classes
        else:
            tables.append((Term.of(model.terms.response), moments.classes))
        fraction, exponent = np.frexp(moments.squares)
        squares = np.ldexp(np.floor(16 * fraction) / 16, exponent)
        moment_terms = _moment_terms(cohort, columns)
    flat, cell_terms = joined(tables)
    differing, difference_terms = joined(differences)
    return Facts(
        Counts(np.array([float(cohort.rows)]), flat, squares, overlaps.gram, differing, events),
        model.loss,
        whole_model(model),
        cell_terms,
        len(columns),
        matrices or len(columns) <= REBUILDABLE_COLUMNS,
        moments,
        moment_terms,
        overlaps,
        difference_terms,
        bool(moments and len(events) and moments.mean[OUTCOME] > 0),
    )


def _cell_tables(model: Model, cells: Cells, design: Design) -> Iterator[tuple[Term, Floats]]:
    """Rows by level, in the design's order. Each variable has one more class, for values that no site could name."""
    codes = [{level: code for code, level in enumerate(each.levels)} for each in design.variables]
    for group, counts in cells.items():
        discrete = [
            (at, codes[i]) for at, i in enumerate(group) if design.variables[i].kind != VARIABLE_KIND_MANY_VALUED
        ]
        if discrete:
            table = np.zeros(math.prod(len(known) + 1 for _, known in discrete))
            for labels, count in counts.items():
                cell = 0
                for at, known in discrete:
                    cell = cell * (len(known) + 1) + known.get(labels[at], len(known))
                table[cell] += count
            yield Term.of([model.variables[index] for index in group]), table


def _value_tables(cohort: Cohort, design: Design, columns: Sequence[ModelColumn]) -> Iterator[tuple[Term, Floats]]:
    """Rows by value, for each number with enough columns to give each of its values its own sum, as a factor would."""
    few = {
        index: Term.of([number_behind(variable)])
        for index, variable in enumerate(cohort.model.variables)
        if design.variables[index].values
    }
    alone = (column.parts[0][0] for column in columns if len(column.parts) == 1)
    widths = Counter(Term.of([cohort.model.variables[index]]).columns for index in alone) if few else Counter()
    for index, term in few.items():
        values, counts = design.variables[index].values, cohort.values.get(index, Counter())
        if widths[term.columns] >= max(len(values) - 1, 2):
            named = [counts[value] for value in values]
            unnamed = float(cohort.rows - sum(named))
            # With a column to spare, values that no site could name are told apart too, so together they fill no cell.
            if widths[term.columns] > len(values):
                unnamed = min(unnamed, 1 / MOST_SITES)
            yield term, np.array([*named, unnamed], np.float64)


def _moment_terms(cohort: Cohort, columns: Sequence[ModelColumn]) -> list[Term]:
    model = cohort.model
    weights = [model.weights] if model.weights else []
    named = [([model.variables[index] for index, _ in column.parts], column.name) for column in columns]
    named += [
        (list(model.terms.response), ""),
        (list(model.terms.offsets), ""),
        (weights or [*model.terms.response], ""),
    ]
    return [Term.of([*expressions, *weights], name or Term.of(expressions).label) for expressions, name in named]
