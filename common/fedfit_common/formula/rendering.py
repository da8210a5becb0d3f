"""Trees and numbers to text, as R writes them."""

import math

from fedfit_common.formula.syntax import Call, Chain, Expr, Formula, Logical, Name, Number, Text, Unary
from fedfit_common.formula.tokens import BARE_NAME, RESERVED

_UNSPACED = frozenset({"/", "^", ":", "%%"})
_ESCAPED = {"\n": "\\n", "\t": "\\t", "\r": "\\r", "\\": "\\\\"}
_R_DIGITS = 15
_LONGEST_QUOTED = 120


def render(expr: Expr | Formula) -> str:
    """R's deparse, except that no number is rounded: parsing the text gives the same tree again."""
    match expr:
        case Formula(response, right):
            return f"{render(response)} ~ {render(right)}"
        case Name(name):
            return _name(name)
        case Number(value):
            exact = next(text for digits in (_R_DIGITS, 16, 17) if float(text := _number(value, digits)) == value)
            return f"?{exact}" if expr.open else exact
        case Text(text):
            return _quote(text, '"')
        case Logical(flag):
            return label_of(flag)
        case Unary(operator, operand):
            return operator + render(operand) + (")" if operator == "(" else "")
        case Chain():
            rest = (_spaced(operator) + render(operand) for operator, operand in expr.steps())
            return render(expr.operands[0]) + "".join(rest)
        case Call(function, arguments, keywords):
            return f"{_name(function)}({', '.join(map(_argument, keywords, arguments, strict=True))})"


def excerpt(expr: Expr) -> str:
    """An expression, short enough for a message."""
    text = expr.name if isinstance(expr, Name) and expr.name.isprintable() else render(expr)
    return f"`{text}`" if len(text) <= _LONGEST_QUOTED else f"`{text[:_LONGEST_QUOTED]}...`"


def label_of(value: float | str | bool) -> str:
    """R's as.character, which names a factor's levels."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return _number(value, _R_DIGITS)


def _number(value: float, digits: int) -> str:
    """The fewest digits that show `value` to that precision, in fixed notation unless scientific is shorter."""
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    decimals = mantissa[2:].rstrip("0")
    scientific = f"{mantissa[0]}{'.' if decimals else ''}{decimals}e{exponent}"
    fixed = f"{abs(value):.{max(len(decimals) - int(exponent), 0)}f}"
    return ("-" if value < 0 else "") + min(fixed, scientific, key=len)


def _spaced(operator: str) -> str:
    return operator if operator in _UNSPACED else f" {operator} "


def _argument(keyword: str, value: Expr) -> str:
    return f"{_name(keyword)} = {render(value)}" if keyword else render(value)


def _name(name: str) -> str:
    return name if BARE_NAME.fullmatch(name) and name not in RESERVED else _quote(name, "`")


def _quote(text: str, mark: str) -> str:
    return mark + "".join(map(_escape, text)).replace(mark, "\\" + mark) + mark


def _escape(character: str) -> str:
    if character in _ESCAPED or character.isprintable():
        return _ESCAPED.get(character, character)
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"
