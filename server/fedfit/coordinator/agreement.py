"""One design for all sites, from what each found in its own table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from fedfit_common.columns import Kind
from fedfit_common.dictionary import level_names
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, Name, declared_levels, order_levels, render
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.levels import reference
from fedfit_common.formula.syntax import Call, unwrap
from fedfit_common.model import FEW_VALUES, LOGICAL_LEVELS, SITE, Model
from fedfit_common.spelling import level_key, name_key
from fedfit_common.studies import model_of
from fedfit_common.wire.v1.analysis_pb2 import (
    VARIABLE_KIND_FACTOR,
    VARIABLE_KIND_MANY_VALUED,
    VARIABLE_KIND_TWO_VALUED,
    Design,
    Rows,
    Variable,
)
from fedfit_common.wire.v1.rounds_pb2 import Opened

# Stands for a site that does not pass alone, whose name is not given with its levels.
SMALL_SITE = "a small site"


def agree_model(rows: Rows, opened: Mapping[str, Opened]) -> tuple[Model, dict[str, Kind]]:
    """And the types of its columns."""
    model = model_of(rows, next(iter(opened.values())).dot)
    _check_dot(opened)
    kinds = agree_types(model.reads, opened)
    if not any(each.has_rows for each in opened.values()):
        blank = [f"`{name}`" for name in model.reads if name not in kinds]
        cause = f"{', '.join(blank)} has no values at any site" if blank else "check missing values and --subset"
        raise BadInput(f"No site has a row that is complete in the model's variables: {cause}.")
    for site, each in opened.items():
        if each.has_rows and len(each.variables) != len(model.variables):
            raise BadInput(f"Site {site} read the formula differently. Check that all run the same version of fedfit.")
    return model, kinds


def agree_design(
    model: Model, kinds: Mapping[str, Kind], opened: Mapping[str, Opened], unnamed: Sequence[Design] = ()
) -> Design:
    found: list[list[tuple[str, Variable]]] = [[] for _ in model.variables]
    for site, each in opened.items():
        for index, variable in zip(model.shared_order, each.variables, strict=True):
            found[index].append((site, variable))
    for number, design in enumerate(unnamed, 1):
        for index, variable in enumerate(design.variables):
            found[index].append((SMALL_SITE if len(unnamed) == 1 else f"{SMALL_SITE} ({number})", variable))
    variables = [
        _agree_variable(expression, {site: each for site, each in said if each.kind}, kinds)
        for expression, said in zip(model.variables, found, strict=True)
    ]
    for expression, variable in zip(model.variables, variables, strict=True):
        if variable.kind == VARIABLE_KIND_FACTOR and declared_levels(expression) is None:
            variable.levels[:] = _dictionary_order(model, expression, variable.levels) or list(variable.levels)
    return Design(dot=model.dot, variables=variables)


def blank_design(model: Model, opened: Mapping[str, Opened]) -> Design:
    """It knows only which variables are factors."""
    said = dict(zip(model.shared_order, next(iter(opened.values())).variables, strict=True))
    kinds = (
        VARIABLE_KIND_FACTOR if said[at].kind == VARIABLE_KIND_FACTOR else VARIABLE_KIND_TWO_VALUED
        for at in sorted(said)
    )
    return Design(dot=model.dot, variables=[Variable(kind=kind) for kind in kinds])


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


def agree_types(names: Iterable[str], opened: Mapping[str, Opened]) -> dict[str, Kind]:
    """A column with no values at a site has no type there."""
    sites: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for site, each in opened.items():
        for column in each.columns:
            if column.type not in ("", Kind.EMPTY):
                sites[name_key(column.name)][column.type].append(site)
    kinds = {SITE: Kind.TEXT}
    for name in names:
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
        if types <= {VARIABLE_KIND_TWO_VALUED} and len(levels) <= 2:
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
