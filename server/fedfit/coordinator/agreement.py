"""One design for all sites, from what each found in its own table."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from fedfit_common.columns import Kind
from fedfit_common.dictionary import level_names
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, Name, declared_levels, order_levels, render
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.levels import reference
from fedfit_common.formula.syntax import Call, unwrap
from fedfit_common.model import FEW_VALUES, LOGICAL_LEVELS, SITE, Model
from fedfit_common.spelling import level_key, name_key
from fedfit_common.wire.v1 import analysis_pb2
from fedfit_common.wire.v1.analysis_pb2 import (
    VARIABLE_KIND_FACTOR,
    VARIABLE_KIND_MANY_VALUED,
    VARIABLE_KIND_TWO_VALUED,
    Design,
    Variable,
)
from fedfit_common.wire.v1.rounds_pb2 import Opened


def agree(
    message: analysis_pb2.Model, opened: Mapping[str, Opened], empty: Collection[tuple[int, str]] = ()
) -> tuple[Model, Design]:
    """`empty` holds declared levels known to have no rows, by variable."""
    dot = list(next(iter(opened.values())).dot)
    model = replace(Model.from_wire(message, dot), opened=opened)
    if model.reads:  # a study that only lists the served columns is how their differences are found
        _check_dot(opened)
    kinds = _agree_types(model, opened)
    with_rows = {site: each for site, each in opened.items() if each.has_rows}
    if not with_rows:
        blank = [f"`{name}`" for name in model.reads if name not in kinds]
        cause = f"{', '.join(blank)} has no values at any site" if blank else "check missing values and --subset"
        raise BadInput(f"No site has a row that is complete in the model's variables: {cause}.")
    found: dict[int, dict[str, Variable]] = defaultdict(dict)
    for site, each in with_rows.items():
        if len(each.variables) != len(model.variables):
            raise BadInput(f"Site {site} read the formula differently. Check that all run the same version of fedfit.")
        for index, variable in zip(model.shared_order, each.variables, strict=True):
            found[index][site] = variable
    variables = [_agree_variable(each, found[index], kinds) for index, each in enumerate(model.variables)]
    for expression, variable in zip(model.variables, variables, strict=True):
        if variable.kind == VARIABLE_KIND_FACTOR and declared_levels(expression) is None:
            variable.levels[:] = _dictionary_order(model, expression, variable.levels) or list(variable.levels)
    for index, level in empty:
        variables[index].levels.remove(level)
    return model, Design(dot=dot, variables=variables)


def check_levels(model: Model, design: Design) -> None:
    for index, (expression, variable) in enumerate(zip(model.variables, design.variables, strict=True)):
        if variable.kind != VARIABLE_KIND_FACTOR:
            continue
        name, levels = render(expression), tuple(variable.levels)
        if index < len(model.terms.variables):
            if len(levels) < 2:
                raise BadInput(f"`{name}` has only one level in the rows used, so it has no effect to fit. Drop it.")
        elif levels != LOGICAL_LEVELS and (model.loss.family not in ("binomial", "cox") or len(levels) != 2):
            raise BadInput(
                f"The outcome `{name}` is text or a factor, which needs --family binomial and exactly two levels. "
                'Compare it with one, as in I(y == "yes").'
            )


def _check_dot(opened: Mapping[str, Opened]) -> None:
    first, dot = next((site, list(each.dot)) for site, each in opened.items())
    for site, each in opened.items():
        if odd := sorted({name_key(name) for name in dot} ^ {name_key(name) for name in each.dot}):
            raise BadInput(
                f"`.` means different columns at {first} and {site}: only one of them serves `{odd[0]}`. "
                "Name the terms instead."
            )


def _agree_types(model: Model, opened: Mapping[str, Opened]) -> dict[str, Kind]:
    """A column with no values at a site has no type there."""
    sites: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for site, each in opened.items():
        for column in each.columns:
            if column.type != Kind.EMPTY:
                sites[name_key(column.name)][column.type].append(site)
    kinds = {SITE: Kind.TEXT}
    for name in model.reads:
        types = sites[name_key(name)]
        if len(types) > 1:
            where = " and ".join(f"{kind} at {', '.join(names)}" for kind, names in types.items())
            raise BadInput(
                f"The column `{name}` is {where}. Have the sites code it alike; "
                "`types` and `missing` in a table's settings can help."
            )
        if types:
            kinds[name] = Kind(next(iter(types)))
    return kinds


def _agree_variable(expression: Expr, found: Mapping[str, Variable], kinds: Mapping[str, Kind]) -> Variable:
    types = {each.kind for each in found.values()}
    levels = {level for each in found.values() for level in each.levels}
    if VARIABLE_KIND_FACTOR not in types:
        if types == {VARIABLE_KIND_TWO_VALUED} and len(levels) <= 2:
            return Variable(kind=VARIABLE_KIND_TWO_VALUED, levels=sorted(levels))
        values = levels.union(*(each.values for each in found.values()))
        few = len(values) <= FEW_VALUES and all(each.few_valued for each in found.values())
        return Variable(kind=VARIABLE_KIND_MANY_VALUED, few_valued=few, values=sorted(values) if few else ())
    if declared_levels(expression) is None:
        if any(each.logical for each in found.values()):
            return Variable(kind=VARIABLE_KIND_FACTOR, levels=LOGICAL_LEVELS)
        _check_spelling(expression, found)
    return Variable(kind=VARIABLE_KIND_FACTOR, levels=order_levels(expression, levels, kinds))


def _dictionary_order(model: Model, expression: Expr, found: Collection[str]) -> list[str]:
    """Empty unless the dictionary lists the levels of the column behind this factor."""
    match inner := unwrap(expression):
        case Name(name) if name in model.dictionary:
            return [level for level in level_names(model.dictionary[name]) if level in found]
        case Call("factor" | "as.factor"):
            return _dictionary_order(model, inputs(inner)[0], found)
        case Call("relevel") if levels := _dictionary_order(model, inputs(inner)[0], found):
            first = levels[ref - 1] if isinstance(ref := reference(inner), int) else ref
            return [first, *(level for level in levels if level != first)]
    return []


def _check_spelling(expression: Expr, found: Mapping[str, Variable]) -> None:
    """Two spellings are two levels only if some site deliberately holds both."""
    spellings: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for site, each in found.items():
        for level in each.levels:
            spellings[level_key(level)][level].add(site)
    for forms in spellings.values():
        if len(forms) > 1 and not set.intersection(*forms.values()):
            where = " and ".join(f"`{level}` at {', '.join(sorted(sites))}" for level, sites in forms.items())
            raise BadInput(
                f"`{render(expression)}` has the level {where}, which differ only in case or spacing. Have the sites "
                f'set `spellings = ["{next(iter(forms))}"]`, or merge them with factor(x, levels = , labels = ).'
            )
