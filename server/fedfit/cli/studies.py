"""Past and running studies."""

import time
from typing import Annotated

import typer

from fedfit.archive import recall
from fedfit.cli.shared import Csv, Home, Json, StudyName, archive_at, check_outputs, deliver, progress_line
from fedfit.consortium import connect
from fedfit_common.commands import say
from fedfit_common.errors import BadInput
from fedfit_common.studies import in_words
from fedfit_common.text import aligned

app = typer.Typer()


@app.command()
def studies(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many.")] = 50,
    last: Annotated[bool, typer.Option("--last", help="Print only the latest study's id, for scripts.")] = False,
    home: Home = None,
) -> None:
    """List the latest studies."""
    with archive_at(home) as source:
        listed = source.studies(limit)
    if last:
        if not listed:
            raise BadInput("There is no study yet. Run `fedfit fit` first, or check --home.")
        say(listed[-1].name)
        return
    rows = [
        [
            each.name,
            each.analysis.name,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(each.submitted)),
            each.analyst,
            f"running: {each.message}" if each.state == "running" and each.message else each.state,
            in_words(each.analysis)[:100],
        ]
        for each in listed
    ]
    say(*aligned([["study", "name", "submitted", "analyst", "state", "model"], *rows]) if rows else ["No studies yet."])


@app.command()
def show(study: StudyName, csv: Csv = None, home: Home = None, as_json: Json = False) -> None:
    """Print a study's result. Waits for it if it is still running."""
    check_outputs(csv)
    with archive_at(home) as archive, progress_line() as progress:
        shown, _ = recall(archive, study, progress)
    deliver(shown, as_json, csv)


@app.command()
def cancel(study: StudyName, home: Home = None) -> None:
    """Stop a running study."""
    with connect(home) as consortium:
        consortium.cancel(study)
    say(f"Cancelled {study}.")
