"""`fedfit fit`."""

import json
from typing import Annotated, cast

import typer

from fedfit.analysis import Options
from fedfit.cli.shared import Data, Home, Json, PolicyName, consortium_for, print_fit, progress_line
from fedfit.methods import METHODS
from fedfit_common.commands import say
from fedfit_common.errors import BadInput
from fedfit_common.maths.families import FAMILIES

app = typer.Typer()


def _option(meaning: str, metavar: str | None = None) -> object:
    return typer.Option(help=meaning, metavar=metavar, show_default=False)


@app.command()
def fit(
    context: typer.Context,
    formula: Annotated[str, typer.Argument(help='In R\'s notation, as in "died ~ age + sex + site".')],
    family: Annotated[str | None, _option(f"{', '.join(FAMILIES)}. Default: gaussian.")] = None,
    link: Annotated[str | None, _option("As in R. Default: the family's own.")] = None,
    weights: Annotated[str | None, _option("A column of prior weights.", "COLUMN")] = None,
    subset: Annotated[str | None, _option('Keep rows where this holds, as in "age >= 65".', "EXPR")] = None,
    complete: Annotated[str | None, _option("Keep only rows complete in these columns too.", "A,B")] = None,
    method: Annotated[str | None, _option(f"{', '.join(METHODS)}. Default: newton.")] = None,
    se: Annotated[str | None, _option("Standard errors: model (default) or robust (HC0).")] = None,
    level: Annotated[float | None, _option("Confidence level. Default: 0.95.")] = None,
    sites: Annotated[str | None, _option("Only these sites. Default: all.", "A,B")] = None,
    table: Annotated[str | None, _option("Which of the sites' tables. Default: default.")] = None,
    seed: Annotated[int | None, _option("For the coordinator's random choices.")] = None,
    timeout: Annotated[
        float | None, _option("How long to wait for a site that is away. Default: 600.", "SECONDS")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Ask only whether the sites would accept.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Print the study's name, and do not wait.")] = False,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Fit a model to all the sites' rows."""
    options = cast(Options, {name: context.params[name] for name in Options.__annotations__})
    if detach and data:
        raise BadInput("A rehearsal ends with this command, so it cannot --detach.")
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
    print_fit(result, as_json)
