"""What a well-formed tree must also satisfy: known functions, sound arguments, and each in its place."""

from typing import TypeGuard

from fedfit_common.formula.adaptive import is_adaptive, width_of
from fedfit_common.formula.arguments import bind, constants, inputs, whole_number_between
from fedfit_common.formula.levels import declared_levels, reference
from fedfit_common.formula.limits import MAX_DEPTH, MAX_LISTED_VALUES, MAX_TERM_ORDER
from fedfit_common.formula.random import groupings, is_random, sides
from fedfit_common.formula.syntax import (
    DOT,
    Call,
    Chain,
    Expr,
    Flaw,
    Formula,
    Name,
    Number,
    Unary,
    children,
    is_constant,
)

TOO_DEEP = f"This is nested too deeply: the limit is {MAX_DEPTH} levels."

_TERM_OPERATORS = frozenset({"+", "-", "*", "/", ":", "^", "%in%"})
_PLACES = {
    "cbind": "the whole response",
    "Surv": "the whole response",
    "offset": "a term of its own",
    "strata": "a term of its own",
    **dict.fromkeys(("ns", "poly"), "a predictor, outside any other function"),
    "scale": "a predictor or the response, outside any other function",
}


def check_formula(formula: Formula) -> None:
    _check_depth(formula.response)
    _check_depth(formula.right)
    checker = _Checker()
    checker.response(formula.response)
    checker.terms(formula.right)


def check_expression(expr: Expr) -> None:
    _check_depth(expr)
    _Checker().variable(expr)
    if is_adaptive(expr):
        raise Flaw(
            f"{expr.function}() takes its constants from a fit's rows, so only a formula can have it.", expr.position
        )


def combines_terms(expr: Expr) -> TypeGuard[Chain]:
    """Whether, to the right of the ~, this is an operation on terms and not on values."""
    return isinstance(expr, Chain) and expr.operators[0] in _TERM_OPERATORS


def interaction_order(power: Chain) -> int:
    return whole_number_between(power.operands[1], 1, MAX_TERM_ORDER, "Outside I(), a power")


def _check_depth(expr: Expr) -> None:
    layer = [expr]
    for _ in range(MAX_DEPTH):
        layer = [*children(node) for node in layer]
    if layer:
        raise Flaw(TOO_DEEP, layer[0].position)


class _Checker:
    def __init__(self) -> None:
        self._listed = 0

    def response(self, expr: Expr) -> None:
        if isinstance(expr, Call) and expr.function in ("cbind", "Surv"):
            self._call(expr)
        elif isinstance(expr, Call) and expr.function == "scale":
            self.variable(expr)
        else:
            self._value(expr)
        if is_constant(expr):
            raise Flaw("The response must use a column. Quote a name with backticks, if at all.", expr.position)

    def terms(self, expr: Expr) -> None:
        match expr:
            case Name() | Number(0 | 1):
                pass
            case Unary() if is_random(expr):
                varying, grouping = sides(expr)
                groupings(grouping)
                self.terms(varying)
            case Unary("(" | "+" | "-", inner):
                self.terms(inner)
            case Chain(("^",), (base, _)):
                interaction_order(expr)
                self.terms(base)
            case Chain() if combines_terms(expr):
                for operand in expr.operands:
                    self.terms(operand)
            case Chain(("|", *_)):
                advice = "Write (1 | group) for a random effect, or I(a | b) for logic."
                raise Flaw(f"A | needs parentheses here. {advice}", expr.position)
            case Call("offset" | "strata"):
                self._call(expr)
            case Call():
                self.variable(expr)
            case _ if is_constant(expr):
                advice = "Put arithmetic inside I(), and quote a name with backticks."
                raise Flaw(f"The only constant terms are 0 and 1. {advice}", expr.position)
            case _:
                self._value(expr)

    def variable(self, expr: Expr) -> None:
        if isinstance(expr, Call) and expr.function in ("ns", "poly", "scale"):
            self._call(expr)
            width_of(expr)
        else:
            self._value(expr)

    def _value(self, expr: Expr) -> None:
        match expr:
            case Name() if expr == DOT:
                raise Flaw("`.` can only stand for terms, to the right of the ~.", expr.position)
            case Chain((":", *_)):
                raise Flaw("Here `:` can only give a range after %in%. Use * to multiply.", expr.position)
            case Chain(("%in%",), (subject, listed)):
                self._value(subject)
                self._count(listed)
            case Call(function) if function in _PLACES:
                raise Flaw(f"{function}() can only be {_PLACES[function]}.", expr.position)
            case Call(function):
                self._call(expr)
                if function == "relevel":
                    reference(expr)
                declared_levels(expr)
            case _:
                for child in children(expr):
                    self._value(child)

    def _call(self, call: Call) -> None:
        for argument in inputs(call):
            self._value(argument)
        if call.function in ("factor", "cut", "ns"):
            for parameter, argument in bind(call).items():
                if parameter in ("levels", "labels", "breaks", "knots"):
                    self._count(argument)

    def _count(self, listed: Expr) -> None:
        """Ranges make long lists from little text, so lists have a budget of their own."""
        self._listed += len(constants(listed))
        if self._listed > MAX_LISTED_VALUES:
            raise Flaw(f"The lists hold too many values: the limit is {MAX_LISTED_VALUES:,} in all.", listed.position)
