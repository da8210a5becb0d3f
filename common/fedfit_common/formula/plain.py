"""The plain forms: expressions too blunt to single out a row, which the review does not flag."""

from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.syntax import (
    Call,
    Chain,
    Expr,
    Name,
    Number,
    Precedence,
    Unary,
    is_constant,
    names_in,
    unwrap,
)


def is_plain(expr: Expr) -> bool:
    """For one variable, one part of the response, or the argument of one offset."""
    match inner := unwrap(expr):
        case Call("log" | "log2" | "log10" | "log1p" | "sqrt"):
            subject = inputs(inner)[0]
            return _is_shifted(subject) or _is_bare_ratio(subject) or is_constant(subject)
        case Call("ns" | "poly" | "scale"):
            return _is_shifted(inputs(inner)[0])
        case Chain(("^",), (base, exponent)):
            return _is_shifted(base) and unwrap(exponent) in (Number(2), Number(3))
    return _is_linear(inner) or _is_ratio(inner) or _is_clamped(inner) or _is_category(inner)


def is_plain_subset(expr: Expr) -> bool:
    """Logic over comparisons, each of one variable with constants."""
    match inner := unwrap(expr):
        case Unary("!", operand):
            return is_plain_subset(operand)
        case Chain(("&" | "|", *_), operands):
            return all(map(is_plain_subset, operands))
        case Chain(("%in%",)) | Chain(precedence=Precedence.COMPARISON):
            subjects = _varying(inner.operands)
            return len(subjects) <= 1 and all(_is_shifted(one) or _is_factor(one) for one in subjects)
        case Call("is.na"):
            return isinstance(unwrap(inputs(inner)[0]), Name)
    return isinstance(inner, Name) or is_constant(inner)


def _is_linear(expr: Expr) -> bool:
    """A sum of constants, and of variables times constants."""
    match inner := unwrap(expr):
        case Unary("-" | "+", operand):
            return _is_linear(operand)
        case Chain(precedence=Precedence.SUM):
            return all(map(_is_linear, inner.operands))
        case Chain(precedence=Precedence.PRODUCT):
            above, below = _varying_factors(inner)
            return not below and len(above) <= 1 and all(map(_is_linear, above))
    return isinstance(inner, Name) or is_constant(inner)


def _is_shifted(expr: Expr) -> bool:
    return _is_linear(expr) and len(names_in(expr)) == 1


def _is_ratio(expr: Expr) -> bool:
    """The divisor is one bare variable: shifted, it could put a pole beside any row."""
    if not (isinstance(expr, Chain) and expr.precedence == Precedence.PRODUCT):
        return False
    above, below = _varying_factors(expr)
    return len(below) == 1 and isinstance(unwrap(below[0]), Name) and len(above) <= 1 and all(map(_is_linear, above))


def _is_bare_ratio(expr: Expr) -> bool:
    inner = unwrap(expr)
    if not (isinstance(inner, Chain) and _is_ratio(inner)):
        return False
    return all(isinstance(unwrap(operand), Name) for operand in _varying(inner.operands))


def _is_clamped(expr: Expr) -> bool:
    inner = unwrap(expr)
    if not (isinstance(inner, Call) and inner.function in ("pmin", "pmax")):
        return False
    subjects = _varying(inner.arguments)
    return len(subjects) == 1 and (_is_shifted(subjects[0]) or _is_clamped(subjects[0]))


def _is_category(expr: Expr) -> bool:
    return _is_factor(expr) or (is_plain_subset(expr) and len(names_in(expr)) == 1)


def _is_factor(expr: Expr) -> bool:
    match inner := unwrap(expr):
        case Call("factor" | "as.factor" | "relevel"):
            return _is_category(inputs(inner)[0])
        case Call("cut"):
            return _is_shifted(inputs(inner)[0])
    return False


def _varying(operands: tuple[Expr, ...]) -> list[Expr]:
    return [operand for operand in operands if not is_constant(operand)]


def _varying_factors(product: Chain) -> tuple[list[Expr], list[Expr]]:
    """Those above the fraction bar, and those below."""
    above = (product.operands[0], *(operand for operator, operand in product.steps() if operator == "*"))
    below = tuple(operand for operator, operand in product.steps() if operator == "/")
    return _varying(above), _varying(below)
