"""One design for all sites, from what each found in its own table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from fedfit.rounds.factors import agree_factor, notes_on_levels, small_site
from fedfit_common.columns import SITE, Kind
from fedfit_common.dictionary import level_names
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, Name, declared_levels, names_in, render
from fedfit_common.formula.levels import column_behind
from fedfit_common.formula.syntax import Call, unwrap
from fedfit_common.maths.family import Levels
from fedfit_common.model import FEW_VALUES, LOGICAL_LEVELS, Model
from fedfit_common.spelling import name_key
from fedfit_common.studies import model_of
from fedfit_common.wire import (
    VARIABLE_KIND_FACTOR,
    VARIABLE_KIND_MANY_VALUED,
    VARIABLE_KIND_TWO_VALUED,
    Design,
    Opened,
    Rows,
    Variable,
)


def agree_model(rows: Rows, opened: Mapping[str, Opened]) -> tuple[Model, dict[str, Kind]]:
    """And the types of its columns."""
    model = model_of(rows, next(iter(opened.values())).dot)
    _check_dot(opened)
    kinds = agree_types(model.reads, opened)
    if not any(each.has_rows for each in opened.values()):
        blank = [f"`{name}`" for name in model.reads if name not in (*kinds, model.only_groups)]
        chooser = "--fewest-rows" if rows.model.fewest_rows else "--subset"
        cause = f"{', '.join(blank)} has no values at any site" if blank else f"check missing values and {chooser}"
        raise BadInput(f"No site has a row that is complete in the model's variables: {cause}.")
    for site, each in opened.items():
        if each.has_rows and len(each.variables) != len(model.variables):
            raise BadInput(f"Site {site} read the formula differently. Check that all run the same version of fedfit.")
    return model, kinds


def agree_design(
    model: Model, kinds: Mapping[str, Kind], opened: Mapping[str, Opened], unnamed: Sequence[Design] = ()
) -> Design:
    found = _said(model, opened)
    for number, design in enumerate(unnamed, 1):
        for index, variable in enumerate(design.variables):
            found[index][small_site(number, len(unnamed))] = variable
    variables = [
        _agree_variable(model, expression, {site: each for site, each in said.items() if each.kind}, kinds)
        for expression, said in zip(model.variables, found, strict=True)
    ]
    return Design(dot=model.dot, variables=variables)


def blank_design(model: Model, kinds: Mapping[str, Kind], opened: Mapping[str, Opened]) -> Design:
    """It knows only which variables are factors."""
    factors = (_is_factor(each, said, kinds) for each, said in zip(model.variables, _said(model, opened), strict=True))
    variables = [Variable(kind=VARIABLE_KIND_FACTOR if each else VARIABLE_KIND_TWO_VALUED) for each in factors]
    return Design(dot=model.dot, variables=variables)


def level_notes(model: Model, design: Design, opened: Mapping[str, Opened]) -> list[str]:
    """From the sites that pass alone, which name every level that they have."""
    speaking = {site: each for site, each in opened.items() if each.has_rows and not each.HasField("needs_counts")}
    notes = []
    for expression, agreed, said in zip(model.variables, design.variables, _said(model, speaking), strict=True):
        if SITE not in names_in(expression):
            notes += notes_on_levels(render(expression), agreed, said, _listed_order(model, expression))
    return notes


def check_levels(model: Model, design: Design) -> None:
    for index, (expression, variable) in enumerate(zip(model.variables, design.variables, strict=True)):
        if variable.kind != VARIABLE_KIND_FACTOR:
            continue
        name, levels = render(expression), tuple(variable.levels)
        if index < len(model.terms.variables):
            if len(levels) < 2:
                raise BadInput(f"`{name}` has only one level in the rows used, so it has no effect to fit. Drop it.")
        elif levels != LOGICAL_LEVELS or model.layout(design).levels:  # otherwise it is 0 and 1
            model.family.check_levels(_outcome_levels(model, expression, variable))


def _outcome_levels(model: Model, expression: Expr, variable: Variable) -> Levels:
    inner, column = unwrap(expression), column_behind(expression)
    in_formula = column is None or (isinstance(inner, Call) and inner.function == "relevel")
    in_dictionary = bool(_listed_order(model, expression)) and not variable.places
    levels, codes = tuple(variable.levels), [variable.places.get(level) for level in variable.levels]
    return Levels(render(expression), render(Name(column or "status")), levels, codes, in_formula or in_dictionary)


def _said(model: Model, opened: Mapping[str, Opened]) -> list[dict[str, Variable]]:
    """For each variable, what each site said of it."""
    said: list[dict[str, Variable]] = [{} for _ in model.variables]
    for site, each in opened.items():
        for index, variable in zip(model.shared_order, each.variables, strict=True):
            said[index][site] = variable
    return said


def _check_dot(opened: Mapping[str, Opened]) -> None:
    first, dot = next((site, list(each.dot)) for site, each in opened.items())
    for site, each in opened.items():
        if odd := sorted({name_key(name) for name in dot} ^ {name_key(name) for name in each.dot}):
            raise BadInput(
                f"`.` means different columns at {first} and {site}: only one of them serves `{odd[0]}`. "
                "Name the terms instead."
            )


def agree_types(names: Iterable[str], opened: Mapping[str, Opened]) -> dict[str, Kind]:
    """A column with no values at a site has no type there."""
    sites: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    numbered = {name_key(column.name) for each in opened.values() for column in each.columns if column.numbered}
    for site, each in opened.items():
        for column in each.columns:
            if column.type not in ("", Kind.EMPTY):
                sites[name_key(column.name)][column.type].append(site)
    kinds = {SITE: Kind.TEXT}
    for name in names:
        types = sites[name_key(name)]
        if name_key(name) in numbered:
            types.pop(Kind.NUMBER, None)
        if len(types) > 1:
            where = " and ".join(f"{kind} at {', '.join(names)}" for kind, names in types.items())
            raise BadInput(
                f"The column `{name}` is {where}. Have the sites code it alike; "
                "`types` and `missing` in a table's settings can help."
            )
        if types:
            kinds[name] = Kind(next(iter(types)))
    return kinds


def _is_factor(expression: Expr, found: Mapping[str, Variable], kinds: Mapping[str, Kind]) -> bool:
    """A column can be text though every site with rows holds only numbers."""
    inner = unwrap(expression)
    is_text = isinstance(inner, Name) and kinds.get(inner.name) == Kind.TEXT
    return is_text or any(each.kind == VARIABLE_KIND_FACTOR for each in found.values())


def _agree_variable(
    model: Model, expression: Expr, found: Mapping[str, Variable], kinds: Mapping[str, Kind]
) -> Variable:
    if not _is_factor(expression, found, kinds):
        return _agree_number(found.values())
    if any(each.logical for each in found.values()) and declared_levels(expression) is None:
        return Variable(kind=VARIABLE_KIND_FACTOR, levels=LOGICAL_LEVELS)
    return agree_factor(expression, found, kinds, _listed_order(model, expression))


def _agree_number(found: Collection[Variable]) -> Variable:
    levels = {*each.levels for each in found}
    if all(each.kind == VARIABLE_KIND_TWO_VALUED for each in found) and len(levels) <= 2:
        return Variable(kind=VARIABLE_KIND_TWO_VALUED, levels=sorted(levels))
    values = levels.union(*(each.values for each in found))
    few = len(values) <= FEW_VALUES and all(each.few_valued for each in found)
    return Variable(kind=VARIABLE_KIND_MANY_VALUED, few_valued=few, values=sorted(values) if few else ())


def _listed_order(model: Model, expression: Expr) -> list[str]:
    """Empty unless the dictionary lists the levels of the column behind this factor."""
    entry = model.dictionary.get(column_behind(expression) or "")
    return level_names(entry) if entry else []
