"""Options and output that several commands use."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

import fedfit
from fedfit.consortium import Consortium, Progress
from fedfit_common.commands import say
from fedfit_common.errors import BadInput
from fedfit_common.files import printable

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
StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="A name from `fedfit studies`.")]


def consortium_for(data: Path | None, policy: str | None, home: Path | None) -> Consortium:
    if data:
        return fedfit.rehearse(data, policy=policy or "standard", home=home or os.environ.get("FEDFIT_HOME"))
    if policy:
        raise BadInput("--policy is for a rehearsal, with --data. In a deployment each site sets its own.")
    return fedfit.connect(home)


class Printable(Protocol):
    def summary(self) -> str: ...

    def to_dict(self) -> dict[str, Any]: ...


def print_fit(fit: Printable, as_json: bool) -> None:
    if as_json:
        print(json.dumps(fit.to_dict(), allow_nan=False))
    else:
        say(fit.summary())


@contextmanager
def progress_line() -> Iterator[Progress]:
    """On standard error, once a study has run for a while: one line on a terminal, otherwise a line for each change."""
    began, shown, terminal = time.monotonic(), "", sys.stderr.isatty()

    def show(message: str) -> None:
        nonlocal shown
        if message != shown and time.monotonic() - began > QUIET_SECONDS:
            shown = message
            line = printable(" ".join(message.split()))
            print(f"\r\033[K{line}" if terminal else line, end="" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown and terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
