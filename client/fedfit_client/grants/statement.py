"""One page for a data-protection officer: what is served, to whom, what has left, and what is not protected."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from fedfit_client.desk import HELD, Grant
from fedfit_client.grants.office import Office
from fedfit_client.grants.review import WARNING, day, entry_in_words
from fedfit_client.rules.policy import Policy
from fedfit_client.rules.rulebook import RULES
from fedfit_client.settings import TableSettings
from fedfit_client.site import serve_table
from fedfit_client.tables import Source
from fedfit_common import RELEASE
from fedfit_common.errors import BadInput, FedfitError
from fedfit_common.html import render
from fedfit_common.rounds import FEWEST_MASKED_SITES, RINGS
from fedfit_common.studies import in_words, needs_of
from fedfit_common.studies.rows import shows_each_site
from fedfit_common.trust.audit import Entry, read_entries, verify_log
from fedfit_common.wire import Open, Request, length

DECISIONS = ("approved", "denied", "trusted", "withdrawn", "published", "paused", "unpaused", "restore confirmed")


@dataclass
class Outflow:
    """What the log says of one study."""

    day: str
    analyst: str = ""
    words: str = ""
    grants: set[str] = field(default_factory=set)
    opened: bool = False
    masked: int = 0
    plain: int = 0
    refused: bool = False
    # Whether the current stage's totals show this site's own sums, and how many numbers did.
    is_shown: bool = False
    shown: int = 0

    def what_left(self) -> str:
        parts = ["column types and level names"] if self.opened else []
        parts += [f"{self.masked:,} masked numbers"] if self.masked else []
        parts += [f"{self.shown:,} in totals from which this site's own sums can be read"] if self.shown else []
        parts += [f"{self.plain:,} of this site's own numbers, not masked"] if self.plain else []
        return ("; ".join(parts) or "nothing") + ("; the site refused all or part of it" if self.refused else "")


def statement_page(office: Office) -> str:
    holder = office.credentials.holder
    log = verify_log(office.home / "audit", office.credentials.authority, holder.fingerprint)
    studies, decisions = _read_log(office)
    grants, policy = office.desk.grants(), office.settings.policy
    plans = [each for each in grants if each.is_plan and each.in_force]
    return render(
        "fedfit_client",
        "statement.html",
        title=f"fedfit statement: {holder.name}",
        holder=holder,
        made=time.strftime("%Y-%m-%d %H:%M %Z"),
        release=RELEASE,
        address=office.credentials.address,
        warning=WARNING,
        policy=policy,
        tables=list(_tables(office)),
        grants=[
            [g.id, g.analyst, grant_in_words(office, g), f"{day(g.given)} by {g.by}", state_in_words(g)] for g in grants
        ],
        plans={each.id: map(entry_in_words, office.desk.entries(each)) for each in plans},
        pins=[[name, role, key] for (role, name), key in sorted(office.desk.pins().items())],
        outflows=_outflows(studies),
        decisions=decisions,
        rules=rules_in_words(policy),
        log=log,
    )


def rules_in_words(policy: Policy) -> list[list[str]]:
    def spelt(value: object) -> object:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, tuple | dict):
            return ", ".join(value) or "none listed"
        return "all" if value is None else value

    settings = {name: spelt(value) for name, value in vars(policy).items()}
    meanings = defaultdict(list)
    for rule in RULES:
        meanings[rule.name].append(rule.meaning.format_map(settings))
    return [[name, " ".join(each)] for name, each in meanings.items()]


def grant_in_words(office: Office, grant: Grant) -> str:
    if not grant.is_plan:
        return "any study on the served columns"
    count = len(list(groupby(each.name for each in office.desk.entries(grant))))
    held = sum(each.verdict == HELD for each in office.desk.row_choices(grant))
    return f"{count} {'study' if count == 1 else 'studies'} on the table {grant.table}" + (
        f", {held} held" if held else ""
    )


def state_in_words(grant: Grant) -> str:
    if not grant.ends:
        return "withdrawn or replaced"
    return f"{'until' if grant.in_force else 'ended on'} {day(grant.ends)}"


def _tables(office: Office) -> Iterator[list[str]]:
    for name, each in office.settings.tables.items():
        source = str(each.source.path or "a database query") if isinstance(each.source, Source) else ""
        columns = _all_columns(office, each) if each.columns is None else ", ".join(each.columns)
        yield [name, source, columns, f"people, by {each.person}" if each.person else "rows"]


def _all_columns(office: Office, settings: TableSettings) -> str:
    try:
        return f"all, which are now: {', '.join(serve_table(settings, office.home).columns)}"
    except BadInput:
        return "all; the table could not be opened to list them"


def _outflows(studies: dict[str, Outflow]) -> list[list[str]]:
    return [
        [each.day, id, each.analyst, each.words, ", ".join(sorted(each.grants)) or "none", each.what_left()]
        for id, each in studies.items()
    ]


def _read_log(office: Office) -> tuple[dict[str, Outflow], list[list[str]]]:
    studies: dict[str, Outflow] = {}
    decisions = []
    for entry in read_entries(office.home / "audit"):
        fields = entry.fields
        if entry.event == "reply":
            _add_reply(studies.setdefault(fields["study"], Outflow(entry.time[:10])), entry)
        elif entry.event in DECISIONS:
            about = (str(fields[name]) for name in ("study", "grant", "analyst", "table") if name in fields)
            decisions.append(
                [entry.time[:10], entry.event, ", ".join(about), fields.get("by", ""), fields.get("reason", "")]
            )
    return studies, decisions


def _is_shown(opening: Open) -> bool:
    try:
        return shows_each_site(needs_of(opening.analysis, opening.stage).rows)
    except FedfitError:  # a stage without a model, or one from release 0.1.0
        return False


def _add_reply(study: Outflow, entry: Entry) -> None:
    request, decision = Request.FromString(entry.payload("request")), entry.fields["decision"]
    study.analyst = entry.fields.get("analyst", study.analyst)
    study.grants.update(entry.fields.get("grants", ()))
    opening = request.consent.study if request.HasField("consent") else request.open
    if opening.HasField("analysis") and not study.words:
        try:
            purpose = opening.analysis.purpose
            study.words = in_words(opening.analysis) + (f" (for: {purpose})" if purpose else "")
        except FedfitError:
            study.words = "a malformed study"
    if decision == "opened":
        study.is_shown = _is_shown(request.open)
    if peers := request.agreement.peers:
        study.is_shown |= sum(each.has_rows or not each.HasField("limits") for each in peers) < FEWEST_MASKED_SITES
    study.opened |= decision == "opened" and opening.analysis.WhichOneof("task") not in ("proposal", "catalogue")
    study.refused |= decision == "refusal"
    if entry.has_payload("numbers") and request.HasField("count"):
        study.masked += len(entry.payload("numbers")) // 8
    elif decision == "values" and request.compute.encoding in RINGS and study.is_shown:
        study.shown += length(request.compute.quantities)
    elif decision == "values" and request.compute.encoding in RINGS:
        study.masked += length(request.compute.quantities)
    elif decision == "values":
        study.plain += length(request.compute.quantities)
