"""Commands that work from a stored fit."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fedfit.archive import recall
from fedfit.cli.options import with_flags
from fedfit.cli.shared import (
    Csv,
    Delivery,
    Home,
    Json,
    StudyName,
    archive_at,
    at_rest,
    check_outputs,
    deliver,
    progress_line,
    stored_fits,
)
from fedfit.consortium import default_home
from fedfit.studies.hypotheses import run_tests
from fedfit.studies.requests import heterogeneity_of, validation_of
from fedfit_common.commands import say
from fedfit_common.errors import BadInput
from fedfit_common.studies.options import FOLLOWING_UP, Options
lazy from fedfit.studies.report import page

app = typer.Typer()

IN_PLACE_OF_THE_FITS = {
    "sites": "Only these sites. Default: the fit's.",
    "subset": "These rows, in place of the fit's subset.",
    "table": "This table, in place of the fit's.",
}


@app.command()
def test(
    study: StudyName,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help="A fit nested in it, or around it.")] = None,
    terms: Annotated[str, typer.Option(metavar="A,B", help="Test that these terms are zero.")] = "",
    contrast: Annotated[
        list[str] | None, typer.Option(metavar="SUM", help='As in "stageIII - stageII = 0". May be repeated.')
    ] = None,
    csv: Csv = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Test a fit's terms, or two nested fits. One fit gets Wald tests, and two the likelihood-ratio test."""
    check_outputs(csv)
    fits = stored_fits([study, *filter(None, [other])], home)
    deliver(run_tests(fits, terms, contrast or ()), as_json, csv)


@app.command()
@with_flags(FOLLOWING_UP, meanings=IN_PLACE_OF_THE_FITS)
def heterogeneity(study: StudyName, options: Options, delivery: Delivery) -> None:
    """Measure how far the sites disagree. Each fits the model alone, and shows its own estimates."""
    _check_has_sites(delivery)
    delivery.run(lambda sites: heterogeneity_of(sites.stored(study), **options))


@app.command()
@with_flags(FOLLOWING_UP, meanings=IN_PLACE_OF_THE_FITS)
def validate(
    study: StudyName,
    options: Options,
    delivery: Delivery,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Fit again without each site in turn, and validate at that site.")
    ] = False,
) -> None:
    """Measure how well a fit predicts at the sites. Gives its discrimination and calibration."""
    _check_has_sites(delivery)
    delivery.run(lambda sites: validation_of(sites.stored(study), leave_one_out, **options))


@app.command()
def predict(
    study: StudyName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Your own table, with the model's predictors.")],
    site: Annotated[str | None, typer.Option(metavar="NAME", help="For a `site` term: every row's site.")] = None,
    csv: Csv = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Apply a fit to your own table. Nothing is sent. Table settings for new.csv go in new.toml, beside it."""
    check_outputs(csv)
    if csv and csv.exists() and file.exists() and csv.samefile(file):
        raise BadInput(f"--csv would overwrite {file}, the table to predict for. Name another file.")
    predictions = stored_fits([study], home)[0].predict(file, site)
    deliver(predictions, as_json, csv)
    if predictions.warning and (as_json or not sys.stdout.isatty()):  # or nobody would see it
        print(f"Warning: {predictions.warning}", file=sys.stderr)


@app.command()
def report(
    studies: Annotated[
        list[str], typer.Argument(metavar="STUDY...", help="Fits, descriptions and the rest, in order.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the first STUDY, with .html.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each study's table here.")] = None,
    home: Home = None,
) -> None:
    """Write one self-contained HTML page. It has tables, plots, methods, what left each site, and the audit hash."""
    with archive_at(home) as archive, progress_line() as progress:
        sections = [recall(archive, study, progress) for study in studies]
    files = {out or Path(f"{Path(studies[0]).name}.html"): page(sections, home or default_home())}
    if csv:
        csv.mkdir(parents=True, exist_ok=True)
        for study, (shown, _) in zip(studies, sections, strict=True):
            files[csv / f"{shown.section}-{Path(study).name}.csv"] = shown.to_csv()
    for path, text in files.items():
        path.write_text(text, "utf-8", newline="")
        say(f"Wrote {path}")


def _check_has_sites(delivery: Delivery) -> None:
    if not delivery.data and at_rest(delivery.home):
        raise BadInput(
            f"This needs the sites, and no coordinator runs in {delivery.home or default_home()}. "
            "After a rehearsal, add its --data again. Otherwise start `fedfit serve`."
        )
