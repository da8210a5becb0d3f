"""Federation over real sites. The design, counts and masks all stay behind its three verbs."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fedfit.problem import OutOfRounds
from fedfit.rounds.agreement import agree_design, agree_model, blank_design, level_notes
from fedfit.rounds.conversation import Conversation
from fedfit_common.errors import BadInput, Refused
from fedfit_common.maths.basis import Basis
from fedfit_common.rounds import FEWEST_MASKED_SITES, strictest
from fedfit_common.statistics import name_of, outputs_of, quantities_of
from fedfit_common.statistics.declaration import STATISTICS, Sizes
from fedfit_common.studies import Spending, model_of
from fedfit_common.wire import Design, Quantities, Quantity, Result, Stage, Statistic, decode, length, unflatten
from fedfit_common.wire.v1 import rounds_pb2 as wire

# Shorter replies are not worth the narrower ring.
FEWEST_NARROW_NUMBERS = 1000


class Rounds:
    """One stage that sums over a model's rows. Making one opens it, and agrees its design."""

    # One that the sites have yet to be sent.
    _basis: Basis | None
    _sizes: Sizes

    def __init__(
        self, conversation: Conversation, stage: Stage | None = None, lead: str = "", design: Design | None = None
    ) -> None:
        """`lead` is the one asked for, if any. `design` is a fit's, to use in place of the one that the sites find."""
        self._conversation, self._before = conversation, (conversation.rounds, conversation.bytes)
        self._needs = needs = conversation.begin(stage or Stage())
        self._opened, self._spending = conversation.opened, Spending(needs)
        self.sites: Sequence[str] = conversation.sites
        with_rows = {site: self._opened[site] for site in self.sites}
        self.model, self._kinds = agree_model(needs.rows, self._opened)
        self.matrices = not needs.vectors_only and all(each.matrices_allowed for each in with_rows.values())
        self.limits = strictest(each.offer for each in with_rows.values())
        self.lead = _choose_lead(with_rows, lead) if needs.lead else ""
        self._judging = {site for site, each in with_rows.items() if each.HasField("needs_counts")}
        self._level_notes: list[str] = []
        if design := design or needs.design:
            self._adopt(design)
        else:
            self._find_design(with_rows)
            self._level_notes = level_notes(self.model, self.design, with_rows)

    @property
    def masked(self) -> bool:
        return len(self.sites) >= FEWEST_MASKED_SITES and not self._needs.rows.shown

    def drop_levels(self, empty: Collection[tuple[int, str]]) -> None:
        """Declared levels that turn out to have no rows, by variable."""
        design = Design()
        design.CopyFrom(self.design)
        for index, level in empty:
            design.variables[index].levels.remove(level)
        self._adopt(design)

    def set_constants(self, constants: Mapping[int, Sequence[float]]) -> None:
        """Of scale(), poly() and ns(df =), by variable."""
        design = Design()
        design.CopyFrom(self.design)
        for index, each in constants.items():
            design.variables[index].constants[:] = each
        self._adopt(design)

    def verdict(self) -> None:
        self._judged(wire.Request(verdict=wire.Verdict()), self.sites)

    def record(self, result: Result) -> Result:
        """Adds what this stage knows of where a result came from."""
        result.sites[:] = self.sites
        result.sites_without_rows[:] = [site for site in self._opened if site not in self.sites]
        result.rows_dropped += sum(each.dropped for each in self._opened.values())
        withheld = any(each.dropped_withheld for each in self._opened.values())
        result.dropped_withheld = withheld or not self.model.counts_dropped
        result.design.CopyFrom(self.design)
        result.notes.extend(self._level_notes)
        versions = {site: each.offer.table_version for site, each in self._opened.items()}
        result.table_versions.update({site: version for site, version in versions.items() if version})
        result.masked, result.lead = self.masked, self.lead
        result.frozen = min(each.frozen for each in self._opened.values())
        if not result.frozen and (frozen := [site for site, each in self._opened.items() if each.frozen]):
            result.notes.append(f"The rows are frozen for the plan at {', '.join(frozen)}, and today's elsewhere.")
        result.rounds = self._conversation.rounds - self._before[0]
        result.bytes = self._conversation.bytes - self._before[1]
        return result

    def rebase(self, basis: Basis, moderate: bool) -> None:
        self._basis, self._moderate = basis, moderate
        self._sizes = self._sizes._replace(width=basis.size)

    def sum(self, statistic: Statistic, wanted: Sequence[str]) -> Quantities:
        layout, encoding = self._quantities(statistic, wanted), wire.ENCODING_PLAIN
        if len(self.sites) >= FEWEST_MASKED_SITES or STATISTICS[name_of(statistic)].always_masked:
            is_narrow = self._moderate and length(layout) >= FEWEST_NARROW_NUMBERS
            encoding = wire.ENCODING_MASKED_128 if is_narrow else wire.ENCODING_MASKED_256
        outcome = self._compute(wire.Compute(statistic=statistic, quantities=layout, encoding=encoding))
        return unflatten(decode(outcome.total), layout)

    def each(self, statistic: Statistic, wanted: Sequence[str]) -> dict[str, Quantities]:
        return self._shown(statistic, wanted)

    def ask(self, site: str, statistic: Statistic, wanted: Sequence[str]) -> Quantities:
        return self._shown(statistic, wanted, site)[site]

    def _find_design(self, with_rows: dict[str, wire.Opened]) -> None:
        """Sites that do not pass alone name no level. They add any that the others lack through each other."""
        try:
            design, is_blank = agree_design(self.model, self._kinds, with_rows), False
        except BadInput:
            if not self._judging:
                raise
            design, is_blank = blank_design(self.model, self._kinds, with_rows), True
        self._adopt(design)
        if self._judging:
            self._must_count = False
            if self._conversation.count(self._judging) or is_blank:
                unnamed = self._conversation.tell(min(self._judging)).unnamed
                self._adopt(agree_design(self.model, self._kinds, with_rows, unnamed))

    def _adopt(self, design: Design) -> None:
        if tuple(design.dot) != self.model.dot:  # a fit's, from another table
            self.model = model_of(self._needs.rows, design.dot)
        self.design, self._must_count = design, bool(self._judging)
        self._conversation.agree(design, self.lead, self.matrices)
        self._basis, self._moderate, layout = None, False, self.model.layout(design)
        width = layout.narrowed(Basis.raw(len(layout.columns))).size
        self._sizes = Sizes(self._needs.rows, design, len(self.sites), layout, width, self.model)

    def _quantities(self, statistic: Statistic, wanted: Sequence[str]) -> list[Quantity]:
        return quantities_of(outputs_of(statistic, wanted, self._sizes))

    def _shown(self, statistic: Statistic, wanted: Sequence[str], recipient: str = "") -> dict[str, Quantities]:
        layout = self._quantities(statistic, wanted)
        compute = wire.Compute(statistic=statistic, quantities=layout, encoding=wire.ENCODING_PLAIN, shown=True)
        replies = sorted(self._compute(compute, recipient).replies.items())
        return {site: unflatten(np.frombuffer(reply.values, "<f8"), layout) for site, reply in replies}

    def _compute(self, compute: wire.Compute, recipient: str = "") -> wire.Outcome:
        """A new basis rides on every request until one has gone to all the sites."""
        allowance, spent = self._spending.add(compute, bool(recipient) and recipient == self.lead, recipient)
        if allowance and spent > allowance.times:
            raise OutOfRounds(
                "No fit was reached in the rounds that sites allow this method, which are more than an ordinary fit "
                "takes. There may be none, as when most outcomes are equal. Try the default --method and --link, "
                "fewer terms, or another family."
            )
        if self._basis is not None:
            compute.basis.CopyFrom(self._basis.to_wire())
            self._basis = self._basis if recipient else None
        return self._judged(
            wire.Request(compute=compute, recipient=recipient), [recipient] if recipient else self.sites
        )

    def _judged(self, request: wire.Request, sites: Sequence[str]) -> wire.Outcome:
        """Sends the request, after a round of counts if some site needs them to judge it."""
        while True:
            if self._must_count:
                self._conversation.count(self._judging)
            self._must_count = False
            outcome = self._conversation.exchange(request, sites)
            asking = {site for site, each in outcome.replies.items() if each.HasField("needs_counts")}
            if not asking:
                return outcome
            if asking <= self._judging:
                raise BadInput(f"Site {min(asking)} could not use the others' counts. Check fedfit's versions.")
            self._judging, self._must_count = self._judging | asking, True


def _choose_lead(opened: dict[str, wire.Opened], asked: str) -> str:
    if asked and asked not in opened:
        raise BadInput(f"--lead {asked} is not among the sites with rows: {', '.join(opened)}.")
    lead = asked or max(opened, key=lambda site: opened[site].lead_size)
    if not opened[lead].lead_size:
        raise Refused(
            f"{f'Site {asked} may not' if asked else 'No site may'} lead: a lead shows its own fit, so it must pass "
            "its policy alone.\nWhat to do: choose another --lead, or use --method newton."
        )
    return lead
