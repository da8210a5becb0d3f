"""Trees to protobuf messages and back."""

from fedfit_common.errors import BadInput
from fedfit_common.formula.checks import TOO_DEEP
from fedfit_common.formula.limits import MAX_CHARACTERS, MAX_DEPTH, MAX_TOKENS
from fedfit_common.formula.parser import parse_expression, parse_formula
from fedfit_common.formula.rendering import render
from fedfit_common.formula.syntax import (
    PRECEDENCE,
    Call,
    Chain,
    Expr,
    Formula,
    Logical,
    Name,
    Number,
    Text,
    Unary,
    children,
)
from fedfit_common.wire.v1 import formula_pb2

_Node = formula_pb2.Expression.Node
_MALFORMED = "The formula in the message is malformed. Check that both ends run the same version of fedfit."
_MAX_BYTES = 4 * MAX_CHARACTERS + 16 * MAX_TOKENS


def to_wire(expr: Expr) -> formula_pb2.Expression:
    nodes = []
    pending = [expr]
    while pending:
        node = pending.pop()
        nodes.append(_encode(node))
        pending.extend(children(node))
    return formula_pb2.Expression(nodes=nodes[::-1])


def formula_to_wire(formula: Formula) -> formula_pb2.Formula:
    return formula_pb2.Formula(response=to_wire(formula.response), right=to_wire(formula.right))


def from_wire(message: formula_pb2.Expression, *, in_plan: bool = False) -> Expr:
    """Accept only a tree that `parse_expression` gives for its own text, so what a person reads is what runs."""
    expr = _build(message)
    if parse_expression(render(expr), in_plan=in_plan) != expr:
        raise BadInput(_MALFORMED)
    return expr


def formula_from_wire(message: formula_pb2.Formula, *, in_plan: bool = False) -> Formula:
    """Accept only a tree that `parse_formula` gives for its own text."""
    formula = Formula(_build(message.response), _build(message.right))
    if parse_formula(render(formula), in_plan=in_plan) != formula:
        raise BadInput(_MALFORMED)
    return formula


def _encode(expr: Expr) -> _Node:
    match expr:
        case Name(name):
            return _Node(name=name)
        case Number(number):
            return _Node(number=number, open=expr.open)
        case Text(text):
            return _Node(text=text)
        case Logical(logical):
            return _Node(logical=logical)
        case Unary(operator):
            return _Node(unary=operator)
        case Chain(operators):
            return _Node(chain=formula_pb2.Expression.Chain(operators=operators))
        case Call(function, _, keywords):
            return _Node(call=formula_pb2.Expression.Call(function=function, keywords=keywords))


def _build(message: formula_pb2.Expression) -> Expr:
    if len(message.nodes) > MAX_TOKENS or message.ByteSize() > _MAX_BYTES:
        raise BadInput("The formula in the message is too long.")
    stack: list[Expr] = []
    depths: list[int] = []
    for node in message.nodes:
        first = len(stack) - _operand_count(node)
        if first < 0:
            raise BadInput(_MALFORMED)
        stack[first:] = [_decode(node, tuple(stack[first:]))]
        depths[first:] = [1 + max(depths[first:], default=0)]
        if depths[-1] > MAX_DEPTH:
            raise BadInput(TOO_DEEP)
    if len(stack) != 1:
        raise BadInput(_MALFORMED)
    return stack[0]


def _operand_count(node: _Node) -> int:
    match node.WhichOneof("kind"):
        case "unary":
            return 1
        case "chain":
            return len(node.chain.operators) + 1
        case "call":
            return len(node.call.keywords)
    return 0


def _decode(node: _Node, operands: tuple[Expr, ...]) -> Expr:
    match node.WhichOneof("kind"):
        case "name":
            return Name(node.name)
        case "number" if node.number >= 0:
            return Number(abs(node.number), open=node.open)  # -0.0 would render as 0 and divide differently
        case "text":
            return Text(node.text)
        case "logical":
            return Logical(node.logical)
        case "unary" if node.unary in ("-", "+", "!", "("):
            return Unary(node.unary, operands[0])
        case "chain" if node.chain.operators and all(operator in PRECEDENCE for operator in node.chain.operators):
            return Chain(tuple(node.chain.operators), operands)
        case "call":
            return Call(node.call.function, operands, tuple(node.call.keywords))
    raise BadInput(_MALFORMED)
