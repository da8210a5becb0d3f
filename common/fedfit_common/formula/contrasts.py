"""Terms to the columns of the model matrix, with R's treatment contrasts, names and order."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from fedfit_common.errors import BadInput
from fedfit_common.formula.adaptive import width_of
from fedfit_common.formula.limits import MAX_COLUMN_NAME_CHARACTERS, MAX_COLUMNS
from fedfit_common.formula.rendering import render
from fedfit_common.formula.syntax import Expr
from fedfit_common.formula.terms import Terms


@dataclass(frozen=True)
class ModelColumn:
    """The product of its `parts`: (variable, level) for a factor, (variable, basis column) for ns, else (variable, 0).

    `term` indexes `Terms.terms`, and is -1 for the intercept.
    """

    name: str
    term: int
    parts: tuple[tuple[int, int], ...]


def model_columns(terms: Terms, levels: Mapping[int, Sequence[str]]) -> tuple[ModelColumn, ...]:
    """`levels` has an entry, reference first, for each variable that is a factor."""
    names = [render(variable) for variable in terms.variables]
    suffixes = [levels[i] if i in levels else _number_suffixes(variable) for i, variable in enumerate(terms.variables)]
    codings = list(_codings(terms, levels, suffixes))
    counts = [math.prod(map(len, coding)) for coding in codings]
    if terms.intercept + sum(counts) > MAX_COLUMNS:
        largest = terms.label(counts.index(max(counts)))
        raise BadInput(
            f"The model has more than {MAX_COLUMNS:,} columns, and `{largest}` gives the most. "
            "Merge levels, or use fewer interactions."
        )
    columns = [ModelColumn(terms.label(-1), -1, ())] if terms.intercept else []
    characters = 0
    for index, (term, coding) in enumerate(zip(terms.terms, codings, strict=True)):
        for choice in product(*reversed(coding)):  # the first variable varies fastest
            parts = tuple(zip(term, reversed(choice), strict=True))
            name = ":".join(names[variable] + suffixes[variable][part] for variable, part in parts)
            characters += len(name)
            if characters > MAX_COLUMN_NAME_CHARACTERS:
                raise BadInput("The names of the model's columns are too long. Shorten its terms or its levels.")
            columns.append(ModelColumn(name, index, parts))
    return tuple(columns)


def _number_suffixes(variable: Expr) -> list[str]:
    width = width_of(variable)
    return [str(column + 1) for column in range(width)] if width > 1 else [""]


def _codings(
    terms: Terms, levels: Mapping[int, Sequence[str]], suffixes: Sequence[Sequence[str]]
) -> Iterator[list[range]]:
    """For each term, the parts that each of its variables gives.

    A factor drops its reference level where an earlier term holds the rest of this one. Without an intercept, the
    first factor keeps it in any case.
    """
    earlier_terms: defaultdict[int, set[int]] = defaultdict(set)
    spans_constant = terms.intercept
    for index, term in enumerate(terms.terms):
        coding = []
        for variable in term:
            first = 0
            if variable in levels:
                holders = sorted((earlier_terms[other] for other in term if other != variable), key=len)
                first = int(spans_constant and _share_a_term(holders))
                spans_constant = True
            coding.append(range(first, len(suffixes[variable])))
        yield coding
        for variable in term:
            earlier_terms[variable].add(index)


def _share_a_term(holders: list[set[int]]) -> bool:
    return bool(set.intersection(*holders) if len(holders) > 1 else not holders or holders[0])
