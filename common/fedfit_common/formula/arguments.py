"""The functions that a formula may call, and the reading of their arguments."""

from dataclasses import dataclass

from fedfit_common.formula.limits import MAX_ARGUMENTS, MAX_LIST_VALUES
from fedfit_common.formula.rendering import excerpt, label_of
from fedfit_common.formula.suggestions import suggest
from fedfit_common.formula.syntax import Call, Chain, Expr, Flaw, Logical, Name, Number, Text, Unary

Constant = float | str | bool


@dataclass(frozen=True)
class Signature:
    """`inputs` are computed from the rows and are required. Options are constants, in R's order."""

    inputs: tuple[str, ...] = ("x",)
    options: tuple[str, ...] = ()
    keyword_options: tuple[str, ...] = ()


MATHS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
SIGNATURES = {
    **dict.fromkeys((*MATHS, "I", "is.na", "as.factor", "offset"), Signature()),
    "factor": Signature(options=("levels", "labels")),
    "relevel": Signature(options=("ref",)),
    "cut": Signature(options=("breaks", "labels", "include.lowest", "right", "dig.lab")),
    "ns": Signature(options=("df",), keyword_options=("knots", "Boundary.knots")),
    "poly": Signature(options=("degree",), keyword_options=("raw",)),
    "scale": Signature(options=("center", "scale")),
    "ifelse": Signature(("test", "yes", "no")),
    "cbind": Signature(("successes", "failures")),
    "Surv": Signature(("time", "event")),
}
_FEWEST_INPUTS = {"pmin": 2, "pmax": 2, "strata": 1}
_FUNCTIONS = sorted([*SIGNATURES, *_FEWEST_INPUTS], key=str.casefold)

_SPLINE_ADVICE = "Use ns(x, df = 3)."
_INSTEAD = {
    "C": "Use factor(x).",
    "seq": "List the values, as in c(10, 20, 30).",
    **dict.fromkeys(("bs", "rcs", "s", "pspline"), _SPLINE_ADVICE),
}


def inputs(call: Call) -> tuple[Expr, ...]:
    """The arguments that are computed from the rows."""
    if call.function not in _FEWEST_INPUTS:
        bound = bind(call)
        return tuple(bound[name] for name in _signature(call).inputs)
    fewest = _FEWEST_INPUTS[call.function]
    if any(call.keywords) or not fewest <= len(call.arguments) <= MAX_ARGUMENTS:
        raise Flaw(f"{call.function}() takes {fewest} to {MAX_ARGUMENTS} arguments, none named.", call.position)
    return call.arguments


def bind(call: Call) -> dict[str, Expr]:
    """Arguments by parameter. As in R, keywords are matched first and the rest fill what is left."""
    signature = _signature(call)
    positional = (*signature.inputs, *signature.options)
    parameters = (*positional, *signature.keyword_options)
    usage = f"{call.function}({', '.join([*positional, *(f'{name} = ' for name in signature.keyword_options)])})"
    bound: dict[str, Expr] = {}
    for keyword, argument in zip(call.keywords, call.arguments, strict=True):
        if keyword in bound:
            raise Flaw(f"`{keyword}` is given twice.", argument.position)
        if keyword in parameters:
            bound[keyword] = argument
        elif keyword:
            advice = " Use == to compare." if call.function == "I" else suggest(keyword, parameters)
            raise Flaw(f"{usage} has no argument {excerpt(Name(keyword))}.{advice}", argument.position)
    free = [name for name in positional if name not in bound]
    unnamed = [argument for keyword, argument in zip(call.keywords, call.arguments, strict=True) if not keyword]
    if len(unnamed) > len(free):
        raise Flaw(f"There are too many arguments for {usage}.", unnamed[len(free)].position)
    bound.update(zip(free, unnamed, strict=False))
    for name in signature.inputs:
        if name not in bound:
            raise Flaw(f"{usage} needs `{name}`.", call.position)
    return bound


def _signature(call: Call) -> Signature:
    if call.function == "Surv" and len(call.arguments) > 2:
        return Signature(("time", "time2", "event"))
    if call.function in SIGNATURES:
        return SIGNATURES[call.function]
    if call.function == "c":
        raise Flaw("c() can only list levels, labels, breaks, knots, or the values of I(x %in% c(...)).", call.position)
    advice = f" {_INSTEAD[call.function]}" if call.function in _INSTEAD else suggest(call.function, _FUNCTIONS)
    advice = advice or f" The functions are {', '.join(_FUNCTIONS)}."
    raise Flaw(f"There is no function {excerpt(Name(call.function))}.{advice}", call.position)


def constants(expr: Expr) -> list[Constant]:
    """The values of a literal, a range or c(...), all of one type by R's coercion."""
    match expr:
        case Number() | Text() | Logical():
            return [expr.value]
        case Unary("(", inner):
            return constants(inner)
        case Unary("-" | "+" as sign, inner):
            return [-value if sign == "-" else value for value in numbers(inner)]
        case Chain((":",), (first, last)):
            return _range(_whole_number(first), _whole_number(last), expr.position)
        case Call("c", arguments, keywords) if arguments and not any(keywords):
            return _concatenate(arguments)
    raise Flaw('Constants are needed here, such as 2, "a", 1:4 or c(1, 2.5).', expr.position)


def numbers(expr: Expr) -> list[float]:
    values = constants(expr)
    if isinstance(values[0], str | bool):
        raise Flaw("Numbers are needed here.", expr.position)
    return [float(value) for value in values]


def labels(expr: Expr) -> tuple[str, ...]:
    return tuple(map(label_of, constants(expr)))


def flag(expr: Expr | None, default: bool) -> bool:
    if expr is None:
        return default
    if not isinstance(expr, Logical):
        raise Flaw("TRUE or FALSE is needed here.", expr.position)
    return expr.value


def whole_number_between(expr: Expr, lowest: int, highest: int, role: str) -> int:
    if not (isinstance(expr, Number) and expr.value.is_integer() and lowest <= expr.value <= highest):
        raise Flaw(f"{role} must be a whole number from {lowest} to {highest}.", expr.position)
    return int(expr.value)


def _whole_number(expr: Expr) -> int:
    values = numbers(expr)
    if len(values) > 1 or not values[0].is_integer():
        raise Flaw("A range runs between two whole numbers.", expr.position)
    return int(values[0])


def _range(first: int, last: int, position: int) -> list[Constant]:
    _check_length(abs(last - first) + 1, position)
    step = 1 if last >= first else -1
    return [float(value) for value in range(first, last + step, step)]


def _concatenate(parts: tuple[Expr, ...]) -> list[Constant]:
    values: list[Constant] = []
    for part in parts:
        values += constants(part)
        _check_length(len(values), part.position)
    if any(isinstance(value, str) for value in values):
        return [label_of(value) for value in values]
    return values if all(isinstance(value, bool) for value in values) else [float(value) for value in values]


def _check_length(length: int, position: int) -> None:
    if length > MAX_LIST_VALUES:
        raise Flaw(f"A list can hold at most {MAX_LIST_VALUES:,} values.", position)
