"""What waits for the operator, in words for someone who is not a statistician. It reads no row."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fedfit_client.desk import HELD, Desk, Grant, Keys, Request, RowChoice
from fedfit_client.grants.flags import flags
from fedfit_client.grants.plans import Amendment, amendments
from fedfit_client.settings import Settings
from fedfit_client.tables import Source, has_changed
from fedfit_common.columns import SITE
from fedfit_common.dictionary import Entry, entries_of, own_columns
from fedfit_common.formula import from_wire, render
from fedfit_common.model import has_dot, named_columns
from fedfit_common.rounds import FEWEST_MASKED_SITES
from fedfit_common.spelling import name_key
from fedfit_common.studies import in_words, kind_of, needs_of, roster_of
from fedfit_common.studies.descriptions import grouped_by, named_in_description
from fedfit_common.studies.entries import fit_in, with_examples
from fedfit_common.studies.rows import shows_each_site
from fedfit_common.wire import Analysis, PlanEntry

DAYS = 180
WARNING = (
    "Approved answers are exact. The rules refuse small counts and dominant rows, against accidents. An approved "
    "analyst who sets out to can still work out a person's values: the review, the log and their contract stand "
    "against that."
)


class Review(NamedTuple):
    id: str
    headline: str
    # Labelled paragraphs.
    details: Sequence[tuple[str, Sequence[str]]]
    flags: Sequence[str]

    def lines(self) -> list[str]:
        lines = [self.headline]
        for label, texts in [*self.details, ("Flags", self.flags or ["none"])]:
            lines += [f"  {f'{label}:' if not at else '':<14}{one_line(text)}" for at, text in enumerate(texts)]
        return lines


class Waiting(NamedTuple):
    """A request, with what approving it would do."""

    review: Review
    request: Request
    amendments: Sequence[Amendment]
    keys: Keys


class HeldEntry(NamedTuple):
    review: Review
    plan: Grant
    choice: RowChoice


def headline(id: str, analyst: str, analysis: Analysis) -> str:
    what = in_words(analysis) if analysis.HasField("proposal") else "one study"
    return one_line(f"{id}: {analyst} asks for {what}" + (f", for: {analysis.purpose}" if analysis.purpose else ""))


def one_line(text: str) -> str:
    return " ".join(text.split())


def day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def review_request(desk: Desk, settings: Settings, site: str, request: Request, keys: Keys, trusted: bool) -> Waiting:
    """`keys` are those of the request's that are not pinned. A trusted analyst waits only for those."""
    analysis = request.analysis
    asked = amendments(desk, site, request.id, request.analyst, analysis)
    details: list[tuple[str, Sequence[str]]] = [
        ("Asked", [time.strftime("%Y-%m-%d %H:%M", time.localtime(request.asked))]),
        ("Purpose", [analysis.purpose or "none was given"]),
    ]
    found = []
    for each in (each for each in asked if each.new):
        details += _describe(desk, settings, site, each, trusted)
        found += [] if trusted else _flags(desk, settings, request.analyst, each)
    if keys:
        details.append(("Keys to pin", [f"the {role} {name}: {key}" for (role, name), key in sorted(keys.items())]))
    pins = desk.pins()
    for role, name in sorted(keys):
        if (role, name) in pins:
            found.append(f"The key of the {role} {name} has changed. Check the new one with them.")
        elif role == "site" and any(other == "site" for other, _ in pins):
            found.append(f"The site {name} is new. An invented site could undo the masks, so check its key with it.")
    review = Review(request.id, headline(request.id, request.analyst, analysis), details, found)
    return Waiting(review, request, [] if trusted else [each for each in asked if each.new], keys)


def held_entries(desk: Desk) -> Iterator[HeldEntry]:
    for plan in (each for each in desk.grants() if each.is_plan and each.in_force):
        studies = {each.name: each for each in reversed(desk.entries(plan))}
        for choice in (each for each in desk.row_choices(plan) if each.verdict == HELD):
            title = one_line(f"{choice.id}: the entry {choice.name} of {plan.analyst}'s plan is held")
            flag = f"Beside {choice.clash} it singles out a few people, whose values the difference could show."
            remedy = "The analyst can avoid this by giving both the same rows, with `complete` and `propose --fresh`."
            details = [("Study", [entry_in_words(studies[choice.name])]), ("Otherwise", [remedy])]
            yield HeldEntry(Review(choice.id, title, details, [flag]), plan, choice)


def entry_in_words(entry: PlanEntry) -> str:
    words = f"{entry.name}: {in_words(entry.study, entry.open)}"
    if entry.optional:
        words += f"; with or without {', '.join(render(from_wire(each, in_plan=True)) for each in entry.optional)}"
    return words


