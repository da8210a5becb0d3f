"""The `fedfit` command: a thin layer over the Python API."""

from fedfit.cli import after_fit, analyses, audit, consortium, planning, studies
from fedfit_common.commands import application, run, version_option

app = application("One regression model, fitted to the rows of sites that may not share them.")
app.callback()(version_option)
for group in (analyses, after_fit, planning, studies, consortium):
    app.add_typer(group.app)
app.add_typer(audit.app, name="audit")


def main() -> None:
    run(app)
