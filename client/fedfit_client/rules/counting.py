"""A cohort's counts, laid out by the agreed design so that they add up over sites."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fedfit_client.design.cohort import Cells, Cohort, number_behind
from fedfit_client.rules.evidence import Counted, Counts, Term
from fedfit_client.rules.row_sets import Overlaps
from fedfit_common.columns import Floats
from fedfit_common.formula import ModelColumn, render
from fedfit_common.model import Model
from fedfit_common.statistics.workspace import Moments
from fedfit_common.trust.rings import MOST_SITES
from fedfit_common.wire import VARIABLE_KIND_MANY_VALUED, Design


def count(
    cohort: Cohort,
    design: Design,
    by: Design,
    moments: Moments | None,
    overlaps: Overlaps,
    matrices: bool,
    weighs_groups: bool,
) -> Counted:
    """The model's columns are those of `design`, and its cells are by the levels in `by`. Without moments, zeros."""
    model, layout = cohort.model, cohort.model.layout(design)
    columns = layout.columns
    tables = list(_cell_tables(model, cohort.cells, by))
    for cells in cohort.fold_cells:
        within = _cell_tables(model, cells, by)
        tables += [(term._replace(label=f"{term.label}, within a fold"), table) for term, table in within]
    tables += _value_tables(cohort, by, columns)

    has_events = model.family.outcome_kind == "event"
    classes = np.zeros(len(model.family.classes(np.zeros(0)))) if moments is None else moments.classes
    tables.append((Term.of(model.terms.response), classes))
    fraction, exponent = np.frexp(np.zeros((2, len(columns) + 3)) if moments is None else moments.squares)
    counts = Counts(
        np.array([float(cohort.size)]),
        np.concatenate([np.zeros(0), *(table for _, table in tables)]),
        np.ldexp(np.floor(16 * fraction) / 16, exponent),
        overlaps.gram,
        np.full(1 if has_events else 0, moments.events if moments else 0.0),
        cohort.group_classes if weighs_groups and cohort.group_classes is not None else np.zeros((0, 0)),
    )
    ends = np.cumsum([len(table) for _, table in tables], dtype=int).tolist()
    label = (
        f"the model, with each {render(group)} as one row"
        if (group := model.terms.group) and cohort.size < cohort.rows
        else "the model"
    )
    whole = Term.of([*model.expressions, *([model.subset] if model.subset else [])], label)
    return Counted(
        counts,
        counts,
        model.family.hazards,
        whole,
        [(term, end) for (term, _), end in zip(tables, ends, strict=True)],
        max(len(columns), len(layout.parameters)),
        matrices,
        moments,
        [] if moments is None else _moment_terms(cohort, columns),
        overlaps,
        _set_terms(model, whole),
        has_events and moments is not None and moments.outcome.mean > 0,
    )


def _set_terms(model: Model, whole: Term) -> list[Term]:
    used = whole._replace(label=render(model.subset) if model.subset else "the rows used")
    terms = [used, *(Term.of([cut]) for cut in model.cuts)]
    return terms + [term._replace(label=f"{term.label}, within a fold") for _ in range(model.folds) for term in terms]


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
            unnamed = float(counts.total() - sum(named) if counts else cohort.size)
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
