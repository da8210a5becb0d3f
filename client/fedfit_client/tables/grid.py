"""Finding the table in the rows of a CSV file or a sheet: its header, and what is not data."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedfit_common.columns import Flags
from fedfit_common.errors import BadInput

from .arrays import matches, select
from .source import Source
from .stores import ArrowStore, write_batches

ENCODING_ADVICE = 'Set `encoding`, such as "cp1252" or "utf-16".'
_TOP_ROWS, _ROWS_BELOW = 30, 4
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average|mean", re.IGNORECASE)
_PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


def store_grid(batches: Iterable[pa.RecordBatch], source: Source, folder: Path, first_line: int) -> ArrowStore:
    """`batches` hold every cell as text or bytes, and start on line `first_line`."""
    batches = iter(batches)
    if (first := next(filter(len, map(_from_first_filled_row, batches)), None)) is None:
        raise BadInput("The table is empty: it has no header. Check `path` and `skip_rows`.")
    if source.names:
        headers = list(source.names)
        if len(headers) != first.num_columns:
            raise BadInput(f"`names` has {len(headers)} names, but the table has {first.num_columns} columns.")
    else:
        above = _title_rows(first) if source.skip_rows is None else 0
        headers = _header(first[above:], source, first_line + above)
        first, first_line = first[above + 1 :], first_line + above + 1
    rest: Iterable[pa.RecordBatch] = chain([first], batches)
    if not source.keeps_blank_rows:
        rest = (select(batch, ~_blank_rows(batch)) for batch in rest)
    path = folder / "rows.arrow"
    rows = write_batches(_checked(rest, headers, source), path, [*map(source.keeps, headers)])
    rows = max(0, rows - (source.skip_footer or 0))
    return ArrowStore(headers=tuple(headers), segments=(rows,), path=path, first_line=first_line)


def row_texts(batch: pa.RecordBatch, row: int, errors: str = "replace") -> list[str]:
    cells = (column[row].as_py() or "" for column in batch.columns)
    return [cell.decode(errors=errors) if isinstance(cell, bytes) else cell for cell in cells]


def _tidy(cell: str) -> str:
    return re.sub(r'^"([^"]*)"$', r"\1", cell.strip(_PADDING)).strip()


def _title_rows(batch: pa.RecordBatch) -> int:
    """The rows above the header: a title or an export's details, each of which fills at most half the table's width."""
    if 2 * len(_filled(batch, 0)) > batch.num_columns:
        return 0
    rows = [_filled(batch, row) for row in range(min(len(batch), _TOP_ROWS))]
    width = max(map(len, rows))
    if len(rows[0]) == width - 1 and not _tidy(row_texts(batch, 0)[0]):  # a header beside row names
        return 0
    above = next((row for row, cells in enumerate(rows) if 2 * len(cells) > width), 0)
    return 0 if any(map(_NUMBER.fullmatch, rows[above])) else above


def _filled(batch: pa.RecordBatch, row: int) -> list[str]:
    return [*filter(None, map(_tidy, row_texts(batch, row)))]


def _header(batch: pa.RecordBatch, source: Source, line: int) -> list[str]:
    try:
        headers = [_tidy(cell) for cell in row_texts(batch, 0, errors="strict")]
    except UnicodeDecodeError:
        message = f"The table's header is not UTF-8 text. {ENCODING_ADVICE}"
        raise BadInput(message, f"line {line}: {row_texts(batch, 0)}") from None
    if source.skip_rows is not None:
        return headers
    found = f"line {line}: {headers}"
    next_rows = range(1, min(len(batch), _ROWS_BELOW + 1))
    below = max((row_texts(batch, row) for row in next_rows), key=lambda cells: -cells.count(""), default=headers)
    # R and pandas leave the first column, of row names, without a header.
    unnamed = sum(not header and bool(_tidy(cell)) for header, cell in zip(headers[1:], below[1:], strict=True))
    named = [header for header in headers if header]
    if unnamed >= len(named):
        message = "The table seems to have a title above its header. Set `skip_rows` to the lines above the header."
        raise BadInput(message, found)
    if 2 * sum(bool(_NUMBER.fullmatch(header)) for header in named) >= len(named):
        advice = "Give the header in `names`, or set `skip_rows = 0` if that row is the header."
        raise BadInput(f"The table's first row looks like data. {advice}", found)
    return headers


def _checked(batches: Iterable[pa.RecordBatch], headers: list[str], source: Source) -> Iterator[pa.RecordBatch]:
    rows, last = 0, None
    for batch in batches:
        repeats = _rows_where(batch, [rf'\s*(?:\xef\xbb\xbf)?"?{_literal(batch, header)}"?\s*' for header in headers])
        if len(headers) > 1 and repeats.any():
            message = "The table repeats its header among its rows. Remove the repeat, or skip it with `skip_rows`."
            raise BadInput(message, f"data row {rows + int(repeats.argmax()) + 1}")
        rows += len(batch)
        last = batch if len(batch) else last
        yield batch
    if last is not None and source.skip_footer is None:
        label = next(iter(_filled(last, len(last) - 1)), "")
        if _TOTAL.fullmatch(label) and not any(label in row_texts(last, row) for row in range(len(last) - 1)[-20:]):
            message = "The table's last row looks like a summary. Set `skip_footer = 1`, or 0 if that row is data."
            raise BadInput(message, f"data row {rows}: {label!r}")


def _literal(batch: pa.RecordBatch, text: str) -> str:
    units = text.encode() if pa.types.is_binary(batch.column(0).type) else map(ord, text)
    return "".join(f"\\x{{{unit:x}}}" for unit in units)


def _from_first_filled_row(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch[int(np.append(_blank_rows(batch), False).argmin()) :]


def _blank_rows(batch: pa.RecordBatch) -> Flags:
    return _rows_where(batch, [r"\s*"] * batch.num_columns)


def _rows_where(batch: pa.RecordBatch, patterns: list[str]) -> Flags:
    """The rows in which every cell fits its column's pattern. Usually the first column rules them all out."""
    rows = np.ones(len(batch), np.bool_)
    for column, pattern in zip(batch.columns, patterns, strict=True):
        if not rows.any():
            break
        rows[rows] = matches(select(column, rows), pattern)
    return rows
