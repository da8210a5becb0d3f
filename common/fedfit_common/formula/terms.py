"""A formula to its list of terms, by the algebra of R's terms()."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fedfit_common.columns import SITE
from fedfit_common.errors import BadInput
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.checks import combines_terms, interaction_order
from fedfit_common.formula.limits import MAX_EXPANSION_STEPS, MAX_TERM_ORDER, MAX_TERMS
from fedfit_common.formula.random import RandomTerm, groupings, is_random, sides
from fedfit_common.formula.rendering import excerpt, render
from fedfit_common.formula.syntax import DOT, Call, Chain, Expr, Formula, Name, Number, Precedence, Unary, names_in

ResponseForm = Literal["single", "cbind", "Surv"]
_Term = frozenset[int]
_TermSet = dict[_Term, None]  # a set that keeps its order

_TOO_LARGE = f"The formula expands to too many terms: the limit is {MAX_TERMS:,}. Use fewer or lower interactions."


@dataclass(frozen=True)
class Terms:
    """`terms` index `variables`. `offsets` and `strata` hold the arguments of offset() and strata()."""

    response: tuple[Expr, ...]
    response_form: ResponseForm
    variables: tuple[Expr, ...]
    terms: tuple[tuple[int, ...], ...]
    intercept: bool
    offsets: tuple[Expr, ...]
    strata: tuple[Expr, ...]
    random: tuple[RandomTerm, ...] = ()
    # The column that gathers a site's rows into patients, clusters or matched sets. Its values go into no sum.
    group: Name | None = None

    def label(self, term: tuple[int, ...] | int) -> str:
        """R's name for a term, given as itself or as its index. Index -1 is the intercept."""
        if isinstance(term, int):
            return "(Intercept)" if term == -1 else self.label(self.terms[term])
        return ":".join(render(self.variables[index]) for index in term)


def expand(formula: Formula, columns: Sequence[str]) -> Terms:
    """`.` stands for `columns`, less `site` and those in the response. Before they are known, ["."] stands in."""
    left_out = {"site", *names_in(formula.response)}
    expansion = _Expansion(formula.response, [Name(column) for column in columns if column not in left_out])
    kept = sorted(expansion.terms(formula.right, adding=True), key=len)
    mentioned = list(expansion.variables)
    if frozenset({0}) in kept:
        raise BadInput(f"The response {excerpt(formula.response)} is also a predictor. Remove it from the right.")
    ordinary, special = _set_specials_apart(kept, mentioned)
    used = {old: new for new, old in enumerate(sorted(frozenset().union(*ordinary)))}
    response, response_form = _response_parts(formula.response)
    terms = Terms(
        response=response,
        response_form=response_form,
        variables=tuple(mentioned[index] for index in used),
        terms=tuple(tuple(used[index] for index in sorted(term)) for term in ordinary),
        intercept=expansion.intercept,
        offsets=tuple(special["offset"]),
        strata=tuple(dict.fromkeys(special["strata"])),
    )
    for each in special["random"]:
        assert is_random(each)
        terms = _with_random(terms, each)
    return terms


def _with_random(terms: Terms, written: Unary) -> Terms:
    varying, grouping = sides(written)
    expansion = _Expansion(DOT, [DOT])
    found, mentioned = sorted(expansion.terms(varying, adding=True), key=len), list(expansion.variables)
    fixed = {frozenset(terms.variables[index] for index in term): term for term in terms.terms}
    slopes = [frozenset(mentioned[index] for index in term) for term in found]
    for slope in (each for each in slopes if each not in fixed):
        name = ":".join(sorted(map(render, slope)))
        raise BadInput(
            f"A random slope with no fixed one is not supported: {excerpt(written)}. Add `{name}` as a term."
        )
    if not (slopes or expansion.intercept):
        raise BadInput(f"Nothing varies in {excerpt(written)}. For a random intercept, write 1 before the |.")
    for name, column in groupings(grouping).items():
        if column.name != SITE and terms.group not in (None, column):
            raise BadInput(
                f"Crossed or nested random effects for both {excerpt(terms.group or column)} and {excerpt(column)} are "
                "not supported. Keep one group within sites, and make the other a fixed term."
            )
        term = RandomTerm(name, column.name == SITE, expansion.intercept, tuple(fixed[each] for each in slopes))
        terms = replace(terms, random=(*terms.random, term), group=terms.group if term.by_site else column)
    return terms


