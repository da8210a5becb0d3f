"""Commands that work from a stored fit."""

import typer

app = typer.Typer()
