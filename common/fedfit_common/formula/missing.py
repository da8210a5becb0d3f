"""How missing values pass through an expression."""

from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.levels import declared_levels
from fedfit_common.formula.syntax import Call, Chain, Expr, Name, Precedence, children, is_constant, names_in


def required_names(expr: Expr) -> tuple[str, ...]:
    """The columns without which it has no value."""
    if isinstance(expr, Name):
        return names_in(expr)
    if isinstance(expr, Call) and expr.function == "ifelse":
        test, yes, no = map(required_names, inputs(expr))
        return tuple(dict.fromkeys([*test, *(name for name in yes if name in no)]))
    if _is_never_missing(expr) or _one_side_can_settle(expr):
        return ()
    return tuple(dict.fromkeys(*required_names(child) for child in children(expr)))


def has_gaps(expr: Expr) -> bool:
    """Whether it can be missing in a row that has all its required columns."""
    if isinstance(expr, Name) or _is_never_missing(expr):
        return False
    if isinstance(expr, Call) and expr.function == "ifelse" and set(names_in(expr)) != set(required_names(expr)):
        return True
    return _one_side_can_settle(expr) or declared_levels(expr) is not None or any(map(has_gaps, children(expr)))


def _is_never_missing(expr: Expr) -> bool:
    match expr:
        case Call("is.na") | Chain(("%in%",)):
            return True
    return is_constant(expr)


def _one_side_can_settle(expr: Expr) -> bool:
    """As in FALSE & NA, TRUE | NA and NA^0."""
    match expr:
        case Chain(("^",), (_, exponent)):
            return not is_constant(exponent)
        case Chain(precedence=Precedence.AND | Precedence.OR):
            return True
    return False
