"""`fedfit fit` and `fedfit compare`."""

from typing import Annotated

import typer

from fedfit.cli.options import with_options
from fedfit.cli.shared import Csv, Data, Delivery, Detach, Home, Json, Plot, PolicyName
from fedfit.studies.requests import DEFAULT_METHODS, Options, build_analysis, build_comparison

app = typer.Typer()

Formula = Annotated[str, typer.Argument(help='In R\'s notation, as in "died ~ age + sex + site".')]


@app.command()
@with_options()
def fit(
    formula: Formula,
    options: Options,
    detach: Detach = False,
    plot: Plot = None,
    csv: Csv = None,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Fit a model to all the sites' rows."""
    Delivery(data, policy, home, as_json, detach, csv, plot).run(lambda _: build_analysis(formula, **options))


@app.command()
@with_options(without=["method", "dry_run"])
def compare(
    formula: Formula,
    options: Options,
    methods: Annotated[str, typer.Option(metavar="A,B", help="The methods to set beside newton.")] = DEFAULT_METHODS,
    detach: Detach = False,
    plot: Plot = None,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Fit one model by several methods. Shows how far each ends from the pooled fit, and at what cost."""
    delivery = Delivery(data, policy, home, as_json, detach, plot=plot)
    delivery.run(lambda _: build_comparison(formula, methods, **options))
