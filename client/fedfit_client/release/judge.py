"""One attempt's judgement: alone if the site passes so, otherwise together, and then its entry in the ledger."""

from collections.abc import Sequence
from dataclasses import replace

from fedfit_client.design.cohort import Cohort
from fedfit_client.design.moments import Moments
from fedfit_client.release.authorisation import forbidden
from fedfit_client.release.differences import Differences
from fedfit_client.release.evidence import gather, joined, whole_model
from fedfit_client.release.identities import Identities
from fedfit_client.release.ledger import Group, Ledger
from fedfit_client.release.peers import Peers
from fedfit_client.release.policy import Policy
from fedfit_client.release.rules import Breach, breaches, isolated_rows, small_difference, small_terms
from fedfit_client.release.study_sets import StudySets, crosses_site
from fedfit_client.release.tally import Tally
from fedfit_client.release.together import check_rows_outside, find_binding
from fedfit_common.wire.rounds import FEWEST_MASKED_SITES
from fedfit_common.wire.v1.analysis_pb2 import Design
from fedfit_common.wire.v1.rounds_pb2 import Agreement, Needs, Note, Request

MOST_POOLED_ROW_SETS = 500


class NeedsCounts(Exception):
    def __init__(self, row_sets: Sequence[str]) -> None:
        self.row_sets = row_sets


