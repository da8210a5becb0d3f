"""`fedfit describe`, `fit` and `compare`."""

from typing import Annotated

import typer

from fedfit.cli.options import with_flags
from fedfit.cli.shared import Delivery
from fedfit.studies.requests import build_analysis, build_comparison, build_description
from fedfit_common.studies.options import COMPARING, DESCRIBING, FITTING, Options

app = typer.Typer()

Formula = Annotated[str, typer.Argument(help='In R\'s notation, as in "died ~ age + sex + site".')]
Columns = Annotated[
    list[str] | None, typer.Argument(help="Default: list all, and describe those with fewest missing values.")
]


@app.command()
@with_flags(DESCRIBING, without=["columns", "plot"])
def describe(options: Options, delivery: Delivery, columns: Columns = None) -> None:
    """List the sites' columns, and make a Table 1. It is of the rows that are complete in them."""
    delivery.run(lambda _: build_description(columns=",".join(columns or ()), **options))


@app.command()
@with_flags(FITTING)
def fit(formula: Formula, options: Options, delivery: Delivery) -> None:
    """Fit a model to all the sites' rows."""
    delivery.run(lambda _: build_analysis(formula, **options))


@app.command()
@with_flags(COMPARING)
def compare(formula: Formula, options: Options, delivery: Delivery) -> None:
    """Fit one model by several methods. Shows how far each ends from the pooled fit, and at what cost."""
    delivery.run(lambda _: build_comparison(formula, **options))
