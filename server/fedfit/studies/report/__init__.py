"""Studies as one HTML page that needs no other file, and runs no script."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fedfit.results.comparison import Comparison
from fedfit.results.description import Description
from fedfit.results.description_html import description_html
from fedfit.results.fit import Fit
from fedfit.results.heterogeneity import Heterogeneity
from fedfit.results.kinds import Finished
from fedfit.results.methods_text import methods_paragraph
from fedfit.results.tabular import Tabular
from fedfit.results.validation import LeaveOneOut, Validation
from fedfit.studies.hypotheses.wald import wald_tests
from fedfit.studies.report.logged import releases
from fedfit_common.errors import BadInput
from fedfit_common.html import html_lines, html_page, html_table
from fedfit_common.text import size_in_words
from fedfit_common.wire.v1.result_pb2 import Result

KINDS = {
    "describe": "description",
    "description_step": "description",
    "leave_one_out": "validation",
    "compare": "comparison",
}
CAPTIONS = {
    "fit": "The estimates",
    "validation": "Calibration: mean outcomes against mean predictions",
    "heterogeneity": "A forest plot of the sites' own estimates",
}


# What the reader sees, and the studies behind it.
Section = tuple[Finished, list[Result]]


def section_of(shown: Finished) -> Section:
    if isinstance(shown, Fit | Validation | Heterogeneity | Description | LeaveOneOut | Comparison):
        return shown, [shown.result]
    if isinstance(shown, Tabular):
        return shown, []
    raise BadInput("A report takes fits, descriptions, tests, validations and heterogeneity, or studies' names.")


def page(sections: Sequence[Section], home: Path) -> str:
    """`home` is where the coordinator's log may be."""
    names = ", ".join(results[-1].study for _, results in sections if results)
    body = (line for each in sections for line in _section(*each, home))
    return html_page(f"fedfit report: {names}", ["<h1>Study report</h1>", *body])


def kind_of(result: Result) -> str:
    task = result.analysis.WhichOneof("task") or "fit"
    return KINDS.get(task, task)


def _section(shown: Finished, results: list[Result], home: Path) -> Iterator[str]:
    kind = kind_of(results[-1]) if results else type(shown).__name__
    yield f"<section><h2>{kind.capitalize()}</h2>"
    if isinstance(shown, Description):
        yield description_html(shown)
    elif isinstance(shown, Tabular):
        yield shown._repr_html_()
    else:
        yield f"<pre>{escape(shown.summary())}</pre>"
    if kind in CAPTIONS and not results[-1].analysis.dry_run:
        yield _figure(shown, CAPTIONS[kind])
    if isinstance(shown, Fit) and shown.coefficients:
        # A term with one coefficient has its test in the table above.
        if shown.covariance is not None and len({each.term for each in shown.columns}) < len(shown.columns):
            yield f"<h3>Wald tests of terms</h3>{html_table(wald_tests(shown).tables()[0])}"
        yield f"<h3>Methods</h3>{html_lines([methods_paragraph(shown)])}"
    if results:
        last = results[-1]
        which = "The study" if len(results) == 1 else f"The last of these {len(results)} studies"
        yield "<h3>What left each site</h3>"
        yield from _left(results, home)
        yield (
            f"<h3>Audit</h3><p>{which} ends at this hash in the coordinator's log:<br>"
            f"<code>{escape(last.audit_hash)}</code><br>"
            f"<code>fedfit audit replay {escape(last.study)}</code> recomputes it from that log.</p>"
        )
    yield "</section>"


def _figure(shown: Any, caption: str) -> str:
    if not find_spec("matplotlib"):
        return "<p>There is no plot, since fedfit's <code>plot</code> extra is not installed.</p>"
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks is still in the table
        shown.plot().savefig(drawing, format="svg", metadata={"Date": None})
    return (
        f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}">'
    )


def _left(results: list[Result], home: Path) -> Iterator[str]:
    yield html_lines(
        [
            "No row was sent. At set-up each site sent the types of the columns read, the names of the levels that "
            f"fill a cell, and its keys. All messages came to {size_in_words(sum(each.bytes for each in results))}."
        ]
    )
    alike, result = defaultdict(list), results[-1]
    for site, asked in releases(home, {each.study for each in results}).items():
        if asked:
            alike[tuple(asked.items())].append(site)
    for quantities, sites in alike.items():
        grouped = defaultdict(list)
        for (name, shape, how), rounds in quantities:
            if shape != "0":
                size, times = f" [{shape}]" * (shape not in ("", "1")), f" in {rounds} rounds" * (rounds > 1)
                grouped[how].append(name.replace("_", " ") + size + times)
        lines = (f"{how.capitalize()}: {', '.join(names)}." for how, names in grouped.items())
        yield html_lines([f"Asked of {', '.join(sites)}, with arrays' sizes in brackets:", *lines])
    if not alike and not result.analysis.dry_run:
        how = "masked sums" if all(each.masked for each in results) else "sums, not all of them masked"
        lead = f" As the lead, {result.lead} also sent its own fit." * bool(result.lead)
        yield html_lines([f"Then the sites sent {how}.{lead} A report made at the coordinator lists each quantity."])
