"""Tokens to a checked tree, by precedence climbing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from fedfit_common.errors import BadInput
from fedfit_common.formula.checks import TOO_DEEP, check_expression, check_formula
from fedfit_common.formula.limits import MAX_CHARACTERS, MAX_DEPTH
from fedfit_common.formula.syntax import (
    PRECEDENCE,
    Call,
    Chain,
    Expr,
    Flaw,
    Formula,
    Logical,
    Name,
    Number,
    Precedence,
    Text,
    Unary,
)
from fedfit_common.formula.tokens import RESERVED, Token, tokenize

_PAIRWISE = (Precedence.COMPARISON, Precedence.SPECIAL, Precedence.POWER)
_ADVICE = {
    "=": "Use == to compare.",
    "&&": "Use & in place of &&.",
    "||": "Use | in place of ||. For uncorrelated random effects, write (1 | g) + (0 + x | g).",
    "::": "Leave out the package's name.",
    "~": "Only a formula has a ~, and only one.",
    ")": "This ) closes nothing.",
}
_SHOWN_EACH_SIDE = 50


def parse_formula(text: str, *, in_plan: bool = False) -> Formula:
    with _marking_flaws(text):
        formula = _Parser(text, in_plan).formula()
        check_formula(formula)
    return formula


def parse_expression(text: str, *, in_plan: bool = False) -> Expr:
    """Parse one value, such as a subset. Operators have their arithmetic meaning, as inside I()."""
    with _marking_flaws(text):
        expr = _Parser(text, in_plan).last_expression()
        check_expression(expr)
    return expr


@contextmanager
def _marking_flaws(text: str) -> Iterator[None]:
    try:
        yield
    except Flaw as flaw:
        start, stop = max(flaw.position - _SHOWN_EACH_SIDE, 0), flaw.position + _SHOWN_EACH_SIDE
        before = ("..." if start else "") + text[start : flaw.position]
        after = text[flaw.position : stop] + ("..." if stop < len(text) else "")
        line = "".join(character if character.isprintable() else " " for character in before + after)
        raise BadInput(f"{flaw.message}\n  {line}\n  {' ' * len(before)}^") from None


class _Parser:
    def __init__(self, text: str, in_plan: bool) -> None:
        if len(text) > MAX_CHARACTERS:
            raise Flaw(f"This is too long: the limit is {MAX_CHARACTERS:,} characters.", MAX_CHARACTERS)
        self._unread, self._in_plan = tokenize(text)[::-1], in_plan

    @property
    def _next(self) -> Token:
        return self._unread[-1]

    def formula(self) -> Formula:
        if self._next.is_symbol("~"):
            raise Flaw("The formula needs a response before the ~, as in y ~ x.", self._next.position)
        response = self._expression(depth=1)
        if self._next.kind == "end" or self._next.is_symbol("="):
            raise Flaw("The formula needs a ~ between response and predictors, as in y ~ x.", self._next.position)
        if not self._accept("~"):
            raise self._unexpected()
        return Formula(response, self.last_expression())

    def last_expression(self) -> Expr:
        expr = self._expression(depth=1)
        if self._next.kind != "end":
            raise self._unexpected()
        return expr

    def _expression(self, depth: int, weakest: int = Precedence.OR) -> Expr:
        if depth > MAX_DEPTH:
            raise Flaw(TOO_DEEP, self._next.position)
        expr = self._operand(depth)
        while (precedence := self._next_precedence()) >= weakest:
            expr = self._chain(expr, precedence, depth)
        return expr

    def _chain(self, first: Expr, precedence: int, depth: int) -> Chain:
        position = self._next.position
        weakest = precedence if precedence == Precedence.POWER else precedence + 1  # ^ groups from the right
        operators, operands = [], [first]
        while self._next_precedence() == precedence:
            operators.append(self._unread.pop().value)
            operands.append(self._expression(depth + 1, weakest))
            if precedence in _PAIRWISE:
                break
        if precedence == Precedence.COMPARISON == self._next_precedence():
            raise Flaw("Comparisons cannot be chained. Join them with &, as in a < x & x < b.", self._next.position)
        return Chain(tuple(operators), tuple(operands), position=position)

    def _operand(self, depth: int) -> Expr:
        token = self._unread.pop()
        match token.kind, token.value:
            case "number", digits:
                if (is_open := digits.startswith("?")) and not self._in_plan:
                    raise Flaw("Only a plan can leave a number open. Remove the ?.", token.position)
                return Number(float(digits.strip("?L")), open=is_open, position=token.position)
            case "text", text:
                return Text(text, position=token.position)
            case "word", word if word in RESERVED:
                return _reserved_word(token)
            case (("word" | "backticked"), name):
                return self._call(token, depth) if self._next.is_symbol("(") else Name(name, position=token.position)
            case "symbol", "(":
                inner = self._expression(depth + 1)
                self._close(token)
                return Unary("(", inner, position=token.position)
            case "symbol", ("-" | "+" | "!") as operator:
                weakest = Precedence.NOT if operator == "!" else Precedence.SIGN
                return Unary(operator, self._expression(depth + 1, weakest), position=token.position)
        raise Flaw("A name or a value is missing here.", token.position)

    def _call(self, function: Token, depth: int) -> Call:
        opening = self._unread.pop()
        keywords: list[str] = []
        arguments: list[Expr] = []
        more = not self._next.is_symbol(")")
        while more:
            keywords.append(self._keyword())
            arguments.append(self._expression(depth + 1))
            more = self._accept(",")
        self._close(opening)
        return Call(function.value, tuple(arguments), tuple(keywords), position=function.position)

    def _keyword(self) -> str:
        if self._next.kind not in ("word", "backticked") or not self._unread[-2].is_symbol("="):
            return ""
        keyword = self._unread.pop().value
        self._unread.pop()
        return keyword

    def _close(self, opening: Token) -> None:
        if self._next.kind == "end" or self._next.is_symbol("~"):
            raise Flaw("This ( is never closed.", opening.position)
        if not self._accept(")"):
            raise self._unexpected()

    def _accept(self, symbol: str) -> bool:
        found = self._next.is_symbol(symbol)
        if found:
            self._unread.pop()
        return found

    def _next_precedence(self) -> int:
        return PRECEDENCE.get(self._next.value, 0) if self._next.kind == "symbol" else 0

    def _unexpected(self) -> Flaw:
        token = self._next
        if token.kind != "symbol":
            advice = "An operator is missing here. Put a name in backticks if it has spaces or starts with a digit."
        elif token.value.startswith("%"):
            advice = "The only % operators are %% and %in%."
        else:
            advice = _ADVICE.get(token.value, f"This {token.value} is out of place.")
        return Flaw(advice, token.position)


def _reserved_word(token: Token) -> Expr:
    if token.value in ("TRUE", "FALSE"):
        return Logical(token.value == "TRUE", position=token.position)
    if token.value == "Inf":
        return Number(math.inf, position=token.position)
    if token.value in ("NA", "NaN"):
        raise Flaw(f"{token.value} cannot be used as a value. Test for missing values with is.na().", token.position)
    raise Flaw(f"{token.value} is a reserved word. Put it in backticks if it names a column.", token.position)
