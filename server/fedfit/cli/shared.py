"""Options and output that several commands use."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import fedfit
from fedfit.archive import Archive, AtRest
from fedfit.consortium import Consortium, Progress, default_home
from fedfit.coordinator import store
from fedfit.results.fit import Fit
from fedfit.results.kinds import as_fit, presented
from fedfit.results.plots import check_destination
from fedfit.results.tabular import Tabular
from fedfit_common.commands import say
from fedfit_common.errors import BadInput
from fedfit_common.files import is_locked, printable
from fedfit_common.wire import Analysis

QUIET_SECONDS = 1.0

Home = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="Keys, logs and results. Default: $FEDFIT_HOME or ~/.fedfit."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="Rehearse here, with one site for each table in DIR.")]
PolicyName = Annotated[
    str | None, typer.Option(help="A rehearsal's policy: standard (default), strict, open or a file.")
]
Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the table, at full precision.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the result, as .png, .svg or .pdf.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the study's id, and do not wait.")]
StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="An id or a name from `fedfit studies`.")]


@dataclass(frozen=True)
class Delivery:
    """Where a study runs, and what becomes of its result."""

    detach: Detach = False
    plot: Plot = None
    csv: Csv = None
    data: Data = None
    policy: PolicyName = None
    home: Home = None
    as_json: Json = False

    def run(self, request: Callable[[Consortium], Analysis]) -> None:
        if self.detach and (self.data or self.plot or self.csv):
            raise BadInput(
                "--detach cannot go with --plot or --csv, or with --data, since a rehearsal ends with this command."
            )
        check_outputs(self.csv, self.plot)
        with self.consortium() as consortium:
            study = consortium.start(request(consortium))
            if self.detach:
                say(json.dumps({"study": study}) if self.as_json else study)
                return
            try:
                with progress_line() as progress:
                    result = consortium.wait(study, progress)
            except KeyboardInterrupt:
                if not self.data:
                    typer.echo(f"\nThe study goes on: `fedfit show {study}`, or `fedfit cancel {study}`.", err=True)
                raise
        deliver(shown := presented(result), self.as_json, self.csv)
        if self.plot and not result.analysis.dry_run:
            cast(Any, shown).plot().savefig(self.plot)

    def consortium(self) -> Consortium:
        if self.data:
            home = self.home or os.environ.get("FEDFIT_HOME")
            return fedfit.rehearse(self.data, policy=self.policy or "standard", home=home)
        if self.policy:
            raise BadInput("--policy is for a rehearsal, with --data. In a deployment each site sets its own.")
        return fedfit.connect(self.home)


def at_rest(home: Path | None) -> bool:
    """Whether this is the home of a rehearsal, or of a coordinator that is not running."""
    folder = home or default_home()
    return (folder / store.FILE).exists() and not is_locked(folder)


def archive_at(home: Path | None) -> closing[Archive]:
    return closing(AtRest(home or default_home()) if at_rest(home) else fedfit.connect(home))


def stored_fits(studies: Sequence[str], home: Path | None) -> list[Fit]:
    """Waits for any that are still running."""
    with archive_at(home) as archive, progress_line() as progress:
        return [as_fit(archive.wait(study, progress)) for study in studies]


def check_outputs(csv: Path | None, plot: Path | None = None) -> None:
    """Before the study, so that a slip does not waste it."""
    if csv and (csv.is_dir() or not csv.parent.is_dir()):
        raise BadInput(f"--csv needs a file in a folder that exists, not {csv}.")
    if plot:
        check_destination(plot)


def deliver(result: Tabular, as_json: bool, csv: Path | None) -> None:
    print_result(result, as_json)
    if csv:
        csv.write_text(result.to_csv(), "utf-8", newline="")


def print_result(result: Tabular, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    else:
        say(result.summary())


@contextmanager
def progress_line() -> Iterator[Progress]:
    """On standard error, once a study has run for a while: one line on a terminal, otherwise a line for each change."""
    began, shown, terminal = time.monotonic(), "", sys.stderr.isatty()

    def show(message: str) -> None:
        nonlocal shown
        if "its operator" in message:  # that wait has been explained in full
            message = ""
        if message != shown and time.monotonic() - began > QUIET_SECONDS:
            shown = message
            line = printable(" ".join(message.split()))
            if terminal or line:
                print(f"\r\033[K{line}" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown and terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
