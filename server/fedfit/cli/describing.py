"""`fedfit describe`."""

from typing import Annotated

import typer

from fedfit.cli.options import with_options
from fedfit.cli.shared import Csv, Data, Delivery, Detach, Home, Json, PolicyName
from fedfit.studies.requests import DESCRIBING, Options, build_description, names

app = typer.Typer()


@app.command()
@with_options(only=DESCRIBING)
def describe(
    options: Options,
    columns: Annotated[
        list[str] | None, typer.Argument(help="Default: list all, and describe those with fewest missing values.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="FACTOR", help='A column, or a condition: "age >= 65".')] = None,
    by_site: Annotated[bool, typer.Option("--by-site", help="Also each site's own, if all pass alone.")] = False,
    own_rows: Annotated[bool, typer.Option("--own-rows", help="Describe each column on all its own values.")] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Only list the columns. No sum is released.")] = False,
    detach: Detach = False,
    csv: Csv = None,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """List the sites' columns, and make a Table 1. It is of the rows that are complete in them."""
    named = [name for each in columns or () for name in names(each)]
    Delivery(data, policy, home, as_json, detach, csv).run(
        lambda _: build_description(named, by=by, by_site=by_site, own_rows=own_rows, list_only=list_only, **options)
    )
