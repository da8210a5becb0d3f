"""Past and running studies."""

import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from fedfit.cli.shared import Home, Json, StudyName, print_fit, progress_line
from fedfit.consortium import connect, default_home, ended
from fedfit.coordinator import store
from fedfit_common.commands import say
from fedfit_common.errors import Unreachable
from fedfit_common.files import is_locked
from fedfit_common.model import describe
from fedfit_common.text import aligned
from fedfit_common.wire.v1.services_pb2 import WatchResponse

app = typer.Typer()


def _at_rest(home: Path | None) -> store.Store | None:
    """The store of a rehearsal, or of a coordinator that is not running."""
    folder = home or default_home()
    return store.Store(folder) if (folder / store.FILE).exists() and not is_locked(folder) else None


@app.command()
def studies(limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many.")] = 50, home: Home = None) -> None:
    """List the latest studies."""
    with closing(_at_rest(home) or connect(home)) as source:
        listed = source.studies(limit)
    rows = [
        [
            each.name,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(each.submitted)),
            each.analyst,
            f"running: {each.message}" if each.state == "running" and each.message else each.state,
            describe(each.analysis.model)[:100],
        ]
        for each in listed
    ]
    say(*aligned([["study", "submitted", "analyst", "state", "model"], *rows]) if rows else ["No studies yet."])


@app.command()
def show(study: StudyName, home: Home = None, as_json: Json = False) -> None:
    """Print a study's result, waiting for it if it is still running."""
    if stored := _at_rest(home):
        with closing(stored):
            update = WatchResponse(study=stored.study(study), result=stored.result(study))
        if update.study.state == "running":
            raise Unreachable(f"The study {study} goes on when the coordinator does. Start `fedfit serve`.")
        print_fit(ended(update), as_json)
        return
    with connect(home) as consortium, progress_line() as progress:
        fit = consortium.result(study, progress)
    print_fit(fit, as_json)


@app.command()
def cancel(study: StudyName, home: Home = None) -> None:
    """Stop a running study."""
    with connect(home) as consortium:
        consortium.cancel(study)
    say(f"Cancelled {study}.")
