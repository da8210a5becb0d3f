"""What all results share: one main table, as text, HTML, CSV or a data frame."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fedfit_common.errors import BadInput
from fedfit_common.files import printable
from fedfit_common.html import render
from fedfit_common.text import aligned, csv_text

JSON_FORMAT = 1
Record = dict[str, Any]
Cells = list[list[str]]


class Table(NamedTuple):
    """Rounded for reading, with its header first."""

    cells: Cells
    # How many columns are flush left.
    left: int = 1


class Tabular(ABC):
    # For a report: its section's name, and what its plot shows if it has one there.
    section, caption = "study", ""

    @abstractmethod
    def records(self) -> list[Record]:
        """The main table's rows, at full precision."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def heading(self) -> list[str]: ...

    def tables(self) -> list[Cells]:
        return []

    @abstractmethod
    def remarks(self) -> list[str]: ...

    def blocks(self) -> list[list[str] | Table]:
        """Paragraphs and tables, for text and HTML alike."""
        return [self.heading(), *map(Table, self.tables()), self.remarks()]

    def summary(self) -> str:
        blocks = [aligned(*each) if isinstance(each, Table) else each for each in self.blocks()]
        return printable("\n\n".join("\n".join(lines) for lines in blocks if lines))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return render("fedfit", "result.html", shown=self)

    def to_frame(self) -> Any:
        """The main table as a pandas frame, indexed by its first column."""
        frame = pandas().DataFrame(self.records())
        return frame.set_index(frame.columns[0]) if len(frame.columns) else frame

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The main table, which is also written to `path` if one is given."""
        records = self.records()
        text = csv_text([list(records[0]), *([*json_record(each).values()] for each in records)] if records else [])
        if path is not None:
            try:
                Path(path).write_text(text, "utf-8", newline="")
            except OSError as error:
                raise BadInput(f"{os.fspath(path)} cannot be written: {error.strerror}. Choose another path.") from None
        return text


def pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise BadInput("Series and frames need pandas: pip install pandas. `to_dict()` needs nothing.") from None
    return pandas


def json_value(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_record(record: Record) -> Record:
    return {name: json_value(value) for name, value in record.items()}


def number(value: float) -> str:
    if math.isnan(value):
        return "NA"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:#.4g}" if value else "0"


def p_value(p: float) -> str:
    return "NA" if math.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:.4f}"


def interval(*ends: float, ratio: bool = False) -> str:
    """One number or two, as ratios if asked."""
    shown = (end if not ratio else math.inf if end > 709 else math.exp(end) for end in ends)
    return "NA" if math.isnan(ends[0]) else " to ".join(map(number, shown))


def listing(items: Sequence[object], most: int) -> str:
    return ", ".join(map(str, items if len(items) <= most else [*items[:most], "..."]))