def _describe(
    desk: Desk, settings: Settings, site: str, amendment: Amendment, trusted: bool
) -> Iterator[tuple[str, Sequence[str]]]:
    studies, plan = [with_examples(each) for each in amendment.new], amendment.plan
    rosters = {tuple(roster_of(each)) for each in studies}
    if trusted:
        grant = "The analyst is trusted. Only the keys below wait for you."
    elif plan:
        grant = f"It adds to the plan {plan.id}, and runs on that plan's rows until {day(plan.ends)}."
    else:
        grant = f"It begins a plan, whose studies run as often as asked for {DAYS} days, on the rows as they first are."
    yield "Table", [amendment.table]
    yield "Columns", [_columns(desk, settings, site, amendment.table, studies)]
    yield "Sites", [", ".join(sorted({*each for each in rosters}))]
    lines = [entry_in_words(each) for each in amendment.new]
    if len(rosters) > 1:
        lines = [f"{line}; at {', '.join(roster_of(each))}" for line, each in zip(lines, studies, strict=True)]
    yield "Studies", lines
    if any(each.open or each.study != with_examples(PlanEntry(study=each.study)) for each in amendment.new):
        yield "Left open", ["Where there is a ?, the analyst may put any number."]
    named = zip(amendment.new, studies, strict=True)
    yield "Would leave", _would_leave(site, [(entry.name, study) for entry, study in named])
    ending = [f"It ends the plan {amendment.replaced.id}, and deletes its frozen rows."] if amendment.replaced else []
    yield "Approving", [grant, *ending]


def _columns(desk: Desk, settings: Settings, site: str, table: str, studies: Sequence[Analysis]) -> str:
    served = settings.tables[table].columns if table in settings.tables else ()
    if any(
        has_dot(fit_in(each).model) or (each.HasField("describe") and not named_in_description(each))
        for each in studies
    ):
        return "every served column" + (f": {', '.join(served)}" if served else "")
    names: dict[str, str] = {}
    for each in studies:
        for name in (
            *named_columns(each.model),
            *named_columns(each.fitted.model),
            *each.describe.columns,
            *grouped_by(each),
        ):
            names |= {name_key(own): own for own in own_columns(fit_in(each).model.dictionary, site, name)}
    names.pop(SITE, None)
    labels = {key: entry.label for key, entry in _published(desk, table).items()}
    if served is not None:
        person = name_key(settings.tables[table].person or "") if table in settings.tables else ""
        for key in names.keys() - set(map(name_key, served)):
            labels[key] = "not served, but it may group a person's rows" if key == person else "not served"
    return ", ".join(name + (f" ({labels[key]})" if labels.get(key) else "") for key, name in sorted(names.items()))


def _would_leave(site: str, studies: Sequence[tuple[str, Analysis]]) -> list[str]:
    own, lead, matrices = [], [], False
    for name, study in (each for each in studies if site in roster_of(each[1])):
        needs = [needs_of(study, stage) for stage in kind_of(study).sample_stages(study)]
        matrices |= any(not each.vectors_only for each in needs)
        if any(shows_each_site(each.rows) for each in needs):
            own.append(name)
        elif any(each.lead for each in needs):
            lead.append(name)
    sums = "counts, sums and sums of products" if matrices else "counts and sums"
    lines = [
        f"No row. The columns' types, the names of common levels, and {sums} over many people.",
        f"Sums are masked, and are read only as a total, if {FEWEST_MASKED_SITES} or more sites have rows.",
    ]
    if own:
        lines.append(f"This site's own sums can be read in: {', '.join(dict.fromkeys(own))}.")
    if lead:
        lines.append(f"If it is chosen to lead, its own fit can be read in: {', '.join(dict.fromkeys(lead))}.")
    return lines


def _flags(desk: Desk, settings: Settings, analyst: str, amendment: Amendment) -> list[str]:
    found = flags(amendment.earlier, amendment.new, _published(desk, amendment.table))
    stamp, table = desk.last_release(analyst, amendment.table), settings.tables.get(amendment.table)
    if amendment.replaced and stamp is not None:
        found.append(
            f"It replaces the plan {amendment.replaced.id} after this analyst has had answers. Nothing compares the "
            "new studies' rows with the old ones', so the difference could describe a few people."
        )
    source = table.source if table and amendment.plan is None else None
    if stamp is not None and isinstance(source, Source) and has_changed(source, stamp):
        changed = "has changed" if source.path else "is a live database, and may have changed"
        found.append(
            f"The table {changed} since this analyst's last release. The difference between old and new "
            "answers describes the people who were added or removed."
        )
    return found


def _published(desk: Desk, table: str) -> dict[str, Entry]:
    return entries_of(dictionary) if (dictionary := desk.dictionary(table)) else {}
