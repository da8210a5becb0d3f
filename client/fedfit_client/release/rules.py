"""The disclosure rules that count rows.

Each takes the policy, this site's own facts, and the counts being judged: the site's own, or the total over the
sites whose sums are masked with its own. A site answers only for its own rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fedfit_client.release.evidence import Counts, Facts, Term
from fedfit_client.release.policy import Policy
from fedfit_common.columns import Floats
from fedfit_common.maths.quantile import Quantile
from fedfit_common.wire.v1.rounds_pb2 import Refusal

ASK_OPERATOR = "ask the site's operator"


@dataclass
class Breach(Exception):
    """The words hold the policy's limits, and never a number from the data."""

    rule: str
    term: Term
    reason: str
    remedy: str
    # Whether the refusal itself tells the analyst something about the rows.
    from_data: bool = True

    def to_wire(self) -> Refusal:
        return Refusal(rule=self.rule, term=self.term.label, reason=self.reason, remedy=self.remedy)


def enough_rows(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """A model needs `min_rows` rows."""
    if counts.rows[0] < policy.min_rows:
        reason = f"it would use fewer than {policy.min_rows} rows"
        yield Breach("rows", own.whole, reason, "widen --subset, or drop a term with missing values")


def no_small_cells(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """Each level, outcome class, value of a two-valued column and interaction cell has 0 or `min_cell` rows."""
    for term in small_terms(policy, own.cell_terms, own.counts.cells, counts.cells):
        reason = f"one of its levels or cells has fewer than {policy.min_cell} rows"
        remedy = "merge levels, as in factor(x, levels = c(1, 2, 3), labels = c(1, 2, 2)), or drop the term"
        if term.label.endswith("within a fold"):
            remedy += ", or use fewer --folds, or give --lambda a number"
        yield Breach("cells", term, reason, remedy)


def small_terms(policy: Policy, terms: Sequence[tuple[Term, int]], own: Floats, judged: Floats) -> list[Term]:
    """The terms with a cell that holds some of this site's rows, and fewer than `min_cell` in all."""
    small = np.flatnonzero((own > 0) & (judged < policy.min_cell))
    places = np.searchsorted([end for _, end in terms], small, "right")
    return list(dict.fromkeys(terms[place][0] for place in places.tolist()))


def enough_events(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """A site with any event in a Cox model needs `min_cell` events that had 3 rows at risk in their stratum."""
    if own.has_events and counts.events[0] < policy.min_cell and policy.min_cell > 1:
        reason = f"it has fewer than {policy.min_cell} events with 3 or more rows at risk"
        yield Breach("events", own.whole, reason, "widen --subset, or use fewer strata")


def full_tails(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """A quantile has `min_tail` rows to be expected on each side of it."""
    if isinstance(own.loss, Quantile) and counts.rows[0] * min(own.loss.tau, 1 - own.loss.tau) < policy.min_tail - 1e-9:
        reason = f"fewer than {policy.min_tail:g} rows are expected beyond its quantile"
        yield Breach("tails", own.whole, reason, "use a --tau nearer 0.5")


def few_columns(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """A matrix of cross products leaves only with `rows_per_column` rows for each of its columns."""
    if own.matrices and counts.rows[0] < policy.rows_per_column * own.columns:
        reason = f"it has fewer than {policy.rows_per_column:g} rows for each column"
        yield Breach("columns", own.whole, reason, "drop terms, or merge levels")


def no_dominant_row(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """No row gives more than `max_share` of a column's weighted sum of squares, about its mean or about zero."""
    if own.moments is None or policy.max_share >= 1:
        return
    squares = own.moments.squares + (counts.squares - own.counts.squares)
    for column in np.flatnonzero((own.moments.largest > policy.max_share * squares).any(axis=0)).tolist():
        reason = f"one row gives more than {policy.max_share:.0%} of its sum of squares"
        yield Breach("share", own.moment_terms[column], reason, f"use its log, drop the term, or {ASK_OPERATOR}")


def no_isolated_rows(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """No sum or difference of this study's row sets and earlier ones singles out fewer than `min_cell` rows."""
    if label := own.overlaps.isolating(counts.overlaps, policy.min_cell):
        yield isolated_rows(policy, own.whole._replace(label=label))


def isolated_rows(policy: Policy, term: Term) -> Breach:
    cell = policy.min_cell
    reason = f"with the row sets released before or beside it, it singles out fewer than {cell} rows"
    remedy = (
        "use the earlier models' rows, by naming all their variables in --complete; or differ from them by at least "
        f"{cell} rows, with --subset or another cut point (as a refreshed table must)"
    )
    return Breach("ledger", term, reason, remedy)


def no_small_differences(policy: Policy, own: Facts, counts: Counts) -> Iterator[Breach]:
    """Within each level, this study's rows differ from an earlier release's by 0 or at least `min_cell` rows."""
    for term in small_terms(policy, own.difference_terms, own.counts.differences, counts.differences):
        yield small_difference(policy, term)


def small_difference(policy: Policy, term: Term) -> Breach:
    cell = policy.min_cell
    reason = f"within one of its levels, the rows used differ from an earlier study's by fewer than {cell}"
    remedy = (
        "use the earlier models' rows, by naming all their variables in --complete and keeping their --subset; or "
        f"leave this column out of the model and the subset; or differ by at least {cell} rows in each level"
    )
    return Breach("differences", term, reason, remedy)


RULES: tuple[Callable[[Policy, Facts, Counts], Iterator[Breach]], ...] = (
    enough_rows,
    no_small_cells,
    enough_events,
    full_tails,
    few_columns,
    no_dominant_row,
    no_isolated_rows,
    no_small_differences,
)


def breaches(policy: Policy, own: Facts, counts: Counts) -> list[Breach]:
    return [breach for rule in RULES for breach in rule(policy, own, counts)]
