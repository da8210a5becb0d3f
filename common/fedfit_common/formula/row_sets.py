"""The sets of rows that an expression treats apart from the rest."""

import math
from collections.abc import Iterator
from itertools import combinations

from fedfit_common.formula.adaptive import is_adaptive
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.factors import Intervals
from fedfit_common.formula.splines import NaturalSpline
from fedfit_common.formula.syntax import Call, Chain, Expr, Precedence, Unary, is_constant, literal, unwrap, walk


def cut_points(expr: Expr) -> tuple[Expr, ...]:
    """A logical expression for each comparison, %in%, is.na, kink, break and knot, without repeats.

    A kink or an inner knot gives `x > k` alone. Adding `x < k` would set apart the rows at k, which a continuous
    function does not do.
    """
    tests = (*_tests_at(node) for node in walk(expr))
    return tuple(dict.fromkeys(test for test in tests if not is_constant(test)))


def _tests_at(node: Expr) -> Iterator[Expr]:
    match node:
        case _ if _is_test(node):
            yield node
        case Call("abs"):
            yield _comparison(inputs(node)[0], ">", literal(0.0))
        case Call("pmin" | "pmax"):
            for left, right in combinations(sorted(node.arguments, key=is_constant), 2):
                yield _comparison(left, ">", right)
        case Call("cut"):
            yield from _breaks(inputs(node)[0], Intervals.read(node))
        case Call("ifelse") if not _is_test(unwrap(test := inputs(node)[0])):
            yield _comparison(test, "!=", literal(0.0))
        case Call("ns") if not is_adaptive(node):
            subject, spline = inputs(node)[0], NaturalSpline.read(node)
            yield _comparison(subject, "<", literal(spline.low))
            for knot in (*spline.knots, spline.high):
                yield _comparison(subject, ">", literal(knot))


def _is_test(node: Expr) -> bool:
    match node:
        case Chain(("%in%",)) | Chain(precedence=Precedence.COMPARISON) | Call("is.na"):
            return True
    return False


def _breaks(subject: Expr, intervals: Intervals) -> Iterator[Expr]:
    outermost = intervals.breaks[0 if intervals.right else -1]
    for point in filter(math.isfinite, intervals.breaks):
        belongs_below = intervals.right != (intervals.include_lowest and point == outermost)
        yield _comparison(subject, ">" if belongs_below else ">=", literal(point))


def _comparison(left: Expr, operator: str, right: Expr) -> Expr:
    return Chain((operator,), (_grouped(left), _grouped(right)))


def _grouped(expr: Expr) -> Expr:
    """Parenthesise what would otherwise render with another meaning beside a comparison."""
    loose = isinstance(expr, Chain) and expr.precedence <= Precedence.COMPARISON
    negates = any(isinstance(node, Unary) and node.operator == "!" for node in walk(expr))
    return Unary("(", expr) if loose or negates else expr
