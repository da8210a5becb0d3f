"""Judging a plan's row sets together: alone if the site passes so, otherwise on the pooled overlaps."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from fedfit_client.design.cohort import MOST_ROW_SETS, Bits
from fedfit_client.desk import CLEAR, HELD, Grant, RowChoice
from fedfit_client.grants.notifying import notify
from fedfit_client.release.stages.stage import Release, Stage, accepted
from fedfit_client.rules.evidence import Roster
from fedfit_client.rules.row_sets import Overlaps
from fedfit_client.rules.rulebook import enforce
from fedfit_client.served import ServedTable
from fedfit_client.site import Site
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.rounds import FEWEST_MASKED_SITES
from fedfit_common.studies import Needs
from fedfit_common.studies.rows import set_names
from fedfit_common.trust.rings import NARROW
from fedfit_common.wire import Rows
from fedfit_common.wire.v1 import rounds_pb2 as wire

NO_ROWS = np.zeros(0, np.uint8)


class Unjudged(Exception):
    """The plan's row sets need the other sites' counts."""

    def __init__(self, rows: Sequence[Rows]) -> None:
        self.rows = rows


class RowSets:
    """This site's part of the row sets of several choices of rows. `places` gives each choice's among them all."""

    def __init__(self, served: ServedTable | None, choices: Sequence[Rows], granted: Sequence[Rows]) -> None:
        named = [set_names(each) for each in choices]
        sets = dict.fromkeys((*names for names in named), NO_ROWS)
        if len(sets) > MOST_ROW_SETS:
            raise BadInput(f"The plan has over {MOST_ROW_SETS:,} row sets. Give its studies the same `complete`.")
        for rows, names in zip(choices, named, strict=True):
            if (
                served
                and served.site in rows.sites
                and rows in granted
                and any(sets[each] is NO_ROWS for each in names)
            ):
                sets.update(zip(names, _row_sets(served, rows), strict=False))
        place = {name: at for at, name in enumerate(sets)}
        self.places = [[place[name] for name in names] for names in named]
        self.overlaps = Overlaps.of(list(sets.values()), served.people if served else None)


def _row_sets(served: ServedTable, rows: Rows) -> list[Bits]:
    try:
        served = served.under(rows.model.dictionary)
        return served.cohort(served.model(rows, served.dot(rows))).row_sets
    except BadInput:  # the study itself will end in the same error, and release nothing
        return []


def judge_alone(site: Site, plan: Grant, served: ServedTable) -> None:
    """Settles every new entry, or raises Unjudged."""
    choices = site.desk.row_choices(plan)
    if all(each.verdict for each in choices):
        return
    listed = [each.rows for each in choices]
    sets = RowSets(served, listed, listed)
    in_use = [*places for each, places in zip(choices, sets.places, strict=True) if each.verdict != HELD]
    may_pool = site.policy.judge_together and len({*each.sites for each in listed}) >= FEWEST_MASKED_SITES
    if may_pool and sets.overlaps.isolated(sets.overlaps.gram, sorted(set(in_use)), site.policy.min_cell).any():
        settled = {*places for each, places in zip(choices, sets.places, strict=True) if each.verdict == CLEAR}
        if not settled.issuperset(in_use):
            raise Unjudged(listed)
    _settle(site, choices, sets.places, sets.overlaps, sets.overlaps.gram)


def _settle(
    site: Site, choices: Sequence[RowChoice], places: Sequence[list[int]], overlaps: Overlaps, gram: Floats
) -> None:
    """Each new entry is judged against those above it that are not held."""
    above: list[tuple[RowChoice, list[int]]] = []
    for choice, own in zip(choices, places, strict=True):
        verdict = choice.verdict
        if not verdict:
            clash = _clash(overlaps, gram, above, own, site.policy.min_cell)
            if choice.rows.shown:  # other sites' rows hide nothing between two sums of this site's own
                shown = [each for each in above if each[0].rows.shown]
                clash = clash or (_clash(overlaps, overlaps.gram, shown, own, site.policy.min_cell, alone=False))
            verdict = HELD if clash else CLEAR
            if site.desk.settle(choice, verdict, clash) and clash:
                site.audit.append("held", {"id": choice.id, "entry": choice.name, "beside": clash})
                notify(site.settings.notify, f"{choice.id}: the entry {choice.name} of a plan is held")
        if verdict != HELD:
            above.append((choice, own))


def _clash(
    overlaps: Overlaps,
    gram: Floats,
    above: Sequence[tuple[RowChoice, list[int]]],
    own: list[int],
    cell: int,
    alone: bool = True,
) -> str:
    """In words, what these sets single out rows beside. Rows that an operator has let be singled out do not count."""

    def isolate(beside: Sequence[tuple[RowChoice, list[int]]], excused: object = False) -> bool:
        sets = sorted({*own, *(*places for _, places in beside)})
        return bool((overlaps.isolated(gram, sets, cell) & ~np.asarray(excused)).any())

    earlier = {*places for _, places in above}
    if earlier.issuperset(own):
        return ""
    excused = overlaps.isolated(gram, sorted(earlier), cell)
    if isolate([], excused):
        return "its own subset and thresholds" if alone else ""
    if not isolate(above, excused):
        return ""
    for each in above:
        if isolate([each], excused):
            return f"the entry `{each[0].name}`"
    last = next(count for count in range(1, len(above) + 1) if isolate(above[:count], excused))
    return f"the entry `{above[last - 1][0].name}` and those above it"


class PlanStage(Stage):
    """Every site counts the overlaps of the listed row sets that it has granted, for the sites that asked."""

    def __init__(
        self, site: Site, needs: Needs, opening_hash: bytes, listed: Sequence[Rows], plan: Grant | None, trusted: bool
    ) -> None:
        super().__init__(site, needs, opening_hash)
        self._listed, self._plan, self._trusted = list(listed), plan, trusted

    def open(self) -> wire.Opened:
        table = self.needs.rows.model.table
        granted = self._listed if self._trusted else [each.rows for each in self._choices()]
        served = self.site.table(table, self._plan) if granted and table in self.site.settings.tables else None
        self._sets = RowSets(served, self._listed, [each for each in granted if each.model.table == table])
        return wire.Opened(has_rows=served is not None, offer=self.offer(served is not None))

    def agree(self, agreement: wire.Agreement, is_first: bool) -> None:
        """It has no design."""

    def serve(self, request: wire.Request) -> Release:
        assert self.peers
        overlaps, pool = self._sets.overlaps, len(self.peers.roster)
        lower = np.tri(len(overlaps.gram), dtype=bool)
        may_pool = pool >= max(FEWEST_MASKED_SITES, self.policy.min_sites)
        if request.HasField("count"):
            enforce(self.policy, Roster(self.holders, max(pool, self.policy.min_sites)))
            return self.seal_counts(request, 0, overlaps.gram[lower] * may_pool, ring=NARROW)
        if self.is_judging and (pooled := self.pooled("counts")) is not None:
            gram = overlaps.gram.copy()
            gram[lower] = gram.T[lower] = pooled if may_pool else pooled + gram[lower]
            choices = list(takewhile(lambda each: each.rows in self._listed, self._choices()))
            places = [self._sets.places[self._listed.index(each.rows)] for each in choices]
            _settle(self.site, choices, places, overlaps, gram)
        return accepted()

    def _choices(self) -> list[RowChoice]:
        return self.site.desk.row_choices(self._plan) if self._plan else []
