"""Every rule that a site applies to a study that has a grant. RULES, at the end, lists them in plain words."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fedfit_client.rules.evidence import (
    Asked,
    Counted,
    Held,
    Outside,
    Progress,
    Reached,
    Read,
    Released,
    Requested,
    Roster,
    Term,
    Unnamed,
)
from fedfit_client.rules.policy import Policy
from fedfit_common.columns import SITE
from fedfit_common.wire import Refusal

ASK_OPERATOR = "ask the site's operator"
NOT_PEOPLE = f"or if a group is not one person, {ASK_OPERATOR} to set `person` or `rows_are_people`"
# With more than this, the sums of one pattern cannot be told from the others'. `benchmarks/rare_groups.py` measures it.
MOST_SEPARABLE_PATTERNS = 40
THE_STUDY, THE_REQUEST = Term("the study"), Term("the request")


class Fault(NamedTuple):
    """The words hold the policy's limits, and never a number from the data."""

    term: Term
    reason: str
    remedy: str = ASK_OPERATOR


Faults = Iterator[Fault]


class Rule(NamedTuple):
    name: str
    judges: type
    check: Callable[[Policy, Any], Faults]
    # With the policy's settings in braces.
    meaning: str


@dataclass
class Breach(Exception):
    refusals: Sequence[Refusal]

    @classmethod
    def of(cls, rule: str, fault: Fault) -> Breach:
        return cls([_refusal(rule, fault)])

    def to_wire(self) -> Refusal:
        first = Refusal(more=self.refusals[1:])
        first.MergeFrom(self.refusals[0])
        return first


def breaches(policy: Policy, evidence: object) -> list[Refusal]:
    rules = (rule for rule in RULES if isinstance(evidence, rule.judges))
    return [_refusal(rule.name, fault) for rule in rules for fault in rule.check(policy, evidence)]


def enforce(policy: Policy, evidence: object) -> None:
    if found := breaches(policy, evidence):
        raise Breach(found)


def _refusal(rule: str, fault: Fault) -> Refusal:
    term, reason, remedy = fault
    return Refusal(rule=rule, term=term.label, reason=reason, remedy=remedy, columns=sorted(term.columns))


def listed_analyst(policy: Policy, study: Asked) -> Faults:
    if policy.analysts is not None and study.analyst not in policy.analysts:
        yield Fault(Term(study.analyst), "the site does not serve this analyst")


def listed_methods(policy: Policy, study: Asked) -> Faults:
    for method in study.methods:
        if policy.methods is not None and method not in policy.methods:
            yield Fault(Term(method), "the site does not run it", f"it runs only {', '.join(policy.methods)}")


def no_matrices_needed(policy: Policy, study: Asked) -> Faults:
    if not policy.matrices and any(each.matrices for each in study.needs):
        reason = "it needs a matrix of cross products, and the site sends none"
        yield Fault(Term(study.methods[0]), reason, f"use a --method that sends only vectors, or {ASK_OPERATOR}")


def no_quantile_admm(policy: Policy, study: Asked) -> Faults:
    if not policy.quantile_admm and any("quantile_split" in each.summed for each in study.needs):
        reason = "for a quantile, two of its late totals can differ by a multiple of one row's columns"
        remedy = f"use --method newton, or {ASK_OPERATOR} to set `quantile_admm = true` in its policy"
        yield Fault(Term("admm"), reason, remedy)


def no_identifiers(policy: Policy, read: Read) -> Faults:
    for name in () if policy.serve_identifiers else read.identifiers:
        reason = "nearly every row has its own text in it, as in an identifier"
        yield Fault(Term(name), reason, f"leave it out, as in y ~ . - {name}")


def known_peers(policy: Policy, roster: Roster) -> Faults:
    for peer in roster.peers:
        if peer.expires < time.time():
            yield Fault(Term(peer.name), "this peer's certificate has expired", "leave that site out with --sites")
        elif policy.peers and policy.peers.get(peer.name) != peer.fingerprint:
            remedy = "leave that site out with --sites, or ask the operator to pin its fingerprint"
            yield Fault(Term(peer.name), "the site has not pinned this peer's key", remedy)


