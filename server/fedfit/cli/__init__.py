"""The `fedfit` command: a thin layer over the Python API."""

from typing import Annotated

import typer

from fedfit.cli import after_fit, analyses, audit, consortium, describing, studies
from fedfit_common.commands import application, run, version_flag

app = application("One regression model, fitted to the rows of sites that may not share them.")
for group in (describing, analyses, after_fit, studies, consortium):
    app.add_typer(group.app)
app.add_typer(audit.app, name="audit")


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=version_flag, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    run(app)