def _response_parts(response: Expr) -> tuple[tuple[Expr, ...], ResponseForm]:
    match response:
        case Call("cbind"):
            return inputs(response), "cbind"
        case Call("Surv"):
            return inputs(response), "Surv"
    return (response,), "single"


def _set_specials_apart(terms: list[_Term], variables: list[Expr]) -> tuple[list[_Term], dict[str, list[Expr]]]:
    ordinary = []
    special: dict[str, list[Expr]] = {"offset": [], "strata": [], "random": []}
    for term in terms:
        match [variables[index] for index in term if _is_special(variables[index])]:
            case []:
                ordinary.append(term)
            case [part, *_] if len(term) > 1:
                raise BadInput(f"{excerpt(part)} cannot be part of an interaction. Add it with +.")
            case [Call(function) as call]:
                special[function] += inputs(call)
            case random:
                special["random"] += random
    return ordinary, special


def _is_special(expr: Expr) -> bool:
    return is_random(expr) or (isinstance(expr, Call) and expr.function in ("offset", "strata"))


class _Expansion:
    """Variables are numbered as they are first met, which fixes their order within an interaction."""

    def __init__(self, response: Expr, dot: Sequence[Expr]) -> None:
        self.variables = {response: 0}
        self.intercept = True
        self._dot = dot
        self._steps = 0

    def terms(self, expr: Expr, adding: bool) -> _TermSet:
        """`adding` is false under a minus sign, where 1 removes the intercept and 0 restores it."""
        match expr:
            case Number(value):
                self.intercept = bool(value) == adding
                return {}
            case Unary("(" | "+", inner) if not is_random(expr):
                return self.terms(inner, adding)
            case Unary("-", inner):
                self.terms(inner, not adding)
                return {}
            case Chain() if combines_terms(expr):
                return self._combine(expr, adding)
        variables = self._dot if expr == DOT else [expr]
        return self._add({}, [frozenset({self.variables.setdefault(one, len(self.variables))}) for one in variables])

    def _combine(self, chain: Chain, adding: bool) -> _TermSet:
        if chain.precedence == Precedence.SUM:
            return self._sum(chain, adding)
        left = self._interacting(chain.operands[0], adding)
        if chain.precedence == Precedence.POWER:
            power = left
            for _ in range(interaction_order(chain) - 1):
                power = self._products(left, power)
            return power
        for operator, operand in chain.steps():
            left = self._interact(operator, left, self._interacting(operand, adding))
        return left

    def _sum(self, chain: Chain, adding: bool) -> _TermSet:
        total = self.terms(chain.operands[0], adding)
        for operator, operand in chain.steps():
            if operator == "+":
                self._add(total, self.terms(operand, adding))
            else:
                for term in self.terms(operand, not adding):
                    total.pop(term, None)
        return total

    def _interacting(self, expr: Expr, adding: bool) -> _TermSet:
        terms = self.terms(expr, adding)
        if not terms:  # R would silently drop the other side
            raise BadInput(f"{excerpt(expr)} has no terms to interact with. Put arithmetic inside I().")
        return terms

    def _interact(self, operator: str, left: _TermSet, right: _TermSet) -> _TermSet:
        if operator == ":":
            return self._products(left, right)
        if operator == "%in%":
            return self._products(left, [frozenset().union(*right)])
        if operator == "/":
            self._spend(len(left))
            return self._add(left, self._products([frozenset().union(*left)], right))
        products = self._products(left, right)
        return self._add(self._add(left, right), products)

    def _products(self, left: Collection[_Term], right: Collection[_Term]) -> _TermSet:
        return self._add({}, (first | second for first in left for second in right))

    def _add(self, total: _TermSet, terms: Iterable[_Term]) -> _TermSet:
        for term in terms:
            self._spend(1)
            total[term] = None
            if len(term) > MAX_TERM_ORDER:
                raise BadInput(f"An interaction can join at most {MAX_TERM_ORDER} variables.")
            if len(total) > MAX_TERMS:
                raise BadInput(_TOO_LARGE)
        return total

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_EXPANSION_STEPS:
            raise BadInput("The formula takes too long to expand. Use fewer or lower interactions.")
