"""The operator's decisions: what waits, and grants."""

import json
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from fedfit_client.cli.shared import DEFAULT_HOME, By, Home, Json, Reason, office_at
from fedfit_common.commands import say
from fedfit_common.errors import BadInput
from fedfit_common.text import aligned
lazy from fedfit_client.grants.review import WARNING, day
lazy from fedfit_client.grants.statement import grant_in_words, statement_page

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="From `fedfit-site pending`.")]


def _warning() -> str:
    return textwrap.fill(WARNING, 100)


@app.command()
def pending(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Review what waits for your decision. Says who asks, for what, and what would leave."""
    with office_at(home) as office:
        reviews = [office.find(id).review for id in office.pending_ids()]
    if as_json:
        print(json.dumps({"pending": [{"id": e.id, "review": e.lines(), "flags": e.flags} for e in reviews]}))
        return
    for each in reviews:
        say(*each.lines(), "")
    decide = "Decide with `fedfit-site approve ID` or `deny ID`. Approving what is flagged needs --reason."
    say(*[_warning(), decide] if reviews else ["No study is waiting."])


@app.command()
def approve(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="From `fedfit-site pending`.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All that is pending and not flagged.")] = False,
    by: By = None,
    reason: Reason = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Approve a plan or a study, or release a held entry. The policy's rules still apply."""
    if (id is None) != everything:
        raise BadInput("Give an ID from `fedfit-site pending`, or --all.")
    with office_at(home, by, reason) as office:
        ids = [id] if id else office.pending_ids()
        for each in ids:
            if everything and office.find(each).review.flags:
                say(f"{each} is flagged, and still waits. Read `fedfit-site pending`.")
            else:
                office.approve(each)
                say(f"{each} is approved.")
    say(_warning() if ids else "No study is waiting.")


@app.command()
def deny(id: Id, by: By = None, reason: Reason = None, home: Home = DEFAULT_HOME) -> None:
    """Refuse a plan, a study or a held entry."""
    with office_at(home, by, reason) as office:
        office.deny(id)
    say(f"{id} is denied.")


@app.command()
def trust(
    analyst: Annotated[str, typer.Argument(help="`operator` is whoever works on the coordinator's machine.")],
    days: Annotated[float, typer.Option(metavar="N", help="How long for.")] = 180,
    fingerprint: Annotated[
        str | None, typer.Option(metavar="KEY", help="The analyst's. Default: the one on their first study.")
    ] = None,
    by: By = None,
    reason: Reason = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Let an analyst run any study, without review."""
    with office_at(home, by, reason) as office:
        grant = office.trust(analyst, days, fingerprint)
    say(f"{analyst} is trusted until {day(grant.ends)}. `fedfit-site withdraw {grant.id}` ends that.", _warning())


@app.command()
def grants(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """List the grants in force."""
    header = ["id", "analyst", "covers", "until", "by", "reason"]
    with office_at(home) as office:
        in_force = (each for each in office.desk.grants() if each.in_force)
        rows = [[e.id, e.analyst, grant_in_words(office, e), day(e.ends), e.by, e.reason] for e in in_force]
        policy = office.settings.policy
    if as_json:
        print(json.dumps({"grants": [dict(zip(header, row, strict=True)) for row in rows]}))
        return
    say(*aligned([header, *rows]) if rows else ["No grant is in force."])
    if policy.grants_everything:
        say("The policy trusts everyone, so no study needs a grant.")
    elif policy.approve_every_study:
        say("The policy has `approve_every_study`, so trust has no effect.")


@app.command()
def withdraw(
    id: Annotated[str, typer.Argument(metavar="ID", help="From `fedfit-site grants`; or an analyst, for all theirs.")],
    by: By = None,
    reason: Reason = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """End a grant at once. Its running studies stop, and a plan's frozen rows are deleted."""
    with office_at(home, by, reason) as office:
        ended = office.withdraw(id)
        left = [each.id for each in office.desk.grants() if each.in_force and each.analyst == ended[0].analyst]
    say(*(f"{each.id} is withdrawn." for each in ended))
    if left:
        say(f"{ended[0].analyst} still has: {', '.join(left)}.")


@app.command()
def publish(
    dictionary: Path,
    table: Annotated[str, typer.Option(metavar="NAME", help="The table that it describes.")] = "default",
    by: By = None,
    reason: Reason = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Let every member read a data dictionary. They need no grant for it, so keep rare values out of it."""
    with office_at(home, by, reason) as office:
        left_out = office.publish(dictionary, table)
    say("Published. Members read it with `fedfit dictionary --out FILE`.")
    if left_out:
        say(f"Left out, as they are not served: {', '.join(left_out)}.")


@app.command()
def statement(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path("statement.html"),
    home: Home = DEFAULT_HOME,
) -> None:
    """Write one page for a data-protection officer. It says what is served, to whom, and what has left."""
    with office_at(home) as office:
        out.write_text(statement_page(office), "utf-8")
    say(f"Wrote {out}")
