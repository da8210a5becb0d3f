"""`fedfit describe`."""

import typer

app = typer.Typer()
