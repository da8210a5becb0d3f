"""Federation over real sites. Opening, counts, masks and the relay of sealed notes all stay behind its three verbs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import numpy as np

from fedfit.coordinator.agreement import agree
from fedfit.coordinator.replies import check_replies
from fedfit_common.errors import BadInput, Refused, Unreachable
from fedfit_common.maths.basis import Basis
from fedfit_common.model import Model
from fedfit_common.wire.arrays import Quantities, Shape, decode, digest, layout_of, length, unflatten
from fedfit_common.wire.rounds import FEWEST_MASKED_SITES, always_masked
from fedfit_common.wire.v1 import rounds_pb2 as wire
from fedfit_common.wire.v1.analysis_pb2 import Design
from fedfit_common.wire.v1.statistics_pb2 import Statistic

# Shorter replies are not worth the narrower ring.
FEWEST_NARROW_NUMBERS = 1000
MOST_COUNTS = 30

Inboxes = Mapping[str, Sequence[wire.Sealed]]


class Link(Protocol):
    """The live sites, or a log of what they said."""

    def exchange(self, request: wire.Request, inboxes: Inboxes) -> wire.Outcome:
        """One round with the sites that have an inbox."""

    def announce(self, request: wire.Request, inboxes: Inboxes) -> None: ...


class Rounds:
    def __init__(self, link: Link, study: str, attempt: int, opening: wire.Open) -> None:
        self._link, self._study, self._attempt, self._opening = link, study, attempt, opening
        self._mail: dict[str, list[wire.Sealed]] = defaultdict(list)
        self.sites: Sequence[str] = ()
        self.lead, self.matrices = "", False
        self.rounds = self.bytes = 0
        self.bindings: list[wire.Binding] = []

    @property
    def masked(self) -> bool:
        return len(self.sites) >= FEWEST_MASKED_SITES and not self._opening.needs.each

    def open(self, empty: Collection[tuple[int, str]] = ()) -> tuple[Model, Design]:
        analysis, needs = self._opening.analysis, self._opening.needs
        self._agreement: wire.Agreement | None = None
        self._basis: Basis | None = None
        self._design_hash, self._moderate = b"", False
        outcome = self._exchange(wire.Request(open=self._opening), analysis.sites)
        opened = {site: outcome.replies[site].opened for site in analysis.sites}
        model, design = agree(analysis.model, opened, empty)
        if analysis.HasField("design"):
            design = analysis.design
            model = Model.from_wire(analysis.model, design.dot)
        self.design = design
        self.dropped_whole = sum(each.dropped for each in opened.values())
        opened = {site: each for site, each in opened.items() if each.has_rows}
        self.sites = list(opened)
        self.matrices = not needs.vectors_only and all(each.matrices_allowed for each in opened.values())
        self.lead = _choose_lead(opened, analysis.lead) if needs.lead else ""
        self.table_versions = {site: version for site, each in opened.items() if (version := each.offer.table_version)}
        peers = [each.offer for each in opened.values()]
        self._agreement = wire.Agreement(design=design, peers=peers, lead=self.lead, matrices=self.matrices)
        self._design_hash = digest(design)
        self._judging = {site: each.needs_counts for site, each in opened.items() if each.HasField("needs_counts")}
        self._must_count = bool(self._judging) and self.masked
        return model, design

    def verdict(self) -> None:
        self._judged(wire.Request(verdict=wire.Verdict()), self.sites)

    def close(self) -> None:
        request = wire.Request(study=self._study, attempt=self._attempt, round=self.rounds + 1, close=wire.Close())
        self._link.announce(request, {site: self._mail.pop(site, []) for site in self._opening.analysis.sites})

    def rebase(self, basis: Basis, moderate: bool) -> None:
        self._basis, self._moderate, self._told = basis, moderate, set[str]()

    def sum(self, statistic: Statistic, shapes: Mapping[str, Shape]) -> Quantities:
        layout = layout_of(shapes)
        encoding = wire.ENCODING_MASKED_256 if self.masked or always_masked(statistic) else wire.ENCODING_PLAIN
        if self.masked and self._moderate and length(layout) >= FEWEST_NARROW_NUMBERS:
            encoding = wire.ENCODING_MASKED_128
        outcome = self._compute(wire.Compute(statistic=statistic, quantities=layout, encoding=encoding), self.sites)
        return unflatten(decode(outcome.total), layout)

    def each(self, statistic: Statistic, shapes: Mapping[str, Shape]) -> dict[str, Quantities]:
        return self._plain(self.sites, statistic, shapes)

    def ask(self, site: str, statistic: Statistic, shapes: Mapping[str, Shape]) -> Quantities:
        return self._plain([site], statistic, shapes)[site]

    def _plain(self, sites: Sequence[str], statistic: Statistic, shapes: Mapping[str, Shape]) -> dict[str, Quantities]:
        layout = layout_of(shapes)
        outcome = self._compute(
            wire.Compute(statistic=statistic, quantities=layout, encoding=wire.ENCODING_PLAIN), sites
        )
        return {site: unflatten(np.frombuffer(outcome.replies[site].values, "<f8"), layout) for site in sites}

    def _compute(self, compute: wire.Compute, sites: Sequence[str]) -> wire.Outcome:
        if self._basis is not None and not self._told.issuperset(sites):
            compute.basis.CopyFrom(self._basis.to_wire())
            self._told.update(sites)
        return self._judged(wire.Request(compute=compute), sites)

    def _judged(self, request: wire.Request, sites: Sequence[str]) -> wire.Outcome:
        """Sends the request, after a round of counts whenever some site needs them to judge it."""
        for _ in range(MOST_COUNTS):
            if self._must_count:
                row_sets = sorted({name for each in self._judging.values() for name in each.row_sets})
                self._exchange(
                    wire.Request(count=wire.Count(judging=sorted(self._judging), row_sets=row_sets)), self.sites
                )
            outcome = self._exchange(request, sites)
            asking = {
                site: each.needs_counts for site, each in outcome.replies.items() if each.HasField("needs_counts")
            }
            self._judging |= asking
            self._must_count = bool(asking)
            if not asking:
                for binding in (binding for site in sites for binding in outcome.replies[site].bindings):
                    if binding not in self.bindings:
                        self.bindings.append(binding)
                return outcome
        raise Unreachable("Other studies kept changing the sites' ledgers. Try again when fewer are running.")

    def _exchange(self, content: wire.Request, sites: Sequence[str]) -> wire.Outcome:
        self.rounds += 1
        request = wire.Request(study=self._study, attempt=self._attempt, round=self.rounds, agreement=self._agreement)
        request.MergeFrom(content)
        request.design_hash, self._agreement = self._design_hash, None
        outcome = self._link.exchange(request, {site: self._mail.pop(site, []) for site in sites})
        self.bytes += outcome.bytes
        for site in sorted(outcome.replies):
            for sealed in outcome.replies[site].outbox:
                if sealed.sender == site and sealed.recipient in self.sites:
                    self._mail[sealed.recipient].append(sealed)
        check_replies(outcome)
        return outcome


def _choose_lead(opened: Mapping[str, wire.Opened], asked: str) -> str:
    if asked and asked not in opened:
        raise BadInput(f"--lead {asked} is not among the sites with rows: {', '.join(opened)}.")
    lead = asked or max(opened, key=lambda site: opened[site].lead_size)
    if not opened[lead].lead_size:
        raise Refused(
            f"{f'Site {asked} may not' if asked else 'No site may'} lead: a lead shows its own fit, so it must pass "
            "its policy alone and be free of bindings.\nWhat to do: choose another --lead, or use --method newton."
        )
    return lead
