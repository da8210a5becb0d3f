"""One attempt's rounds with the sites: consent, the opening of each stage, and the relay of sealed notes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from fedfit.rounds.replies import Inboxes, SitesRefused, check_replies
from fedfit_common.errors import Unreachable
from fedfit_common.studies import Needs, needs_of, roster_of
from fedfit_common.studies.kinds import PLAN
from fedfit_common.wire import Design, Stage, decode, digest
from fedfit_common.wire.v1 import rounds_pb2 as wire

MOST_PLAN_JUDGEMENTS = 3


class Link(Protocol):
    """The live sites, or a log of what they said."""

    def introductions(self, opening: wire.Open, sites: Collection[str]) -> Mapping[str, str] | None:
        """All the sites' fingerprints, or None if these sites have said that they would run the study at once."""

    def exchange(self, request: wire.Request, inboxes: Inboxes) -> wire.Outcome:
        """One round with the sites that have an inbox."""

    def announce(self, request: wire.Request, inboxes: Inboxes) -> None: ...


class Conversation:
    def __init__(self, link: Link, study: str, attempt: int, opening: wire.Open) -> None:
        self._link, self._study, self._attempt, self._opening = link, study, attempt, opening
        self._mail: dict[str, list[wire.Sealed]] = defaultdict(list)
        self._agreement: wire.Agreement | None = None
        self._design_hash = b""
        roster = roster_of(opening.analysis)
        # The sites that have yet to grant the study, and all that are known to be enrolled or have been asked.
        self._ungranted, self._enrolled, self._asked = set(roster), set(roster), set(roster)
        self.rounds = self.bytes = 0
        # Of the current stage: what each site said, and the sites that have rows.
        self.opened: dict[str, wire.Opened] = {}
        self.sites: list[str] = []

    def begin(self, stage: Stage) -> Needs:
        """Opens a stage, once every site has a grant for the study and has judged its plan's row sets."""
        needs = needs_of(self._opening.analysis, stage)
        if self._ungranted and not self._opening.analysis.HasField("catalogue"):
            self._seek_consent()
        for _ in range(1 + MOST_PLAN_JUDGEMENTS):
            if not (unjudged := self._open(stage, needs.rows.sites)):
                return needs
            self._judge_plan(unjudged)
        raise Unreachable("Other studies kept adding to the plan. Try again when fewer are running.")

    def agree(self, design: Design, lead: str = "", matrices: bool = False) -> None:
        """It rides on the next request. A second agreement in one stage changes only the design."""
        if self._design_hash and not (self._agreement and self._agreement.peers):
            self._agreement = wire.Agreement(design=design)
        else:
            peers = [each.offer for each in self.opened.values()]
            self._agreement = wire.Agreement(design=design, peers=peers, lead=lead, matrices=matrices)
        self._design_hash = digest(design)

    def count(self, judging: Collection[str]) -> bool:
        """Has the sites seal their counts for these. Gives whether any would add to the design."""
        outcome = self.exchange(wire.Request(count=wire.Count(judging=sorted(judging))), self.sites)
        return bool(decode(outcome.total).any())

    def tell(self, teller: str) -> wire.Told:
        return self.exchange(wire.Request(tell=wire.Tell()), self.sites).replies[teller].told

    def exchange(self, content: wire.Request, sites: Sequence[str]) -> wire.Outcome:
        self.rounds += 1
        request = wire.Request(study=self._study, attempt=self._attempt, round=self.rounds, agreement=self._agreement)
        request.MergeFrom(content)
        request.design_hash, self._agreement = self._design_hash, None
        outcome = self._link.exchange(request, {site: self._mail.pop(site, []) for site in sites})
        self.bytes += outcome.bytes
        for site, reply in sorted(outcome.replies.items()):
            for sealed in reply.outbox:
                if sealed.sender == site and sealed.recipient in self.sites:
                    self._mail[sealed.recipient].append(sealed)
        check_replies(request, outcome, sites)
        return outcome

    def close(self) -> None:
        request = wire.Request(study=self._study, attempt=self._attempt, round=self.rounds + 1, close=wire.Close())
        self._link.announce(request, {site: [] for site in sorted(self._asked)})

    def _seek_consent(self) -> None:
        """No site reads a row until all have granted. A study that can go on without one that refuses asks again."""
        sites = sorted(self._ungranted)
        if (enrolled := self._link.introductions(self._opening, sites)) is not None:
            self._enrolled |= set(enrolled)
            try:
                self.exchange(wire.Request(consent=wire.Consent(study=self._opening, sites=enrolled)), sites)
            except SitesRefused as refused:
                self._ungranted -= refused.by.keys()
                raise
        self._ungranted.clear()

    def _open(self, stage: Stage, sites: Sequence[str]) -> dict[str, wire.Unjudged]:
        self._agreement, self._design_hash = None, b""
        self._mail.clear()
        self._asked.update(sites)
        request = wire.Request(open=self._opening)
        request.open.stage.CopyFrom(stage)
        replies = self.exchange(request, sites).replies
        self.opened = {site: replies[site].opened for site in sites}
        self.sites = [site for site, each in self.opened.items() if each.has_rows]
        return {site: replies[site].unjudged for site in sites if replies[site].HasField("unjudged")}

    def _judge_plan(self, unjudged: Mapping[str, wire.Unjudged]) -> None:
        """For one table, over every site of the plan, which can be more than the study's."""
        listed = {digest(rows): rows for each in unjudged.values() for rows in each.rows}.values()
        table = next(iter(listed)).model.table
        rows = [each for each in listed if each.model.table == table]
        sites = sorted({*each.sites for each in rows} & self._enrolled | unjudged.keys())
        self._open(Stage(part=PLAN, rows=rows, sites=sites), sites)
        self.agree(Design())
        self.count(unjudged)
        self.exchange(wire.Request(verdict=wire.Verdict()), self.sites)
