"""What a request would add to its analyst's plans."""

from collections.abc import Sequence
from typing import NamedTuple

from fedfit_client.desk import Desk, Grant
from fedfit_common.studies import roster_of
from fedfit_common.studies.entries import content_of, is_one_study, matches
from fedfit_common.wire import Analysis, PlanEntry


class Amendment(NamedTuple):
    table: str
    # The plan that would grow. None if one would begin.
    plan: Grant | None
    earlier: Sequence[PlanEntry]
    new: Sequence[PlanEntry]
    # For a single study that the plan covers, the entry that does.
    entry: str = ""
    # With --fresh, the plan that would end.
    replaced: Grant | None = None


def amendments(desk: Desk, site: str, id: str, analyst: str, analysis: Analysis) -> list[Amendment]:
    """One for each table that the request would read at this site. A single study is a plan of one entry."""
    is_proposal = analysis.HasField("proposal")
    asked = analysis.proposal.entries if is_proposal else [PlanEntry(name=analysis.name or id, study=analysis)]
    entries = [PlanEntry(name=e.name, study=content_of(e.study), optional=e.optional, open=e.open) for e in asked]
    found = []
    for table in dict.fromkeys(each.study.model.table for each in entries if site in roster_of(each.study)):
        plan, replaced = desk.grant(analyst, table), None
        if plan and analysis.proposal.fresh and plan.id != plan_id(id, table):
            plan, replaced = None, plan
        earlier = desk.entries(plan) if plan else []
        own = [each for each in entries if each.study.model.table == table]
        covering = [next((old.name for old in earlier if _covers(old, each)), None) for each in own]
        new = [each for each, name in zip(own, covering, strict=True) if name is None]
        found.append(Amendment(table, plan, earlier, new, "" if is_proposal else covering[0] or "", replaced))
    return found


def plan_id(request: str, table: str) -> str:
    return request if table == "default" else f"{request}-{table}"


def _covers(old: PlanEntry, new: PlanEntry) -> bool:
    if (old.study, old.optional, old.open) == (new.study, new.optional, new.open):
        return True
    return is_one_study(new) and matches(old, new.study)
