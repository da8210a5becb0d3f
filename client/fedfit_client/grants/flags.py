"""What in a plan could single someone out. Flags read no row, and are prompts, not a defence."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from fedfit_common.columns import Numbers
from fedfit_common.dictionary import Entry, entries_of, harmonising_words, listed
from fedfit_common.errors import BadInput
from fedfit_common.formula import (
    Expr,
    Name,
    cut_points,
    evaluate,
    from_wire,
    is_plain,
    is_plain_subset,
    names_in,
    render,
)
from fedfit_common.formula.arguments import constants, inputs
from fedfit_common.formula.factors import FACTOR_FUNCTIONS
from fedfit_common.formula.syntax import Call, Chain, Number, Precedence, Unary, is_constant, unwrap, walk
from fedfit_common.model import FEW_VALUES, Model, used_entries
from fedfit_common.rounds import FEWEST_MASKED_SITES
from fedfit_common.spelling import name_key
from fedfit_common.studies import roster_of
from fedfit_common.studies.entries import with_examples
from fedfit_common.studies.follow_ups import revisited
from fedfit_common.wire import PlanEntry

MOST_CUTS = 10
# A window is narrow below this share of the column's range or, if that is unknown, of twice its upper end.
NARROW = 0.025
LOGARITHMS = ("log", "log2", "log10", "log1p", "sqrt")


class Threshold(NamedTuple):
    value: float
    # Whether a row at the value itself falls on the lower side.
    inclusive: bool
    subject: str
    is_knot: bool


class Reading:
    """What the flags need of one entry."""

    def __init__(self, entry: PlanEntry, published: Mapping[str, Entry]) -> None:
        study = with_examples(entry)
        self.entry, self.name, self.sites = entry, entry.name, frozenset(roster_of(study))
        self.message = revisited(study) if study.HasField("fitted") else study.model
        self.own_dictionary = entries_of(self.message.dictionary)
        self.dictionary = {**self.own_dictionary, **published}
        model = Model.from_wire(self.message, ["."]) if self.message.HasField("formula") else None
        groups = [from_wire(study.describe.by)] if study.describe.HasField("by") else []
        self.terms = list(model.expressions) if model else groups
        self.terms += [from_wire(each.expression) for each in used_entries(self.message) if each.HasField("expression")]
        self.predictors = list(model.terms.variables) if model else groups
        self.subsets = [from_wire(self.message.subset)] if self.message.HasField("subset") else []

    @cached_property
    def thresholds(self) -> dict[str, set[Threshold]]:
        """By column."""
        found = defaultdict(set)
        for expression in (*self.terms, *self.subsets):
            is_knot = isinstance(inner := unwrap(expression), Call) and inner.function == "ns"
            for cut in cut_points(expression):
                if (compared := _compared(cut)) and compared[1] in ("<", "<=", ">", ">="):
                    subject, operator, (value,) = compared
                    threshold = Threshold(value, operator in ("<=", ">"), render(unwrap(subject)), is_knot)
                    found[name_key(names_in(subject)[0])].add(threshold)
        return found

    def has_few_values(self, column: str) -> bool | None:
        """None if no dictionary says."""
        if (entry := self.dictionary.get(name_key(column))) is None:
            return None
        is_short = bool(entry.range) and 0 < entry.range[1] - entry.range[0] < FEW_VALUES
        return entry.type != "number" or bool(listed(entry.levels)) or is_short

    def are_close(self, column: str, low: Threshold, high: Threshold) -> bool:
        entry = self.dictionary.get(column)
        if low.subject != high.subject or (entry and listed(entry.levels)):
            return False
        span = entry.range[1] - entry.range[0] if entry and entry.range and low.subject == entry.name else math.inf
        if not math.isfinite(span):
            span = 2 * max(abs(low.value), abs(high.value))
        return abs(high.value - low.value) <= NARROW * span


def flags(earlier: Sequence[PlanEntry], new: Sequence[PlanEntry], published: Mapping[str, Entry]) -> list[str]:
    """Those that the new entries raise, alone or beside any other."""
    readings = [Reading(each, published) for each in (*earlier, *new)]
    found = [f"{each.name}: {words}." for each in readings[len(earlier) :] for words in _unusual(each)]
    for at in range(len(earlier), len(readings)):
        for other in readings[:at]:
            differences = _two_versions(other, readings[at], readings)
            found += [f"{other.name} and {readings[at].name}: {words}." for words in differences]
    return _first_of_each_kind(found)


def _first_of_each_kind(found: Sequence[str]) -> list[str]:
    """The same difference between many pairs of entries is said once."""
    first: dict[str, str] = {}
    for each in found:
        first.setdefault(each.rpartition(": ")[2], each)
    return list(first.values())


def _unusual(reading: Reading) -> Iterator[str]:
    for expression in (*reading.terms, *reading.subsets):
        plain = is_plain_subset(expression) if expression in reading.subsets else is_plain(expression)
        text = f"`{render(expression)}`"
        if not plain:
            yield f"{text} is not a plain form, and could be shaped to pick out one person"
        yield from (f"{text} {words}" for node in walk(expression) for words in _unusual_node(reading, node))
    for column, thresholds in reading.thresholds.items():
        if len(thresholds) > MOST_CUTS:
            yield f"`{column}` is cut in more than {MOST_CUTS} places, so each piece holds few people"
        for low, high in pairwise(sorted(thresholds)):
            if low[:2] != high[:2] and not (low.is_knot or high.is_knot) and reading.are_close(column, low, high):
                yield f"it takes a narrow window of `{column}`, from {low.value:g} to {high.value:g}"
    study = reading.entry.study
    if any(node.open for each in (study.model.subset, study.fitted.model.subset) for node in each.nodes):
        yield "its subset leaves a number open, which could be stepped past one person at a time"


def _unusual_node(reading: Reading, node: Expr) -> Iterator[str]:
    if isinstance(node, Chain) and node.precedence == Precedence.OR:
        yield 'uses "or", which can add one person to a large group'
    if isinstance(node, Unary) and node.operator == "!":
        negated = unwrap(node.operand)
        if not (isinstance(negated, Call) and negated.function == "is.na"):
            yield 'uses "not", which can take one person out of a large group'
    if isinstance(node, Call) and node.function in LOGARITHMS and _is_shifted(inputs(node)[0]):
        yield "shifts a logarithm or a root, which can magnify one person's value"
    if (compared := _compared(node)) and compared[1] in ("==", "!=", "%in%"):
        subject, _, values = compared
        few = reading.has_few_values(names_in(subject)[0])
        looks_like_a_code = all(each.is_integer() and abs(each) <= FEW_VALUES for each in values)
        if few is False or (few is None and not looks_like_a_code):
            yield "tests a many-valued number for equality, which can pick out one person"


def _two_versions(first: Reading, second: Reading, plan: Sequence[Reading]) -> Iterator[str]:
    if len(weights := {first.message.weights, second.message.weights} - {""}) > 1:
        yield f"they use two versions of a weight, `{'` and `'.join(sorted(weights))}`"
    for column in first.thresholds.keys() & second.thresholds.keys():
        if _thresholds_differ(column, first, second, plan):
            yield f"they use two versions of a threshold on `{column}`"
    for column in _forms(first).keys() & _forms(second).keys():
        if _forms_differ(column, first, second, plan):
            yield f"they use two versions of a term in `{column}`, which may have few values"
    for column in first.own_dictionary.keys() & second.own_dictionary.keys():
        if first.own_dictionary[column].missing != second.own_dictionary[column].missing:
            yield f"they use two versions of the missing codes of `{column}`"
        if harmonising_words(first.own_dictionary[column]) != harmonising_words(second.own_dictionary[column]):
            yield f"they use two definitions of `{column}`"
    if len(odd := first.sites ^ second.sites) == 1 and len(first.sites | second.sites) >= FEWEST_MASKED_SITES:
        yield f"their sites differ by {next(iter(odd))} alone, whose own sums the difference shows"


def _thresholds_differ(column: str, first: Reading, second: Reading, plan: Sequence[Reading]) -> bool:
    """Bands of one partition, such as under 50 and over 65, are no two versions if some entry has both ends."""
    one, other = first.thresholds[column], second.thresholds[column]
    if any(one | other <= each.thresholds.get(column, set()) for each in plan):
        return False
    if len(one) == len(other):
        return True
    pairs = ((a, b) for a in one - other for b in other - one if not (a.is_knot or b.is_knot))
    return any(second.are_close(column, a, b) for a, b in pairs)


def _forms(reading: Reading) -> dict[str, set[Expr]]:
    """Each column's terms that give some of its values one sum, or each value a number."""
    found = defaultdict(set)
    for term in map(unwrap, reading.predictors):
        is_recoded = isinstance(term, Call) and term.function == "factor" and "labels" in term.keywords
        is_number = not (cut_points(term) or (isinstance(term, Call) and term.function in FACTOR_FUNCTIONS))
        if len(names := names_in(term)) == 1 and (is_recoded or is_number):
            found[name_key(names[0])].add(term)
    return found


