"""Studies as one HTML page."""

import base64
import io
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fedfit.results.fit import Fit
from fedfit.results.methods_text import methods_paragraph
from fedfit.results.tabular import Tabular
from fedfit.studies.hypotheses.wald import wald_tests
from fedfit.studies.report.logged import what_left
from fedfit_common.errors import BadInput
from fedfit_common.html import render
from fedfit_common.wire import Result

# What the reader sees, and the studies behind it.
Section = tuple[Tabular, list[Result]]


def section_of(shown: Tabular) -> Section:
    if not isinstance(shown, Tabular):
        raise BadInput("A report takes fits, descriptions, tests, validations and heterogeneity, or studies' names.")
    return shown, [shown.result] if hasattr(shown, "result") else []


def page(sections: Sequence[Section], home: Path) -> str:
    """`home` is where the coordinator's log may be."""
    title = f"fedfit report: {', '.join(results[-1].study for _, results in sections if results)}"
    return render("fedfit", "report.html", title=title, sections=[_section(*each, home) for each in sections])


def _section(shown: Tabular, results: list[Result], home: Path) -> dict[str, object]:
    section = {"shown": shown, "results": results, "sent": what_left(results, home), "tests": [], "methods": ""}
    section["drawing"] = _drawing(shown) if shown.caption and not results[-1].analysis.dry_run else ""
    if isinstance(shown, Fit) and shown.coefficients:
        section["methods"] = methods_paragraph(shown)
        # A term with one coefficient has its test in the main table.
        if shown.covariance is not None and len({each.term for each in shown.columns}) < len(shown.columns):
            section["tests"] = wald_tests(shown).tables()[0]
    return section


def _drawing(shown: Any) -> str | None:
    if not find_spec("matplotlib"):
        return None
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks is still in the table
        shown.plot().savefig(drawing, format="svg", metadata={"Date": None})
    return base64.b64encode(drawing.getvalue()).decode()