class Judge:
    def __init__(
        self, policy: Policy, ledger: Ledger, source: str, cohort: Cohort, identities: Identities | None, peers: Peers
    ) -> None:
        self._policy, self._ledger, self._source, self._cohort, self._peers = policy, ledger, source, cohort, peers
        self._sets = StudySets(ledger, source, cohort, identities)
        self._differences = Differences(cohort, identities)
        self._whole = whole_model(cohort.model)
        self._moments: Moments | None = None
        self.tally: Tally | None = None
        self.bindings: list[Group] = []
        # The rows that stand behind this site's releases.
        self.rows = float(cohort.rows)

    def expects_to_pass(self, matrices: bool) -> bool:
        """A guess made before the design is agreed, which saves a round when it is right."""
        self._matrices = matrices
        return not self._alone_breaches()

    def is_bound(self) -> bool:
        return bool(self._broken_by(frozenset([self._peers.own])))

    @property
    def is_judged_together(self) -> bool:
        return self.tally is not None and self._peers.own in self.tally.judging

    def earlier_names(self) -> list[str]:
        return list(self._sets.earlier())

    def agree(self, agreement: Agreement, needs: Needs, cohort: Cohort, moments: Moments) -> None:
        self._design, self._matrices = agreement.design, agreement.matrices
        self._cohort, self._moments = cohort, moments
        roster, own = frozenset(self._peers.roster), self._peers.own
        # The sites whose sums hide each other, and whether the coordinator sees this site's own.
        self._pool = roster - {agreement.lead}
        self.visible = needs.each or own == agreement.lead or len(roster) < FEWEST_MASKED_SITES
        self._group = frozenset([own]) if self.visible else self._pool

    def count(self, request: Request) -> dict[str, Note]:
        if len(request.count.row_sets) > MOST_POOLED_ROW_SETS:
            reason = f"judging together covers at most {MOST_POOLED_ROW_SETS} earlier row sets"
            raise forbidden("ledger", "the study", reason, "use --sites that pass alone, or ask their operators")
        overlaps = self._sets.overlaps(request.count.row_sets)
        self._counted_uses = self._ledger.uses(self._source, "use")
        earlier = self._sets.earlier_uses(request.count.row_sets)
        differences = list(self._differences.tables(self._cohort, self._design, earlier))
        facts = gather(self._cohort, self._design, self._moments, overlaps, differences, self._matrices)
        self.tally = tally = Tally(self._peers, request, facts, self._partial_releases(), self.visible)
        passes, own = not self.visible and not self._alone_breaches(), self._peers.own
        bound = self._ledger.groups(self._source, "bound")
        # Its counts are an unmasked release to that one site, so they must not split a binding.
        pairs = {name: Group(frozenset([name, own]), self._whole.columns) for name in self._peers.others}
        return {name: tally.note(name, passes and not any(map(pair.splits, bound))) for name, pair in pairs.items()}

    def judge(self) -> None:
        """Raises Breach, or NeedsCounts if the other sites' counts could settle it."""
        self._check_bindings()
        shown = self._sets.shown_overlaps(self.visible)
        # Sums that are visible for this site alone can be subtracted from each other, whatever the others hold.
        if label := shown.isolating(shown.gram, self._policy.min_cell):
            raise isolated_rows(self._policy, self._whole._replace(label=label))
        if crosses_site(self._cohort.model):
            self._check_shown_differences()
        alone = self._alone_breaches()
        for breach in alone:
            self._check_may_pool(breach)
        if self._lacks_counts(bool(alone)):
            raise NeedsCounts(self.earlier_names())
        self.bindings = []
        if self.tally and not self.visible:
            self.rows = self.tally.pooled_rows()
            check_rows_outside(self._policy, self.tally.facts, self.rows)
            if alone:
                partners = {name for group in self._ledger.groups(self._source, "bound") for name in group.sites}
                self.bindings = [find_binding(self._policy, self._peers.own, alone, self.tally, self._pool, partners)]

    def record(self, holder: str) -> None:
        """Until the others say which partners they need, this site takes itself to be bound to them all."""
        cautious = [Group(self._pool, self._whole.columns)] if self._awaited() and not self.visible else []
        groups = {"released": [Group(self._group, self._whole.columns)], "bound": [*self.bindings, *cautious]}
        uses = self._sets.uses(self._peers.roster, self.visible, self._cohort, self._design)
        self._ledger.record(holder, self._source, self._sets.entries(self._peers.roster, self.visible), uses, groups)

    def narrow(self, holder: str, notes: dict[str, Note]) -> None:
        if self._awaited() and all(name in notes and notes[name].judged for name in self._awaited()):
            theirs = [Group.from_wire(each) for note in notes.values() for each in note.bindings]
            mine = [*self.bindings, *(group for group in theirs if self._peers.own in group.sites)]
            self._ledger.rebind(holder, self._source, mine)

    def _check_bindings(self) -> None:
        for bound in self._broken_by(self._group):
            sites, columns = ", ".join(sorted(bound.sites)), ", ".join(sorted(bound.columns & self._whole.columns))
            reason = f"{sites} release these columns only masked and all together, since one of them is too small alone"
            remedy = (
                "include them all in --sites, with rows left at each after --subset and missing values, and use a "
                "method that needs only sums; or ask their operators to run `fedfit-site lift`"
            )
            raise forbidden("binding", columns, reason, remedy)

    def _check_shown_differences(self) -> None:
        """Against earlier releases that also showed this site's own sums, other sites' rows hide nothing."""
        earlier = self._sets.earlier_uses(kind="shown use")
        counts, terms = joined(list(self._differences.tables(self._cohort, self._design, earlier)))
        if small := small_terms(self._policy, terms, counts, counts):
            raise small_difference(self._policy, small[0])

    def _alone_breaches(self) -> list[Breach]:
        """Cells are the site's own: a column can have two values here and many elsewhere."""
        own = Design(variables=self._cohort.variables())
        design = own if self._moments is None else self._design
        differences = list(self._differences.tables(self._cohort, own, self._sets.earlier_uses()))
        facts = gather(self._cohort, design, self._moments, self._sets.overlaps(), differences, self._matrices, own)
        return breaches(self._policy, facts, facts.counts)

    def _check_may_pool(self, breach: Breach) -> None:
        """Raises the breach if other sites' rows cannot excuse it."""
        if not self._policy.judge_together:
            why, remedy = "its policy says so", "leave it out with --sites"
        elif len(self._peers.roster) < FEWEST_MASKED_SITES:
            why = f"fewer than {FEWEST_MASKED_SITES} sites have rows, so nothing is masked"
            remedy = f"use {FEWEST_MASKED_SITES} or more --sites"
        elif self.visible:
            why, remedy = "the method shows its own sums", "use --method newton"
        # The row sets that such a term shows have been judged alone already. Earlier ones left only as totals.
        elif breach.rule not in ("ledger", "differences") and crosses_site(self._cohort.model):
            why, remedy = "a term crosses `site` with another variable", "drop that term"
        else:
            return
        reason = f"{breach.reason} at this site, which is judged alone because {why}"
        raise replace(breach, reason=reason, remedy=f"{breach.remedy}; or {remedy}")

    def _lacks_counts(self, needs_partners: bool) -> bool:
        """Counts go stale if another study has added to the ledger since."""
        if self.tally is None:
            return needs_partners
        if not self.visible and not set(self._partial_releases()) <= set(self.tally.earlier):
            return True
        if needs_partners and self._ledger.uses(self._source, "use") != self._counted_uses:
            return True
        counted = {*self.tally.row_sets, *self._sets.names(self._peers.roster)}
        return needs_partners and not (self.is_judged_together and counted.issuperset(self.earlier_names()))

    def _partial_releases(self) -> list[Group]:
        """Earlier releases of these columns by only some of this pool."""
        pool = Group(self._pool, self._whole.columns)
        return [each for each in self._ledger.groups(self._source, "released") if each.splits(pool)]

    def _awaited(self) -> set[str]:
        return self.tally.judging - {self._peers.own} if self.tally else set()

    def _broken_by(self, sites: frozenset[str]) -> list[Group]:
        release = Group(sites, self._whole.columns)
        return [each for each in self._ledger.groups(self._source, "bound") if release.splits(each)]
