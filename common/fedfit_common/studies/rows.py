"""From a stage's choice of rows to the model that reads them."""

import json
from collections.abc import Sequence

from fedfit_common.columns import SITE
from fedfit_common.dictionary import Entry, entries_of, listed
from fedfit_common.formula import (
    Expr,
    Formula,
    Name,
    Terms,
    expand,
    formula_from_wire,
    from_wire,
    names_in,
    parse_expression,
    render,
)
from fedfit_common.formula.factors import FACTOR_FUNCTIONS
from fedfit_common.formula.syntax import Call, Chain, Number, Text, Unary
from fedfit_common.maths.families.power_variance import Gaussian
from fedfit_common.model import Model, has_dot
from fedfit_common.rounds import FEWEST_MASKED_SITES
from fedfit_common.spelling import name_key
from fedfit_common.wire import Rows


def model_of(rows: Rows, dot: Sequence[str] = ()) -> Model:
    return _table_model(rows) if rows.HasField("layout") else Model.from_wire(rows.model, dot)


def shows_each_site(rows: Rows) -> bool:
    """Whether each site's own sums can be read, even from a masked total."""
    names_site = any(SITE in names_in(each) for each in model_of(rows, ["."]).expressions)
    return names_site or rows.shown or len(rows.sites) < FEWEST_MASKED_SITES


def _table_model(rows: Rows) -> Model:
    """A Table 1, as terms that have the rules judge each group's cells and sums of squares.

    Its variables are any grouping, the numbers, the factors, and with a grouping the numbers over all groups.
    """
    entries, layout = entries_of(rows.model.dictionary), rows.layout
    numbers = [Name(name) for name in layout.numbers]
    variables: list[Expr] = [*numbers, *(_as_factor(Name(name), entries) for name in layout.factors)]
    terms: list[tuple[int, ...]] = [(index,) for index in range(len(variables))]
    if rows.HasField("by"):
        crossed = [(0, 1 + index) for index in range(len(variables))]
        overall = [(1 + len(variables) + index,) for index in range(len(numbers))]
        wrapped = [Call("I", (each,), ("",)) for each in numbers]
        variables, terms = [_as_factor(from_wire(rows.by), entries), *variables, *wrapped], [(0,), *overall, *crossed]
    return Model(
        Terms((Number(0.0),), "single", tuple(variables), tuple(terms), True, (), ()),
        Gaussian(),
        None,
        from_wire(rows.model.subset) if rows.model.HasField("subset") else None,
        (*rows.model.complete, *layout.complete),
        rows.model,
    )


def _as_factor(expression: Expr, entries: dict[str, Entry]) -> Expr:
    """A dictionary's levels are spelt out, so that one too rare for any site to name can still be counted."""
    if isinstance(expression, Call) and expression.function in FACTOR_FUNCTIONS:
        return expression
    entry = entries.get(name_key(expression.name)) if isinstance(expression, Name) else None
    if entry and listed(entry.levels):
        spelt = ", ".join(render(Text(each)) if isinstance(each, str) else repr(each) for each in listed(entry.levels))
        return parse_expression(f"factor({render(expression)}, levels = c({spelt}))")
    return Call("factor", (expression,), ("",))


def set_names(rows: Rows) -> list[str]:
    """A name for each of a cohort's row sets, in their order. Equal names mean equal rows, at every site."""
    model = model_of(rows, ["."])
    required = sorted(set(map(name_key, model.required)))
    filters = sorted(render(each) for each in model.expressions if _can_drop_rows(model, each))
    dotted = render(formula_from_wire(rows.model.formula)) if has_dot(rows.model) else ""
    subset = render(model.subset) if model.subset else ""
    if model.terms.group and (rows.model.fewest_rows or rows.model.most_rows):
        filters.append(f"{rows.model.fewest_rows} to {rows.model.most_rows} rows of {render(model.terms.group)}")
    used = json.dumps([rows.model.table, sorted(rows.sites), required, filters, dotted, subset, model.dictionary_key])
    folds = ["", *(f"fold {fold} of {model.folds}" for fold in range(model.folds))]
    return [f"{used} {cut} {fold}" for fold in folds for cut in ["", *map(render, model.cuts)]]


def _can_drop_rows(model: Model, expression: Expr) -> bool:
    if expression == model.weights or (model.terms.response_form == "cbind" and expression in model.terms.response):
        return True
    return expression in model.with_gaps


def summands(right: Expr) -> list[tuple[str, Expr]]:
    """The parts of a formula's right side, each with the sign before it."""
    if isinstance(right, Chain) and right.operators[0] in ("+", "-"):
        return [("+", right.operands[0]), *right.steps()]
    return [("+", right)]


def from_summands(parts: Sequence[tuple[str, Expr]]) -> Expr:
    if not parts:
        return Number(1.0)
    (sign, first), *rest = parts
    first = first if sign == "+" else Unary("-", first)
    return Chain(tuple(sign for sign, _ in rest), (first, *(each for _, each in rest))) if rest else first


def without_site_term(formula: Formula) -> Formula:
    """Each site's own intercept takes its place. The shorter spelling is used where it means the same."""
    terms, parts = expand(formula, ["any"]), summands(formula.right)
    if SITE not in map(terms.label, terms.terms):
        return formula
    exact = Formula(formula.response, from_summands([*parts, ("-", Name(SITE)), ("+", Number(1.0))]))
    shorter = Formula(formula.response, from_summands([each for each in parts if each != ("+", Name(SITE))]))
    return shorter if expand(shorter, ["any"]) == expand(exact, ["any"]) else exact
