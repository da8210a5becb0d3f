"""`fedfit fit` and `fedfit compare`."""

import json
from typing import Annotated

import typer

from fedfit.analysis import Options
from fedfit.cli.options import with_options
from fedfit.cli.shared import (
    Csv,
    Data,
    Home,
    Json,
    Plot,
    PolicyName,
    check_outputs,
    consortium_for,
    deliver,
    print_result,
    progress_line,
)
from fedfit_common.commands import say
from fedfit_common.errors import BadInput

app = typer.Typer()

Formula = Annotated[str, typer.Argument(help='In R\'s notation, as in "died ~ age + sex + site".')]


@app.command()
@with_options()
def fit(
    formula: Formula,
    options: Options,
    detach: Annotated[bool, typer.Option("--detach", help="Print the study's name, and do not wait.")] = False,
    plot: Plot = None,
    csv: Csv = None,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Fit a model to all the sites' rows."""
    if detach and (data or plot or csv):
        raise BadInput(
            "--detach cannot go with --plot or --csv, or with --data, since a rehearsal ends with this command."
        )
    check_outputs(csv, plot)
    with consortium_for(data, policy, home) as consortium:
        study = consortium.submit(formula, **options)
        if detach:
            say(json.dumps({"study": study}) if as_json else study)
            return
        try:
            with progress_line() as progress:
                result = consortium.result(study, progress)
        except KeyboardInterrupt:
            if not data:
                typer.echo(f"\nThe study goes on: `fedfit show {study}`, or `fedfit cancel {study}`.", err=True)
            raise
    deliver(result, as_json, csv)
    if plot and result.coefficients:
        result.plot().savefig(plot)


@app.command()
@with_options(without=["method", "dry_run"])
def compare(
    formula: Formula,
    options: Options,
    methods: Annotated[
        str, typer.Option(metavar="A,B", help="The methods to set beside newton.")
    ] = "one-step,aee,admm,csl",
    plot: Plot = None,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Fit one model by several methods. Shows how far each ends from the pooled fit, and at what cost."""
    check_outputs(None, plot)
    with consortium_for(data, policy, home) as consortium:
        comparison = consortium.compare(formula, methods, **options)
    print_result(comparison, as_json)
    if plot:
        comparison.plot().savefig(plot)
