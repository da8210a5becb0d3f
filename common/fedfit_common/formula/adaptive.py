"""scale(), poly() and ns(df =), whose columns depend on constants that come from the pooled rows.

Such a term evaluates to its subject. The agreed design holds its constants, which turn that into its columns. A
spline's are its knots, from boundary to boundary. The others' are a Recurrence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula.arguments import bind, flag, inputs, whole_number_between
from fedfit_common.formula.splines import NaturalSpline
from fedfit_common.formula.syntax import Call, Expr, Flaw, Number, literal

MOST_COLUMNS = 10


@dataclass(frozen=True)
class Recurrence:
    """Polynomials with P_0 = 1 and b_j P_j = (x - a_j) P_(j-1) - b_(j-1) P_(j-2). A column is `size` times one."""

    a: Floats
    b: Floats
    size: float = 1.0

    @property
    def constants(self) -> list[float]:
        return [*self.a.tolist(), *self.b.tolist(), self.size]

    def columns(self, x: Floats) -> Floats:
        P = [np.zeros_like(x), np.ones_like(x)]
        for a, b, earlier_b in zip(self.a, self.b, [0, *self.b], strict=False):
            P.append(((x - a) * P[-1] - earlier_b * P[-2]) / b)
        return self.size * np.array(P[2:])

    def orthonormal(self, root: Floats) -> Recurrence:
        """From the Cholesky factor of the mean cross products of P_0, P_1, and so on."""
        shifts = self.b * np.diag(root, -1) / np.diag(root)[:-1]
        return Recurrence(self.a + np.diff(shifts, prepend=0), self.b * np.diag(root)[1:] / np.diag(root)[:-1])


def is_adaptive(expr: Expr) -> TypeGuard[Call]:
    match expr:
        case Call("poly"):
            return not flag(bind(expr).get("raw"), False)
        case Call("ns"):
            return "df" in bind(expr)
    return isinstance(expr, Call) and expr.function == "scale"


def width_of(expr: Expr) -> int:
    """How many columns a numeric variable has. It raises Flaw if the options are unsound."""
    match expr:
        case Call("poly"):
            flag(bind(expr).get("raw"), False)
            return whole_number_between(bind(expr).get("degree", Number(1.0)), 1, MOST_COLUMNS, "poly()'s degree")
        case Call("ns") if is_adaptive(expr):
            if len(expr.arguments) > 2:
                raise Flaw("ns() takes `df`, or else knots and Boundary.knots.", expr.position)
            return whole_number_between(bind(expr)["df"], 1, MOST_COLUMNS, "`df`")
        case Call("ns"):
            return NaturalSpline.read(expr).width
        case Call("scale"):
            scaling(expr)
    return 1


def scaling(call: Call) -> tuple[bool, bool]:
    """Whether scale() centres, and whether it divides."""
    return flag(bind(call).get("center"), True), flag(bind(call).get("scale"), True)


def columns_of(call: Call, constants: Sequence[float], x: Floats) -> Floats:
    """As (columns, rows), or for scale() as (rows,)."""
    if call.function == "ns":
        return NaturalSpline.read(explicit_spline(call, constants)).basis(x)
    k = width_of(call)
    if len(constants) != 2 * k + 1 or not (np.isfinite(constants).all() and min(constants[k:]) > 0):
        raise BadInput("The design's constants do not suit the formula. Check fedfit's versions.")
    columns = Recurrence(np.array(constants[:k]), np.array(constants[k:-1]), constants[-1]).columns(x)
    return columns[0] if call.function == "scale" else columns


def explicit_spline(call: Call, knots: Sequence[float]) -> Call:
    if len(knots) != width_of(call) + 1:
        raise BadInput("The design's knots do not suit the formula. Check fedfit's versions.")
    low, *inner, high = knots
    lists = {name: each for name, each in (("knots", inner), ("Boundary.knots", [low, high])) if each}
    written = (Call("c", tuple(map(literal, each)), ("",) * len(each)) for each in lists.values())
    return Call("ns", (inputs(call)[0], *written), ("", *lists))