def _forms_differ(column: str, first: Reading, second: Reading, plan: Sequence[Reading]) -> bool:
    one, other = _forms(first)[column], _forms(second)[column]
    if one <= other or other <= one:
        return False
    few = second.has_few_values(column)
    if few is None:  # the plan may show it, or hold a power without its base, which has no other use
        terms = (unwrap(term) for each in plan for term in each.terms if column in map(name_key, names_in(term)))
        few = any(isinstance(term, Call) and term.function in ("factor", "as.factor") for term in terms)
        few = few or any(isinstance(term, Chain) and term.precedence == Precedence.POWER for term in one ^ other)
    return few


def _compared(node: Expr) -> tuple[Expr, str, list[float]] | None:
    """For a comparison of something that varies with numbers: that subject, the operator as seen from it, and those."""
    if not (isinstance(node, Chain) and (node.precedence == Precedence.COMPARISON or node.operators == ("%in%",))):
        return None
    (subject, other), operator = node.operands, node.operators[0]
    if is_constant(subject):
        subject, other, operator = other, subject, operator.translate(str.maketrans("<>", "><"))
    if is_constant(subject) or not is_constant(other):
        return None
    try:
        values = constants(other) if operator == "%in%" else _value_of(other)
    except BadInput:
        return None
    numbers = [each for each in values if isinstance(each, float)]
    return (subject, operator, numbers) if numbers else None


def _value_of(constant: Expr) -> list[float]:
    value = evaluate(constant, {}, 1)
    return value.values.tolist() if isinstance(value, Numbers) and not value.logical else []


def _is_shifted(argument: Expr) -> bool:
    """log(x + 1) is log1p(x), and is not."""
    added = inner.operands if isinstance(inner := unwrap(argument), Chain) and inner.operators == ("+",) else ()
    if Number(1.0) in added and any(isinstance(each, Name) for each in added):
        return False
    return any(isinstance(node, Chain) and node.precedence == Precedence.SUM for node in walk(argument))
