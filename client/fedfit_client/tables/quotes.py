"""Stray quotes in a CSV file, which make one cell of all the rows between them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from fedfit_common.errors import BadInput

from .arrays import matches


def without_stray_quotes(batches: Iterable[pa.RecordBatch], delimiter: str) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        cells = pa.concat_arrays(batch.columns)
        for at in _with_line_breaks(cells):
            cell = cells[at].as_py().decode(errors="replace")
            if _spans_rows(cell, delimiter, at // len(batch), batch.num_columns):
                raise BadInput(
                    "The table has a stray quote, or one that is never closed, which makes one cell of several rows. "
                    "Remove it, or set `quotes = false` if no cell is quoted. If that cell is right, set it to true.",
                    f"the cell that starts {cell[:200]!r}",
                )
        yield batch


def _with_line_breaks(cells: pa.Array) -> list[int]:
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    if data.min(initial=255) > ord("\r"):  # far quicker than a search of each cell
        return []
    return [int(at) for at in np.flatnonzero(matches(cells, r"(?s).*[\r\n].*"))]


def _spans_rows(cell: str, delimiter: str, column: int, width: int) -> bool:
    """Its first line is the end of a row, and its last line the start of one."""
    first, *rest = (line.count(delimiter) for line in cell.rstrip("\r\n").splitlines() or [""])
    return bool(rest) and first == width - 1 - column and rest[-1] == column
