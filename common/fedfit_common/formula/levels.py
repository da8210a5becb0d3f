"""The levels of a factor, in the order that every site must share."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from fedfit_common.columns import Kind
from fedfit_common.formula.arguments import bind, inputs, whole_number_between
from fedfit_common.formula.factors import Intervals, Recoding
from fedfit_common.formula.limits import MAX_COLUMNS
from fedfit_common.formula.rendering import excerpt, label_of
from fedfit_common.formula.suggestions import suggest
from fedfit_common.formula.syntax import Call, Expr, Flaw, Logical, Name, Number, Text, unwrap
from fedfit_common.ordering import sort_key


def declared_levels(expr: Expr) -> tuple[str, ...] | None:
    """The levels in their final order, or None where the data decide them."""
    match call := unwrap(expr):
        case Call("cut"):
            return tuple(dict.fromkeys(Intervals.read(call).labels))
        case Call("factor" | "as.factor"):
            recoding = Recoding.read(call)
            return tuple(dict.fromkeys(recoding.labels)) if recoding else declared_levels(inputs(call)[0])
        case Call("relevel"):
            levels = declared_levels(inputs(call)[0])
            return None if levels is None else _reference_first(call, levels)
    return None


def order_levels(
    expr: Expr, found: Iterable[str], kinds: Mapping[str, Kind], given: Sequence[str] = ()
) -> tuple[str, ...]:
    """The labels that sites found, once each. Declared levels are returned whole, found or not.

    Otherwise those in `given`, the order of the column behind the factor, come first. The rest sort as in R.
    """
    if (declared := declared_levels(expr)) is not None:
        return declared
    match inner := unwrap(expr):
        case Call("relevel"):
            return _reference_first(inner, order_levels(inputs(inner)[0], found, kinds, given))
        case Call("factor" | "as.factor"):
            return order_levels(inputs(inner)[0], found, kinds, given)
    levels = sorted(set(found), key=sort_key)
    is_text = kinds.get(inner.name) != Kind.NUMBER if isinstance(inner, Name) else _gives_text(inner)
    if not is_text:
        with suppress(ValueError):  # FALSE and TRUE are in order already
            levels = sorted(levels, key=float)
    place = {level: at for at, level in enumerate(given)}
    return tuple(sorted(levels, key=lambda level: place.get(level, len(place))))


def _gives_text(expr: Expr) -> bool:
    if isinstance(expr, Call) and expr.function == "ifelse":
        return any(map(_gives_text, inputs(expr)[1:]))
    return isinstance(expr, Text)


def column_behind(expr: Expr) -> str | None:
    """The column whose own values are this factor's levels."""
    match inner := unwrap(expr):
        case Name(name):
            return name
        case Call("factor" | "as.factor" | "relevel") if declared_levels(inner) is None:
            return column_behind(inputs(inner)[0])
    return None


def reference(relevel: Call) -> str | int:
    """A level's label or, as in R, its position counted from 1."""
    ref = bind(relevel).get("ref", relevel)
    if isinstance(ref, Text | Logical):
        return label_of(ref.value)
    if isinstance(ref, Number):
        role = 'Quote the level, as in ref = "0". Unquoted, `ref` is a position, and'
        return whole_number_between(ref, 1, MAX_COLUMNS, role)
    raise Flaw('relevel() needs the reference level in quotes, as in ref = "placebo".', ref.position)


def _reference_first(relevel: Call, levels: tuple[str, ...]) -> tuple[str, ...]:
    ref = reference(relevel)
    position = bind(relevel)["ref"].position
    if isinstance(ref, int):
        if ref > len(levels):
            advice = f'Unquoted, `ref` is a position: write ref = "{ref}" for the level of that name.'
            raise Flaw(f"{excerpt(relevel)} has fewer than {ref} levels. {advice}", position)
        ref = levels[ref - 1]
    if ref not in levels:
        raise Flaw(f"The reference of {excerpt(relevel)} is not among its levels.{suggest(ref, levels)}", position)
    return (ref, *(level for level in levels if level != ref))
