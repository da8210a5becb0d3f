"""Text for terminals and spreadsheets."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

from fedfit_common.files import printable


def aligned(rows: Sequence[Sequence[str]], left: int = 99) -> list[str]:
    """A table whose first `left` columns are flush left. A cell never spans lines or moves the cursor."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in cells
    ]


def size_in_words(count: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Numbers keep full precision, and None and NaN are empty. An apostrophe keeps text from being run as a formula."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return (
                "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value
            )
        return "" if isinstance(value, float) and math.isnan(value) else value

    text = io.StringIO()
    csv.writer(text).writerows([cell(value) for value in row] for row in rows)
    return text.getvalue()
