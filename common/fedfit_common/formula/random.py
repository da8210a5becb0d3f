"""lme4's random terms, such as (1 + x | site/patient)."""

from dataclasses import dataclass
from typing import TypeGuard

from fedfit_common.columns import SITE
from fedfit_common.formula.rendering import render
from fedfit_common.formula.syntax import DOT, Chain, Expr, Flaw, Name, Unary

_SITE = Name(SITE)


@dataclass(frozen=True)
class RandomTerm:
    """`terms` index the formula's variables. `group` is lme4's name for it."""

    group: str
    by_site: bool
    intercept: bool
    terms: tuple[tuple[int, ...], ...]


def is_bar(expr: Expr) -> TypeGuard[Chain]:
    return isinstance(expr, Chain) and expr.operators[0] == "|"


def is_random(expr: Expr) -> TypeGuard[Unary]:
    return isinstance(expr, Unary) and expr.operator == "(" and is_bar(expr.operand)


def sides(term: Unary) -> tuple[Expr, Expr]:
    """What varies, and the grouping."""
    bar = term.operand
    assert is_bar(bar)
    if len(bar.operands) > 2:
        raise Flaw("A random term has one |, as in (1 | patient). For logic, write I(a | b).", term.position)
    return bar.operands[0], bar.operands[1]


def groupings(grouping: Expr) -> dict[str, Name]:
    """Each level that it stands for, by lme4's name, with its column. Every group lies within a site anyway."""
    match grouping:
        case Name() if grouping != DOT:
            return {render(grouping): grouping}
        case Chain(("/",), (Name("site"), Name() as inner)) if inner not in (DOT, _SITE):
            return {f"{render(inner)}:{SITE}": inner, SITE: _SITE}
        case Chain((":",), (Name("site"), Name() as inner) | (Name() as inner, Name("site"))) if inner not in (
            DOT,
            _SITE,
        ):
            return {render(grouping): inner}
    raise Flaw(
        f"Random effects for `{render(grouping)}` are not supported. After the |, write `site`, one column's name, "
        "or both, as in (1 | site/patient).",
        grouping.position,
    )