def enough_sites(policy: Policy, roster: Roster) -> Faults:
    if roster.pooled_with < policy.min_sites:
        reason = f"the site's sums leave only masked, in a total over {policy.min_sites} or more sites that have rows"
        yield Fault(THE_STUDY, reason, "add --sites, and use no `site` term, lead or results by site")


def enough_rows(policy: Policy, rows: Counted) -> Faults:
    if rows.judged.rows[0] < policy.min_rows:
        reason = f"it would use fewer than {policy.min_rows} rows"
        yield Fault(rows.whole, reason, "widen --subset, or drop a term with missing values")


def no_small_cells(policy: Policy, rows: Counted) -> Faults:
    small = np.flatnonzero((rows.own.cells > 0) & (rows.judged.cells < policy.min_cell))
    places = np.searchsorted([end for _, end in rows.cell_terms], small, "right")
    for term in dict.fromkeys(rows.cell_terms[place][0] for place in places.tolist()):
        remedy = "merge levels, as in factor(x, levels = c(1, 2, 3), labels = c(1, 2, 2)), or drop the term"
        if term.label.endswith("within a fold"):
            remedy += ", or use fewer --folds, or give --lambda a number"
        elif term.columns == {SITE}:
            remedy = "merge it with another site, as in factor(site, levels = , labels = )"
        yield Fault(term, f"one of its levels or cells has fewer than {policy.min_cell} rows", remedy)


def no_small_counts(policy: Policy, reply: Released) -> Faults:
    small = [name for name, counts in reply.cells.items() if any(0 < each < policy.min_cell for each in counts)]
    for name in (*small, *reply.implied):
        yield Fault(Term(name), f"it would show a count below {policy.min_cell}", "leave it out")


def named_levels(policy: Policy, unnamed: Unnamed) -> Faults:
    for term in unnamed.terms:
        remedy = (
            "declare the levels, as in factor(x, levels = c(1, 2, 3)), and merge rare ones with labels =; "
            f"if it may be a typing error, {ASK_OPERATOR}"
        )
        yield Fault(term, f"it has a level that no site may name, since none has {policy.min_cell} rows of it", remedy)


def enough_events(policy: Policy, rows: Counted) -> Faults:
    if rows.has_events and rows.judged.events[0] < policy.min_cell and policy.min_cell > 1:
        reason = (
            f"it has fewer than {policy.min_cell} events with 3 or more rows at risk, or matched sets that inform it"
        )
        yield Fault(rows.whole, reason, "widen --subset, or use fewer strata")


def common_group_sizes(policy: Policy, rows: Counted) -> Faults:
    own, judged = rows.own.group_classes[:1].ravel(), rows.judged.group_classes[:1].ravel()
    rare = np.flatnonzero((own > 0) & (judged < policy.min_cell))
    for is_large in sorted({bool(size >= judged.argmax()) for size in rare}):
        kind, option = ("large", "--most-rows") if is_large else ("small", "--fewest-rows")
        reason = f"fewer than {policy.min_cell} people are in groups of some {kind} size, whose sums it would show"
        yield Fault(Term("the groups"), reason, f"leave only common sizes, with {option} N; {NOT_PEOPLE}")


def common_patterns(policy: Policy, rows: Counted) -> Faults:
    own, judged = rows.own.group_classes[1:], rows.judged.group_classes[1:]
    are_few = np.count_nonzero(judged, axis=1).max(initial=0) <= MOST_SEPARABLE_PATTERNS
    if are_few and not policy.rare_patterns and ((own > 0) & (judged < policy.min_cell)).any():
        reason = (
            f"fewer than {policy.min_cell} people have some pattern of visits, whose sums a random slope would show"
        )
        remedy = (
            "keep complete groups, with --fewest-rows N, or drop the slope; or "
            f"{ASK_OPERATOR} to set `rare_patterns = true` in its policy"
        )
        yield Fault(Term("the groups"), reason, remedy)


def full_tails(policy: Policy, rows: Counted) -> Faults:
    if rows.hazards.tail is not None:
        beyond = rows.judged.rows[0] * rows.hazards.tail
        for fault in no_extreme_quantiles(policy, Released(tails=[beyond])):
            yield Fault(rows.whole, fault.reason, "use a --tau nearer 0.5")


