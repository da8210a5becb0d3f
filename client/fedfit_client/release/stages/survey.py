"""A description's first stage: each column's type, levels and missing values, in the whole table."""

from itertools import accumulate

import numpy as np

from fedfit_client.design.own_site import OwnSite
from fedfit_client.design.survey import Surveyed, survey_column
from fedfit_client.release.stages.stage import Release, Stage
from fedfit_client.rules.evidence import Read, Released, Roster
from fedfit_client.rules.rulebook import breaches, enforce
from fedfit_client.served import ServedTable
from fedfit_client.site import Site
from fedfit_common.columns import SITE
from fedfit_common.dictionary import MISMATCH, entries_of
from fedfit_common.errors import BadInput
from fedfit_common.model import OWN_SITE
from fedfit_common.spelling import name_key
from fedfit_common.studies import Needs
from fedfit_common.studies.descriptions import named_in_description
from fedfit_common.studies.levels import addition
from fedfit_common.wire import Analysis, Design, Variable
from fedfit_common.wire.v1 import rounds_pb2 as wire

# Beyond this, a column's sum of squares could overflow the masks.
LARGEST_VALUE = 1e14
TOO_LARGE = "Its values are too large to sum exactly. Have the sites serve it in larger units."


class SurveyStage(Stage):
    def __init__(self, site: Site, needs: Needs, opening_hash: bytes, served: ServedTable, analysis: Analysis) -> None:
        super().__init__(site, needs, opening_hash)
        self._served, self._analysis = served, analysis
        self._columns: dict[str, Surveyed] = {}
        # The columns whose counts of missing values the sites withheld.
        self.withheld: set[str] = set()

    def open(self) -> wire.Opened:
        served = [name for name in self._served.columns if name_key(name) != SITE]
        if self._served.own_site is not OwnSite.ABSENT:
            served.append(OWN_SITE)
        named = set(map(name_key, named_in_description(self._analysis)))
        entries = entries_of(self._analysis.model.dictionary)
        for entry in (entries[key] for key in sorted(named) if key in entries and entries[key].HasField("expression")):
            self._served.check_serves(entry.name)
            served.append(entry.name)
        opened = wire.Opened(dot=served, has_rows=True, offer=self.offer(True))
        for name in (each for each in served if not named or name_key(each) in named):
            column, variable = self._survey(name)
            opened.columns.append(column)
            opened.variables.append(variable)
        if self._served.size < self.policy.min_rows:
            opened.needs_counts.SetInParent()
        return opened

    def agree(self, agreement: wire.Agreement, is_first: bool) -> None:
        assert self.peers
        enforce(self.policy, Roster(self.holders, len(self.peers.roster)))
        self._design, self._names = agreement.design, [name_key(name) for name in agreement.design.dot]
        if not (is_first and self._columns.keys() >= set(self._names)):
            raise BadInput("The request is for columns that this site has not surveyed.")

    def serve(self, request: wire.Request) -> Release:
        if not request.HasField("count"):
            return Release(wire.Reply(told=self._told() if self.is_judging else wire.Told()))
        columns = [self._columns[name] for name in self._names]
        counts = np.array([[each.missing_rows, each.missing, each.present] for each in columns], np.float64)
        own = (each.variable(self.policy.min_cell) if each.present else Variable() for each in columns)
        unnamed = Design(variables=map(addition, self._design.variables, own, strict=True))
        return self.seal_counts(request, self._served.table.rows, counts.ravel(), unnamed)

    def _survey(self, name: str) -> tuple[wire.ColumnType, Variable]:
        """A site says nothing of a column's values unless it passes alone on that column."""
        table, policy = self._served.table, self.policy
        entry = entries_of(self._analysis.model.dictionary).get(name_key(name))
        try:
            column = self._served.type_of(name, entry)
            if refusals := breaches(policy, Read([name] if table.identifier_like(name) else [])):
                return wire.ColumnType(name=name, problem=f"Not served: {refusals[0].reason}."), Variable()
            found = survey_column(table, name, {name: entry} if entry else {}, self._served.people)
        except BadInput as error:
            if MISMATCH in error.message:
                raise
            return wire.ColumnType(name=name, problem=error.message), Variable()
        if found.largest > LARGEST_VALUE:
            return wire.ColumnType(name=name, type=column.type, problem=TOO_LARGE), Variable()
        self._columns[name_key(name)] = found
        passes = found.present >= policy.min_rows and min((found.levels or {"": np.inf}).values()) >= policy.min_cell
        return column, found.variable(policy.min_cell) if passes else Variable()

    def _told(self) -> wire.Told:
        assert self.peers
        rows, counts, limits = self.pooled("rows"), self.pooled("counts"), self.peers.limits
        assert rows is not None and counts is not None
        missing_rows, missing, present = counts.reshape(-1, 3).T.round()
        told = wire.Told(unnamed=self.unnamed())
        for design in told.unnamed:
            for index in np.flatnonzero(present < limits.min_rows):  # its levels would describe a few people
                design.variables[index].Clear()
        if self._analysis.describe.list_only:
            return told

        def is_small(count: float) -> bool:
            return 0 < count < limits.min_cell

        names = list(self._design.dot)
        too_few = rows[0] < limits.min_rows
        hidden = [too_few or is_small(absent) or is_small(held) for absent, held in zip(missing, present, strict=True)]
        shown = [at for at in range(len(names)) if not hidden[at]]
        enforce(self.policy, Released({names[at]: (missing[at], present[at]) for at in shown}))
        told.missing.update({names[at]: int(missing_rows[at]) for at in shown})
        # Less the rows described, the table's size could give a small count away.
        if not (any(hidden) or self._analysis.model.HasField("subset")):
            told.table_rows = round(rows[0])
        # Small counts are taken as equal, so that the choice does not tell them apart.
        blurred = np.where(missing_rows > 0, np.maximum(missing_rows, limits.min_cell - 1), 0)
        ordered = np.argsort(blurred, kind="stable").tolist()
        lost = accumulate(blurred[at] for at in ordered)
        told.fullest.extend(
            names[at] for at in sorted(at for at, total in zip(ordered, lost, strict=True) if total <= rows[0] / 2)
        )
        self.withheld = {name_key(name) for name, hide in zip(names, hidden, strict=True) if hide}
        return told
