"""One attempt's judgement: alone if the site passes so, otherwise together, and then its entry in the ledger."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedfit_client.design.cohort import Bits, Cohort
from fedfit_client.design.moments import Moments
from fedfit_client.release.authorisation import forbidden
from fedfit_client.release.evidence import Facts, Term, gather
from fedfit_client.release.identities import Identities
from fedfit_client.release.ledger import Group, Ledger
from fedfit_client.release.peers import Peers
from fedfit_client.release.policy import Policy
from fedfit_client.release.row_sets import Overlaps
from fedfit_client.release.rules import Breach, breaches, no_isolated_rows
from fedfit_client.release.together import check_rows_outside, find_binding
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, declared_levels, names_in, render
from fedfit_common.model import SITE, Model
from fedfit_common.spelling import name_key
from fedfit_common.trust.masks import WIDE, unmask
from fedfit_common.wire.arrays import decode, digest, encode
from fedfit_common.wire.rounds import FEWEST_MASKED_SITES
from fedfit_common.wire.v1.analysis_pb2 import Design
from fedfit_common.wire.v1.rounds_pb2 import Agreement, Needs, Note, Request

MOST_POOLED_ROW_SETS = 500
# With no more columns than this, a method's vectors are taken to add up to a matrix.
REBUILDABLE_COLUMNS = 200


class NeedsCounts(Exception):
    def __init__(self, row_sets: Sequence[str]) -> None:
        self.row_sets = row_sets


class Judge:
    def __init__(
        self, policy: Policy, ledger: Ledger, source: str, cohort: Cohort, identities: Identities | None, peers: Peers
    ) -> None:
        self._policy, self._ledger, self._source, self._cohort, self._peers = policy, ledger, source, cohort, peers
        model = cohort.model
        self._sets = [identities.translate(bits) for bits in cohort.row_sets] if identities else []
        self._labels = [render(model.subset) if model.subset else "the rows used", *map(render, model.cuts)]
        self._columns = Term.of([*model.expressions, *([model.subset] if model.subset else [])]).columns
        self._count: Request | None = None
        self.bindings: list[Group] = []
        # The rows that stand behind this site's releases.
        self.rows = float(cohort.rows)

    def expects_to_pass(self, design: Design, matrices: bool) -> bool:
        """A guess from this site's own levels, which saves a round when it is right."""
        facts = self._facts(design, None, matrices, list(self._earlier()))
        return not breaches(self._policy, facts, facts.counts)

    def is_bound(self) -> bool:
        return bool(self._broken_by(frozenset([self._peers.own])))

    @property
    def is_judged_together(self) -> bool:
        return self._count is not None and self._peers.own in self._count.count.judging

    def earlier_names(self) -> list[str]:
        return list(self._earlier())

    def agree(self, agreement: Agreement, needs: Needs, cohort: Cohort, moments: Moments) -> None:
        self._agreement, self._cohort, self._moments = agreement, cohort, moments
        roster, own = frozenset(self._peers.roster), self._peers.own
        self._pool = roster - {agreement.lead}
        self.visible = (
            needs.each or own == agreement.lead or len(self._pool) < FEWEST_MASKED_SITES - bool(agreement.lead)
        )
        self._group = frozenset([own]) if self.visible else self._pool

    def count(self, request: Request) -> dict[str, Note]:
        """This site's masked counts: all of them for the sites being judged, and only the rows for the others."""
        if len(request.count.row_sets) > MOST_POOLED_ROW_SETS:
            reason = f"judging together covers at most {MOST_POOLED_ROW_SETS} earlier row sets"
            raise forbidden("ledger", "the study", reason, "use --sites that pass alone, or ask their operators")
        self._count = request
        self._counted = facts = self._agreed_facts(request.count.row_sets)
        # A site whose sums are visible hides nobody.
        self.counts_sent = facts.counts.flat() * (not self.visible)
        self._masked_rows = self._peers.pairs.mask(self.counts_sent[:1], WIDE, digest(request) + b"rows")
        self._masked = self._peers.pairs.mask(self.counts_sent, WIDE, digest(request) + b"counts")
        released = self._ledger.groups(self._source, "released")
        earlier = [group.to_wire() for group in released if group.columns & self._columns]
        may_show = not self.visible and not self._alone_breaches()
        notes = {name: Note(masked=self._masked_rows) for name in self._peers.others}
        for name in notes.keys() & set(request.count.judging):
            notes[name] = Note(masked=self._masked_rows + self._masked, earlier=earlier)
            if may_show and not self._broken_by(frozenset([name, self._peers.own])):
                notes[name].own_counts.CopyFrom(encode(self.counts_sent))
        return notes

    def judge(self) -> None:
        """Raises Breach, or NeedsCounts if the other sites' counts could settle it."""
        if broken := self._broken_by(self._group):
            sites, columns = ", ".join(sorted(broken[0].sites)), ", ".join(sorted(broken[0].columns & self._columns))
            reason = f"{sites} release these columns only masked and all together, since one of them is too small alone"
            remedy = "include them all in --sites, with a method that needs only sums; or their operators can `lift` it"
            raise forbidden("binding", columns, reason, remedy)
        self._check_shown()
        alone = self._alone_breaches()
        if alone and (why := self._why_alone()):
            raise replace(alone[0], reason=f"{alone[0].reason} at this site, which is judged alone because {why}")
        if alone and not (self.is_judged_together and self._earlier().keys() <= self._counted_names()):
            raise NeedsCounts(self.earlier_names())
        if self._count is not None and not self.visible:
            self._judge_together(self._count.round, bool(alone))

    def record(self, holder: str) -> None:
        """Until the others say which partners they need, this site takes itself to be bound to them all."""
        cautious = [Group(self._pool, self._columns)] if self._awaited() and not self.visible else []
        sets = {"pooled": self._named(), "shown": self._shown()}
        groups = {"released": [Group(self._group, self._columns)], "bound": [*self.bindings, *cautious]}
        self._ledger.record(holder, self._source, sets, groups)

    def narrow(self, holder: str, notes: dict[str, Note]) -> None:
        if self._awaited() and all(name in notes and notes[name].judged for name in self._awaited()):
            theirs = [Group.from_wire(each) for note in notes.values() for each in note.bindings]
            mine = [*self.bindings, *(group for group in theirs if self._peers.own in group.sites)]
            self._ledger.rebind(holder, self._source, mine)

    def _judge_together(self, round_: int, needs_partners: bool) -> None:
        notes, own = self._peers.notes(round_), self._counted
        if len(notes) < len(self._peers.others) or not all(note.masked for note in notes.values()):
            raise BadInput("The other sites' counts did not all arrive.")
        self.rows = unmask([self._masked_rows, *(note.masked[: WIDE.size] for note in notes.values())], WIDE)[0]
        check_rows_outside(self._policy, own, self.rows)
        if not needs_partners:
            return
        pooled = unmask([self._masked, *(note.masked[WIDE.size :] for note in notes.values())], WIDE)
        shown = {name: decode(note.own_counts) for name, note in notes.items() if note.HasField("own_counts")}
        partners = {name for group in self._ledger.groups(self._source, "bound") for name in group.sites}
        # Old partners first, then the smallest sites, so that as many as possible stay free.
        preferred = sorted(shown, key=lambda name: (name not in partners, shown[name][0], name))
        offers = {name: own.counts.like(shown[name]) for name in preferred}
        earlier = self._ledger.groups(self._source, "released")
        earlier += [Group.from_wire(each) for note in notes.values() for each in note.earlier]
        name = self._peers.own
        self.bindings = [find_binding(self._policy, name, own, self._pool, own.counts.like(pooled), offers, earlier)]

    def _why_alone(self) -> str:
        if not self._policy.judge_together:
            return "its policy says so"
        if len(self._peers.roster) < FEWEST_MASKED_SITES:
            return f"fewer than {FEWEST_MASKED_SITES} sites have rows, so nothing is masked"
        if self.visible:
            return "the method shows its own sums (--method newton does not)"
        return "a term crosses `site` with another variable" if _crosses_site(self._cohort.model) else ""

    def _check_shown(self) -> None:
        """Sums that are visible for this site alone can be subtracted from each other, whatever the others hold."""
        if shown := self._shown():
            sets = [*self._ledger.row_sets(self._source, "shown").values(), *shown.values()]
            if len({bits.tobytes() for bits in sets}) > 1:
                facts = replace(self._agreed_facts([]), overlaps=Overlaps.of(sets, self._labels[: len(shown)]))
                for breach in no_isolated_rows(
                    self._policy, facts, replace(facts.counts, overlaps=facts.overlaps.gram)
                ):
                    raise breach

    def _shown(self) -> dict[str, Bits]:
        by_site = any(SITE in names_in(each) for each in self._cohort.model.expressions)
        sets = self._sets if self.visible else self._sets[: int(by_site)]
        return {hashlib.sha256(bits.data).hexdigest()[:32]: bits for bits in sets}

    def _named(self) -> dict[str, Bits]:
        """All sites give the same name to their parts of a row set."""
        model = self._cohort.model
        filters = sorted(render(each) for each in model.expressions if _can_drop_rows(model, each))
        required = sorted({name_key(name) for name in model.required} - {SITE})
        base = json.dumps([sorted(self._peers.roster.items()), required, filters, self._labels[0]])
        names = (hashlib.sha256(f"{base} {cut}".encode()).hexdigest()[:32] for cut in ["", *self._labels[1:]])
        return dict(zip(names, self._sets or [np.zeros(0, np.uint8)] * len(self._labels), strict=True))

    def _earlier(self) -> dict[str, Bits]:
        return self._ledger.row_sets(self._source, "pooled") if self._sets else {}

    def _counted_names(self) -> set[str]:
        """Another study may have added to the ledger since."""
        return {*self._count.count.row_sets, *self._named()} if self._count else set()

    def _awaited(self) -> set[str]:
        return set(self._count.count.judging) - {self._peers.own} if self._count else set()

    def _broken_by(self, sites: frozenset[str]) -> list[Group]:
        release = Group(sites, self._columns)
        return [each for each in self._ledger.groups(self._source, "bound") if release.splits(each)]

    def _alone_breaches(self) -> list[Breach]:
        facts = self._agreed_facts(self.earlier_names())
        return breaches(self._policy, facts, facts.counts)

    def _agreed_facts(self, names: Sequence[str]) -> Facts:
        return self._facts(self._agreement.design, self._moments, self._agreement.matrices, names)

    def _facts(self, design: Design, moments: Moments | None, matrices: bool, names: Sequence[str]) -> Facts:
        earlier, nothing = self._earlier(), np.zeros(0, np.uint8)
        sets = [*(earlier.get(name, nothing) for name in names), *self._named().values()]
        facts = gather(self._cohort, design, moments, Overlaps.of(sets, self._labels if self._sets else ()), matrices)
        return replace(facts, matrices=matrices or facts.columns <= REBUILDABLE_COLUMNS)


def _crosses_site(model: Model) -> bool:
    groups = [*([model.variables[index] for index in term] for term in model.terms.terms), *zip(model.expressions)]
    named = ({name for each in group for name in names_in(each)} for group in groups)
    return any(SITE in names and len(names) > 1 for names in named)


def _can_drop_rows(model: Model, expression: Expr) -> bool:
    if expression == model.weights or (model.terms.response_form == "cbind" and expression in model.terms.response):
        return True
    return declared_levels(expression) is not None