def no_extreme_quantiles(policy: Policy, reply: Released) -> Faults:
    if any(each < policy.min_tail - 1e-9 for each in reply.tails):
        yield Fault(THE_REQUEST, f"fewer than {policy.min_tail:g} rows are expected beyond its quantile")


def soft_steps(policy: Policy, reply: Released) -> Faults:
    if policy.min_rows > 1 and any(each < policy.min_rows - 1e-6 for each in reply.steps):
        yield Fault(THE_REQUEST, f"fewer than {policy.min_rows} rows lie on one of the edges between its groups")


def few_columns(policy: Policy, rows: Counted) -> Faults:
    if rows.matrices and rows.judged.rows[0] < policy.rows_per_column * rows.columns:
        reason = f"it has fewer than {policy.rows_per_column:g} rows for each column"
        yield Fault(rows.whole, reason, "drop terms, or merge levels")


def few_vectors(policy: Policy, request: Requested) -> Faults:
    too_few_rows = request.rows < policy.rows_per_column * request.columns
    if not request.matrices and request.vectors >= request.columns and too_few_rows:
        reason = "its vectors would add up to a matrix, for which there are too few rows"
        yield Fault(Term("the model"), reason, "use fewer --rounds, --draws or terms")


def no_matrices_asked(policy: Policy, request: Requested) -> Faults:
    if not request.matrices and any(each.is_matrix for each in request.outputs.values()):
        yield Fault(THE_REQUEST, "the site did not agree to send matrices")


def no_dominant_row(policy: Policy, rows: Counted) -> Faults:
    if rows.moments is None or policy.max_share >= 1:
        return
    squares = rows.moments.squares + (rows.judged.squares - rows.own.squares)
    for column in np.flatnonzero((rows.moments.largest > policy.max_share * squares).any(axis=0)).tolist():
        reason = f"one row gives more than {policy.max_share:.0%} of its sum of squares"
        yield Fault(rows.moment_terms[column], reason, f"use its log, drop the term, or {ASK_OPERATOR}")


def no_isolated_rows(policy: Policy, rows: Counted) -> Faults:
    def isolates(sets: int) -> bool:
        return bool(rows.overlaps.isolated(rows.judged.overlaps, range(sets), policy.min_cell).any())

    if policy.min_cell > 1 and isolates(len(rows.set_terms)):
        term = rows.set_terms[bisect_left(range(1, len(rows.set_terms)), True, key=isolates)]
        reason = f"with the study's other thresholds, knots and folds, it singles out fewer than {policy.min_cell} rows"
        yield Fault(term, reason, "use another cut point, or fewer --folds")


def not_held(policy: Policy, held: Held) -> Faults:
    reason = f"it is held, since beside {held.clash} it singles out fewer than {policy.min_cell} rows"
    remedy = (
        "give both the same rows, by naming all their variables in `complete` or moving a threshold, and then use "
        f"`fedfit propose --fresh`; or ask the site's operator to run `fedfit-site approve {held.id} --reason TEXT`"
    )
    yield Fault(Term(held.entry), reason, remedy)


def enough_rows_outside(policy: Policy, outside: Outside) -> Faults:
    if outside.rows < policy.min_rows:
        reason = f"a site does not pass alone, and fewer than {policy.min_rows} rows lie outside this one to hide it"
        remedy = "drop terms that are mostly missing at the other sites, or fit this site alone with --sites"
        yield Fault(Term("the model"), reason, remedy)


def masked_as_accepted(policy: Policy, request: Requested) -> Faults:
    if request.plain and not request.may_be_plain:
        yield Fault(THE_REQUEST, "it asks in the clear for sums that the site accepted only as masked")


def needed_statistic(policy: Policy, request: Requested) -> Faults:
    allowance = request.allowance
    if allowance is None or (allowance.outputs and not set(request.outputs) <= set(allowance.outputs)):
        yield Fault(Term(request.statistic), "this kind of study has no need of it", "tell the coordinator's operator")


def within_allowance(policy: Policy, request: Requested) -> Faults:
    if request.allowance and request.spent > request.allowance.times:
        reason = f"it has asked for more than the {request.allowance.times:,} that its method should need"
        yield Fault(Term(request.statistic), reason, "tell the coordinator's operator")


