"""One factor's levels and their order, from those that each site named."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, declared_levels, order_levels, render
from fedfit_common.formula.rendering import label_of
from fedfit_common.ordering import in_order, merged_order
from fedfit_common.spelling import level_key
from fedfit_common.wire import VARIABLE_KIND_FACTOR, VARIABLE_KIND_MANY_VALUED, Variable

MOST_QUOTED = 8


def small_site(number: int, count: int) -> str:
    """Stands for a site that does not pass alone, whose name is not given with its levels."""
    return "a small site" if count == 1 else f"a small site ({number})"


def agree_factor(
    expression: Expr, found: Mapping[str, Variable], kinds: Mapping[str, Kind], listed: Sequence[str]
) -> Variable:
    """The order is the formula's, else the dictionary's, which is `listed`, else the sources', else the alphabet's."""
    if (declared := declared_levels(expression)) is not None:
        return Variable(kind=VARIABLE_KIND_FACTOR, levels=declared)
    named = {site: level_labels(each) for site, each in found.items()}
    _check_spelling(expression, named)
    levels = {*each for each in named.values()}
    places: dict[str, float] = {}
    for level, place in sorted(*each.places.items() for each in found.values()):
        places.setdefault(level, place)
    order = order_levels(expression, levels, kinds, listed or _source_order(expression, found))
    return Variable(kind=VARIABLE_KIND_FACTOR, levels=order, places=places)


def level_labels(variable: Variable) -> list[str]:
    """A number's values are spelt as factor() spells them."""
    if variable.kind == VARIABLE_KIND_FACTOR:
        return list(variable.levels)
    return [label_of(each) for each in sorted(map(float, [*variable.levels, *variable.values]))]


def notes_on_levels(name: str, agreed: Variable, said: Mapping[str, Variable], listed: Sequence[str]) -> list[str]:
    """`said` is from sites that named every level that they have."""
    is_whole = all(each.kind != VARIABLE_KIND_MANY_VALUED and each.levels for each in said.values())
    notes = _unlike_levels(name, {site: level_labels(each) for site, each in said.items()}) if is_whole else []
    if agreed.places and not listed and (unplaced := [each for each in agreed.levels if each not in agreed.places]):
        notes.append(
            f"In `{name}`, no source gives a place to {_quoted(unplaced)}, so the other levels come first. "
            "For another order, list `levels` in a dictionary."
        )
    return notes


def _unlike_levels(name: str, named: Mapping[str, Sequence[str]]) -> list[str]:
    holders, notes = Counter(*each for each in named.values()), []
    at_all_but_one = {level for level, count in holders.items() if count == len(named) - 1}
    for site, own in named.items():
        alone, lacking = [level for level in own if holders[level] == 1], sorted(at_all_but_one.difference(own))
        if alone and lacking:
            notes.append(
                f"In `{name}`, {site} has {_quoted(alone)} where the other sites have {_quoted(lacking)}. "
                "If they mean the same, merge them with factor(x, levels = , labels = )."
            )
    return notes


def _source_order(expression: Expr, found: Mapping[str, Variable]) -> list[str]:
    sources = {site: dict(each.places) for site, each in found.items() if each.places}
    if (order := merged_order(sources.values())) is not None:
        return order
    sites = defaultdict(list)
    for site, places in sources.items():
        sites[_quoted(in_order(places))].append(site)
    where = "; ".join(f"{levels} at {', '.join(names)}" for levels, names in sites.items())
    raise BadInput(
        f"The sites' sources give the levels of `{render(expression)}` different orders: {where}. "
        "Give the order, with factor(x, levels = c(...)) or `levels` in a dictionary."
    )


def _check_spelling(expression: Expr, named: Mapping[str, Sequence[str]]) -> None:
    """Two spellings are two levels only if some site deliberately holds both."""
    spellings: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for site, levels in named.items():
        for level in levels:
            spellings[level_key(level)][level].add(site)
    for forms in spellings.values():
        if len(forms) > 1 and not set.intersection(*forms.values()):
            where = " and ".join(f"`{level}` at {', '.join(sorted(sites))}" for level, sites in forms.items())
            raise BadInput(
                f"`{render(expression)}` has the level {where}, which differ only in case, spacing or a full stop. "
                f'Have the sites set `spellings = ["{next(iter(forms))}"]`, '
                "or merge them with factor(x, levels = , labels = )."
            )


def _quoted(levels: Iterable[str]) -> str:
    quoted = [f"`{level}`" for level in levels]
    return ", ".join(quoted[:MOST_QUOTED]) + (", ..." if len(quoted) > MOST_QUOTED else "")
