"""The expression tree. Parentheses are nodes, as in R, so a tree renders as it was written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from fedfit_common.errors import BadInput


class Precedence(IntEnum):
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    SPECIAL = 7
    COLON = 8
    SIGN = 9
    POWER = 10


PRECEDENCE = {
    "|": Precedence.OR,
    "&": Precedence.AND,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), Precedence.COMPARISON),
    **dict.fromkeys(("+", "-"), Precedence.SUM),
    **dict.fromkeys(("*", "/"), Precedence.PRODUCT),
    **dict.fromkeys(("%%", "%in%"), Precedence.SPECIAL),
    ":": Precedence.COLON,
    "^": Precedence.POWER,
}


@dataclass(frozen=True)
class _Node:
    position: int = field(default=0, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Name(_Node):
    name: str


@dataclass(frozen=True)
class Number(_Node):
    """Never negative: a sign is an operator. In a plan, an open one is written ?50, and stands for any number."""

    value: float
    open: bool = field(default=False, compare=False, kw_only=True)


@dataclass(frozen=True)
class Text(_Node):
    value: str


@dataclass(frozen=True)
class Logical(_Node):
    value: bool


@dataclass(frozen=True)
class Unary(_Node):
    """`operator` is "-", "+", "!", or "(" for parentheses."""

    operator: str
    operand: Expr


@dataclass(frozen=True)
class Chain(_Node):
    """Operators of one precedence, applied from the left. Being flat, a long sum needs no deep recursion.

    Comparisons, `^`, `%%` and `%in%` always have two operands.
    """

    operators: tuple[str, ...]
    operands: tuple[Expr, ...]

    @property
    def precedence(self) -> Precedence:
        return PRECEDENCE[self.operators[0]]

    def steps(self) -> Iterator[tuple[str, Expr]]:
        """Each operand after the first, with the operator before it."""
        return zip(self.operators, self.operands[1:], strict=True)


@dataclass(frozen=True)
class Call(_Node):
    """`keywords` has an entry for each argument, empty where it is given by position."""

    function: str
    arguments: tuple[Expr, ...]
    keywords: tuple[str, ...]


Expr = Name | Number | Text | Logical | Unary | Chain | Call

DOT = Name(".")


@dataclass(frozen=True)
class Formula:
    response: Expr
    right: Expr


class Flaw(BadInput):
    """A mistake at a known place. The parser, which has the text, marks that place."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Unary():
            return (expr.operand,)
        case Chain():
            return expr.operands
        case Call():
            return expr.arguments
    return ()


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, each before its children, from left to right."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children(node)))


def names_in(expr: Expr | Formula) -> tuple[str, ...]:
    """The columns named, once each, in order of appearance. `.` is no column."""
    if isinstance(expr, Name):
        return () if expr.name == DOT.name else (expr.name,)
    roots = (expr.response, expr.right) if isinstance(expr, Formula) else children(expr)
    return tuple(dict.fromkeys(*names_in(root) for root in roots))


def is_constant(expr: Expr) -> bool:
    return not any(isinstance(node, Name) for node in walk(expr))


def unwrap(expr: Expr) -> Expr:
    """Strip parentheses and I(), which leave a value as it is."""
    match expr:
        case Unary("(", inner) | Call("I", (inner,)):
            return unwrap(inner)
    return expr


def literal(value: float) -> Expr:
    return Unary("-", Number(-value)) if value < 0 else Number(abs(value))