def few_rounds(policy: Policy, progress: Progress) -> Faults:
    if progress.rounds > policy.max_rounds:
        reason = f"it has taken the {policy.max_rounds} rounds that the site allows"
        yield Fault(THE_STUDY, reason, f"use --method newton, or {ASK_OPERATOR}")
    elif progress.overrun:
        yield Fault(THE_STUDY, "it has started over more often than it could need to", "ask for it again")


def no_steep_coefficients(policy: Policy, reached: Reached) -> Faults:
    if not np.all(np.isfinite(reached.loss) & (2 * reached.loss <= reached.limit)):
        yield Fault(THE_REQUEST, "it fits the site's rows far worse than their pooled mean does")


# fmt: off
RULES = (
    Rule("analysts", Asked, listed_analyst, "Only these analysts are served, whatever grants exist: {analysts}."),
    Rule("methods", Asked, listed_methods, "Only these methods and kinds of study are run: {methods}."),
    Rule("matrices", Asked, no_matrices_needed, "Methods that need matrices of cross products may run: {matrices}."),
    Rule("matrices", Requested, no_matrices_asked, "A study that was accepted without matrices gets none."),
    Rule("quantile admm", Asked, no_quantile_admm,
         "ADMM for a quantile, which can show the coordinator single rows, may run: {quantile_admm}."),
    Rule("identifiers", Read, no_identifiers, "Text that is nearly unique to each row is served: {serve_identifiers}."),
    Rule("peers", Roster, known_peers, "Other sites' certificates must be in date, and match any listed key: {peers}."),
    Rule("min sites", Roster, enough_sites, "The site's sums are read only in a total over {min_sites} or more sites."),
    Rule("masks", Requested, masked_as_accepted, "Sums that were accepted as masked never leave in the clear."),
    Rule("rows", Counted, enough_rows, "A study uses at least {min_rows} rows."),
    Rule("cells", Counted, no_small_cells,
         "Each level, outcome class and interaction cell has no rows, or at least {min_cell}. "
         "So has each value of a few-valued number that the model tells apart."),
    Rule("cells", Released, no_small_counts,
         "A count of missing values, or of a calibration group's outcomes, is withheld or merged below {min_cell}."),
    Rule("level names", Unnamed, named_levels, "A level's name leaves only a site that has {min_cell} rows of it."),
    Rule("events", Counted, enough_events,
         "A Cox model needs {min_cell} events that had 3 or more rows at risk, "
         "and a matched study as many sets with both a case and a control."),
    Rule("group sizes", Counted, common_group_sizes,
         "In a mixed model or a GEE, the groups of each size hold nobody, or at least {min_cell} people."),
    Rule("group patterns", Counted, common_patterns,
         "A random slope may show the coordinator the sums of a patient whose pattern of visits is rare: "
         "{rare_patterns}."),
    Rule("tails", Counted, full_tails, "A quantile regression has {min_tail:g} rows expected on each side."),
    Rule("tails", Released, no_extreme_quantiles, "A quartile has {min_tail:g} rows expected on each side."),
    Rule("steps", Released, soft_steps, "In a validation, {min_rows} rows lie on each edge between groups."),
    Rule("columns", Counted, few_columns, "A matrix leaves only with {rows_per_column:g} rows for each column."),
    Rule("columns", Requested, few_vectors, "So do enough vectors to rebuild one."),
    Rule("share", Counted, no_dominant_row, "No row gives over {max_share:.0%} of a column's sum of squares."),
    Rule("row sets", Counted, no_isolated_rows,
         "A study's subset, thresholds, knots and folds do not together single out fewer than {min_cell} rows."),
    Rule("held", Held, not_held, "Nor do those of a plan's entries, unless the site's operator releases one."),
    Rule("rows outside", Outside, enough_rows_outside,
         "When sites are judged together, {min_rows} rows lie outside each, so that none can subtract its own."),
    Rule("tripwire", Reached, no_steep_coefficients,
         "Nothing is released at coefficients so steep that one row could dominate a sum: {tripwire}."),
    Rule("statistics", Requested, needed_statistic, "A study gets only the statistics that its kind and method need."),
    Rule("rounds", Requested, within_allowance, "It gets each only as often as its method could need."),
    Rule("rounds", Progress, few_rounds, "No stage of a study takes more than {max_rounds:,} rounds."),
)
# fmt: on
