"""factor() and cut(): their options, and the coding of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fedfit_common.columns import Codes, Column, Floats, Labels, Numbers
from fedfit_common.formula.arguments import bind, flag, labels, numbers, whole_number_between
from fedfit_common.formula.rendering import label_of
from fedfit_common.formula.syntax import Call, Expr, Flaw, Logical

FACTOR_FUNCTIONS = ("factor", "as.factor", "relevel", "cut")

_WIDEST_COUNTED_RANGE = 1 << 16
_MOST_BREAK_DIGITS = 12


@dataclass(frozen=True)
class Recoding:
    """factor(x, levels, labels). Levels that share a label are merged."""

    levels: tuple[str, ...]
    labels: tuple[str, ...]

    @staticmethod
    def read(call: Call) -> Recoding | None:
        """None where the data decide the levels."""
        bound = bind(call)
        if "levels" not in bound:
            if "labels" in bound:
                raise Flaw("`labels` needs `levels`, since sites may hold different values.", bound["labels"].position)
            return None
        levels = labels(bound["levels"])
        if len(set(levels)) < len(levels):
            raise Flaw("A level is listed twice. To merge levels, repeat a label.", bound["levels"].position)
        return Recoding(levels, _labels_for(bound["labels"], len(levels), "levels") if "labels" in bound else levels)

    def apply(self, column: Labels) -> Labels:
        place = {level: index for index, level in enumerate(self.levels)}
        return relabelled(translate(column.codes, [place.get(level, -1) for level in column.levels]), self.labels)


@dataclass(frozen=True)
class Intervals:
    """cut(x, breaks, ...), with a label for each interval."""

    breaks: tuple[float, ...]
    labels: tuple[str, ...]
    right: bool
    include_lowest: bool

    @staticmethod
    def read(call: Call) -> Intervals:
        bound = bind(call)
        breaks = tuple(sorted(numbers(bound["breaks"]))) if "breaks" in bound else ()
        position = bound.get("breaks", call).position
        if len(breaks) < 2:
            raise Flaw(
                "cut() needs the breaks themselves, as in breaks = c(0, 50, Inf), so that sites agree.", position
            )
        if len(set(breaks)) < len(breaks):
            raise Flaw("A break is listed twice.", position)
        right, include_lowest = flag(bound.get("right"), True), flag(bound.get("include.lowest"), False)
        digits = whole_number_between(bound["dig.lab"], 1, 15, "`dig.lab`") if "dig.lab" in bound else 3
        if "labels" in bound:
            names = _labels_for(bound["labels"], len(breaks) - 1, "intervals")
        else:
            names = _interval_labels(breaks, digits, right, include_lowest)
        return Intervals(breaks, names, right, include_lowest)

    def apply(self, values: Floats) -> Labels:
        last = len(self.breaks) - 2
        codes = np.searchsorted(self.breaks, values, side="left" if self.right else "right").astype(np.int32) - 1
        codes[codes > last] = -1  # NaN sorts last, so it lands here too
        if self.include_lowest:
            codes[values == self.breaks[0 if self.right else -1]] = 0 if self.right else last
        return relabelled(codes, self.labels)


def as_labels(column: Column) -> Labels:
    if isinstance(column, Labels):
        return column
    present = ~column.missing()
    distinct, places = _distinct(column.values[present])
    codes = np.full(len(present), -1, dtype=np.int32)
    codes[present] = places
    # Numbers that agree to 15 digits have one label, and so are one level.
    return relabelled(codes, [label_of(bool(value) if column.logical else value) for value in distinct.tolist()])


def is_wholly_missing(column: Column) -> bool:
    """Such a column has no type of its own, so it suits any operation."""
    return isinstance(column, Numbers) and bool(column.missing().all())


def translate(codes: Codes, table: Sequence[int]) -> Codes:
    """Look codes up in `table`; missing stays missing."""
    return np.array([*table, -1], dtype=np.int32)[codes]


def relabelled(codes: Codes, names: Sequence[str]) -> Labels:
    place = {name: index for index, name in enumerate(dict.fromkeys(names))}
    return Labels(codes if len(place) == len(names) else translate(codes, [place[n] for n in names]), tuple(place))


def _distinct(values: Floats) -> tuple[Floats, Codes]:
    """np.unique with its inverse, but small whole numbers are counted, which is much quicker than sorting."""
    if values.size and np.abs(values).max() < _WIDEST_COUNTED_RANGE:
        whole = values.astype(np.intp)
        if np.array_equal(whole, values):
            lowest = whole.min()
            whole -= lowest
            seen = np.bincount(whole) > 0
            return (np.flatnonzero(seen) + lowest).astype(np.float64), (np.cumsum(seen, dtype=np.int32) - 1)[whole]
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, places.astype(np.int32)


def _labels_for(expr: Expr, count: int, labelled: str) -> tuple[str, ...]:
    names = () if isinstance(expr, Logical) else labels(expr)
    if len(names) != count:
        raise Flaw(f"`labels` must list one label for each of the {count} {labelled}.", expr.position)
    return names


def _interval_labels(breaks: tuple[float, ...], fewest_digits: int, right: bool, closed: bool) -> tuple[str, ...]:
    for digits in range(fewest_digits, max(fewest_digits, _MOST_BREAK_DIGITS) + 1):
        ends = [label_of(end) if math.isinf(end) else f"{end + 0.0:.{digits}g}" for end in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return tuple(f"Range_{index}" for index in range(1, len(breaks)))
    if (ends[0], ends[-1]) == ("-Inf", "Inf"):
        ends[-1] = " Inf"  # R pads the two to one width
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed and right:
        names[0] = "[" + names[0][1:]
    elif closed:
        names[-1] = names[-1][:-1] + "]"
    return tuple(names)
