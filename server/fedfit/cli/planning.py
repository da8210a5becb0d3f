"""From a dictionary to an approved plan."""

import json
from pathlib import Path
from typing import Annotated
lazy import tomllib

import typer

import fedfit
from fedfit.cli.options import with_flags
from fedfit.cli.shared import Delivery, Home, Json, archive_at, print_result
from fedfit_common.commands import say
from fedfit_common.studies.options import ANY_STUDY, Options
lazy from fedfit.plans.reading import proposal_from
lazy from fedfit.plans.writing import write_plan

app = typer.Typer()


@app.command()
@with_flags(ANY_STUDY, without=["detach", "plot", "csv"])
def dictionary(
    options: Options,
    delivery: Delivery,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the published dictionary here.")] = None,
) -> None:
    """List the served columns, and fetch the sites' dictionary. It needs no approval."""
    with delivery.consortium() as consortium:
        print_result(consortium.dictionary(out=out, **options), delivery.as_json)
    if out and not delivery.as_json:
        say(f"Wrote {out}")


@app.command()
def simulate(
    dictionary: Annotated[Path, typer.Argument(metavar="DICTIONARY", help="From `fedfit dictionary --out FILE`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder of their own.")],
    sites: Annotated[str, typer.Option(metavar="A,B", help="Use the real names, if a study will.")] = "a,b,c",
    rows: Annotated[int, typer.Option(metavar="N", help="At each site.")] = 500,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    table: Annotated[str, typer.Option(metavar="NAME", help="The sites' table that they stand in for.")] = "default",
    as_json: Json = False,
) -> None:
    """Make up stand-in tables. Write a script against them, and then turn it into a plan."""
    written = [
        str(each) for each in fedfit.simulate(dictionary, sites=sites, rows=rows, out=out, seed=seed, table=table)
    ]
    advice = f"Run your studies with --data {out} --home DIR, and then `fedfit plan --home DIR --out plan.toml`."
    say(*[json.dumps({"tables": written})] if as_json else [*(f"Wrote {each}" for each in written), advice])


@app.command()
def plan(
    studies: Annotated[list[str] | None, typer.Argument(metavar="[STUDY]...", help="Default: all in the home.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: print it.")] = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write a home's studies as a plan. Those that failed are in it too."""
    with archive_at(home) as archive:
        text = write_plan(archive, studies or (), out)
    document = tomllib.loads(text)
    if as_json:
        print(json.dumps({"studies": document["study"]}))
    elif out:
        say(f"Wrote {len(document['study'])} studies to {out}. Read it, then: fedfit propose {out} --purpose TEXT")
    else:
        say(text.rstrip())


@app.command()
@with_flags(["purpose", "name", "timeout"], without=["plot", "csv"])
def propose(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="From `fedfit plan --out FILE`.")],
    options: Options,
    delivery: Delivery,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replace your plan, and run on today's rows.")] = False,
) -> None:
    """Send a plan to the sites' operators, and wait for them. Its studies then run without waiting."""
    delivery.run(lambda _: proposal_from(plan, fresh=fresh, **options))
