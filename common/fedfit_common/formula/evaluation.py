"""An expression's value on every row. Constants are arrays of one element, which broadcast."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from fedfit_common.columns import Column, Flags, Floats, Labels, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula.adaptive import is_adaptive, width_of
from fedfit_common.formula.arguments import constants, inputs, labels
from fedfit_common.formula.factors import FACTOR_FUNCTIONS, Intervals, Recoding, as_labels, is_wholly_missing, translate
from fedfit_common.formula.missing import has_gaps, required_names
from fedfit_common.formula.rendering import excerpt
from fedfit_common.formula.splines import NaturalSpline
from fedfit_common.formula.suggestions import suggest
from fedfit_common.formula.syntax import Call, Chain, Expr, Logical, Name, Number, Precedence, Text, Unary, unwrap
from fedfit_common.ordering import sort_key

_ARITHMETIC: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%%": np.mod}
_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_MATHS: dict[str, np.ufunc] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_EXTREMES: dict[str, np.ufunc] = {"pmin": np.minimum, "pmax": np.maximum}
_LONGEST_CODE = 1e15


def evaluate(expr: Expr, columns: Mapping[str, Column], rows: int) -> Column:
    """Infinities and NaN are returned without warning. The result may share memory with `columns`."""
    with np.errstate(all="ignore"):
        column = _Evaluator(columns).column(expr)
    if isinstance(column, Labels):
        return column if len(column.codes) == rows else Labels(column.codes.repeat(rows), column.levels)
    return column if column.values.shape[-1] == rows else Numbers(column.values.repeat(rows, -1), column.logical)


class _Evaluator:
    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = columns

    def column(self, expr: Expr) -> Column:
        match expr:
            case Name(name):
                if name not in self._columns:
                    raise BadInput(f"There is no column {excerpt(expr)}.{suggest(name, self._columns)}")
                return self._columns[name]
            case Number() | Logical():
                return Numbers(np.array([float(expr.value)]), logical=isinstance(expr, Logical))
            case Text(text):
                return Labels(np.zeros(1, dtype=np.int32), (text,))
            case Unary("(", inner):
                return self.column(inner)
            case Unary(operator, operand):
                values = self._numbers(operand, expr)
                if operator == "!":
                    return _logical(values == 0, np.isnan(values))
                return Numbers(-values if operator == "-" else values)
            case Chain():
                return self._chain(expr)
            case Call():
                return self._call(expr)

    def _numbers(self, expr: Expr, within: Expr) -> Floats:
        column = self.column(expr)
        if isinstance(column, Labels):
            kind = "a factor" if _is_factor(expr) else "text"
            raise BadInput(f"{excerpt(within)} needs numbers, but {excerpt(expr)} is {kind}.")
        return column.values

    def _chain(self, chain: Chain) -> Numbers:
        if chain.precedence == Precedence.COMPARISON:
            return self._compare(chain)
        if chain.operators[0] == "%in%":
            return self._membership(chain)
        is_logic = chain.precedence in (Precedence.AND, Precedence.OR)
        operate = _logic if is_logic else _arithmetic
        values = self._numbers(chain.operands[0], chain)
        for operator, operand in chain.steps():
            values = operate(operator, values, self._numbers(operand, chain))
        return Numbers(values, logical=is_logic)

    def _compare(self, chain: Chain) -> Numbers:
        operator = chain.operators[0]
        left, right = map(self.column, chain.operands)
        missing = left.missing() | right.missing()
        if isinstance(left, Numbers) and isinstance(right, Numbers):
            return _logical(_COMPARISONS[operator](left.values, right.values), missing)
        has_factor = any(map(_is_factor, chain.operands))
        is_categorical = any(isinstance(side, Labels) and side.places for side in (left, right))
        if (has_factor or is_categorical) and operator not in ("==", "!="):
            raise BadInput(f"{excerpt(chain)} compares the levels of a factor by size. Use ==, != or %in%.")
        if not (has_factor or type(left) is type(right) or is_wholly_missing(left) or is_wholly_missing(right)):
            raise _mixed_types(chain)
        sides = as_labels(left), as_labels(right)
        levels = sorted({*sides[0].levels, *sides[1].levels}, key=None if operator in ("==", "!=") else sort_key)
        rank = {level: index for index, level in enumerate(levels)}
        ranks = (translate(side.codes, [rank[level] for level in side.levels]) for side in sides)
        return _logical(_COMPARISONS[operator](*ranks), missing)

    def _membership(self, chain: Chain) -> Numbers:
        """As in R, a missing value is in no list, so the result is never missing."""
        subject, listed = chain.operands
        column, values = self.column(subject), constants(listed)
        lists_text = isinstance(values[0], str)
        if isinstance(column, Labels) and (lists_text or _is_factor(subject)):
            wanted = set(labels(listed))
            found = translate(column.codes, [level in wanted for level in column.levels]) == 1
        elif isinstance(column, Numbers) and not lists_text:
            found = np.isin(column.values, np.array(values, dtype=np.float64))
        elif is_wholly_missing(column):
            found = ~column.missing()
        else:
            raise _mixed_types(chain)
        return Numbers(found.astype(np.float64), logical=True)

    def _choice(self, call: Call) -> Column:
        test, *branches = inputs(call)
        chosen, (yes, no) = self._numbers(test, call), map(self.column, branches)
        if isinstance(yes, Numbers) and isinstance(no, Numbers):
            chosen, first_values, second_values = map(
                self._marked, inputs(call), (chosen, yes.values, no.values), strict=True
            )
            values = np.where(np.isfinite(chosen), np.where(chosen != 0, first_values, second_values), chosen)
            return Numbers(values, yes.logical and no.logical)
        if not all(isinstance(each, Labels) or is_wholly_missing(each) for each in (yes, no)):
            raise BadInput(
                f"{excerpt(call)} gives text in some rows and numbers in others. Quote both values, or neither."
            )
        sides = as_labels(yes), as_labels(no)
        place = {level: at for at, level in enumerate(dict.fromkeys(*each.levels for each in sides))}
        first, second = (translate(each.codes, [place[level] for level in each.levels]) for each in sides)
        return Labels(np.where(np.isnan(chosen), np.int32(-1), np.where(chosen != 0, first, second)), tuple(place))

    def _marked(self, expr: Expr, values: Floats) -> Floats:
        """What is undefined, as log(-1) is, becomes infinite, so that ifelse() cannot pass it off as missing."""
        if has_gaps(expr):
            return values
        is_missing = reduce(np.logical_or, (self._columns[name].missing() for name in required_names(expr)), np.False_)
        return np.where(np.isnan(values) & ~is_missing, np.inf, values)

    def _call(self, call: Call) -> Column:
        arguments = inputs(call)
        subject = arguments[0]
        match call.function:
            case "I":
                return self.column(subject)
            case "is.na":
                return Numbers(self.column(subject).missing().astype(np.float64), logical=True)
            case "factor" | "as.factor" | "relevel":
                column, recoding = as_labels(exact_codes(self.column(subject), subject)), Recoding.read(call)
                return recoding.apply(column) if recoding else column
            case "cut":
                return Intervals.read(call).apply(self._numbers(subject, call))
            case "ifelse":
                return self._choice(call)
            case _ if is_adaptive(call):
                return Numbers(self._numbers(subject, call))
            case "poly":
                return Numbers(self._numbers(subject, call) ** np.arange(1, width_of(call) + 1)[:, None])
            case "ns":
                return Numbers(NaturalSpline.read(call).basis(self._numbers(subject, call)))
            case function if function in _EXTREMES:
                return Numbers(reduce(_EXTREMES[function], (self._numbers(one, call) for one in arguments)))
            case function if function in _MATHS:
                return Numbers(_MATHS[function](self._numbers(subject, call)))
        raise BadInput(f"{excerpt(call)} is part of a formula, and has no value of its own.")


def exact_codes(column: Column, expr: Expr) -> Column:
    """Refuses numbers so long that different codes would become one level."""
    if isinstance(column, Numbers) and (np.abs(column.values) >= _LONGEST_CODE).any():
        raise BadInput(
            f"{excerpt(expr)} has numbers of more than 15 digits, which cannot be told apart as levels. "
            'Have the site read it as "text" in `types`.'
        )
    return column


def _arithmetic(operator: str, left: Floats, right: Floats) -> Floats:
    if operator != "^":
        return np.asarray(_ARITHMETIC[operator](left, right))
    return left * left if right.shape == (1,) and right[0] == 2 else np.power(left, right)


def _logic(operator: str, left: Floats, right: Floats) -> Floats:
    """One side can settle the answer while the other is missing: FALSE & NA is FALSE, and TRUE | NA is TRUE."""
    missing = np.isnan(left) | np.isnan(right)
    if operator == "&":
        settled = (left == 0) | (right == 0)
        return _logical(~settled, missing & ~settled).values
    settled = (np.abs(left) > 0) | (np.abs(right) > 0)
    return _logical(settled, missing & ~settled).values


def _logical(truth: Flags, missing: Flags) -> Numbers:
    return Numbers(np.where(missing, np.nan, truth), logical=True)


def _is_factor(expr: Expr) -> bool:
    inner = unwrap(expr)
    return isinstance(inner, Call) and inner.function in FACTOR_FUNCTIONS


def _mixed_types(chain: Chain) -> BadInput:
    """R would compare them as text, which hides a column that was read as the wrong type."""
    return BadInput(
        f"{excerpt(chain)} compares text with numbers. Quote text values, and leave numbers unquoted. "
        'If the column has both, as in 0, 1, 2+, write factor(x) == "2+".'
    )
