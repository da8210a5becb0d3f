"""`fedfit describe`."""

from typing import Annotated

import typer

from fedfit.analysis import Options, names
from fedfit.analyst import describing
from fedfit.cli.options import with_options
from fedfit.cli.shared import (
    Csv,
    Data,
    Home,
    Json,
    PolicyName,
    check_outputs,
    consortium_for,
    print_result,
    progress_line,
)

app = typer.Typer()


@app.command()
@with_options(only=describing.OPTIONS)
def describe(
    options: Options,
    columns: Annotated[
        list[str] | None, typer.Argument(help="Default: list all, and describe those with fewest missing values.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="FACTOR", help='A column, or a condition: "age >= 65".')] = None,
    by_site: Annotated[bool, typer.Option("--by-site", help="Also each site's own, if all pass alone.")] = False,
    own_rows: Annotated[
        bool, typer.Option("--own-rows", help="Use every value of each column. The ledger may then refuse later fits.")
    ] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Only list the columns. No sum is released.")] = False,
    csv: Csv = None,
    data: Data = None,
    policy: PolicyName = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """List the sites' columns, and make a Table 1. It is of the rows that are complete in them."""
    check_outputs(csv)
    named = [name for each in columns or () for name in names(each)]
    with consortium_for(data, policy, home) as consortium, progress_line() as progress:
        table = describing.describe(
            consortium,
            named,
            by=by,
            by_site=by_site,
            own_rows=own_rows,
            list_only=list_only,
            progress=progress,
            **options,
        )
    print_result(table, as_json)
    if csv:
        table.to_csv(csv)
