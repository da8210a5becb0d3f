"""CSV files, streamed into a snapshot with every cell as it was written."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from fedfit_common.errors import BadInput

from .grid import ENCODING_ADVICE, store_grid
from .notation import THOUSANDS
from .quotes import without_stray_quotes
from .source import Source
from .stores import ArrowStore

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 2**20
_SAMPLE_ROWS = 200
_BLOCK_BYTES = 2**21
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]')
_SPACED_HEADER = re.compile(r'"[^"]+"(?: "[^"]+")+[\r\n]')  # as R's write.table has it by default
_THOUSANDS = re.compile(THOUSANDS)
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")


def read_delimited(source: Source, path: Path, folder: Path) -> tuple[ArrowStore, str]:
    """The snapshot, and the file's decimal mark."""
    try:
        sample, skipped = _sample(source, path)
        delimiter = source.delimiter
        if hint := _EXCEL_HINT.match(sample):
            delimiter, sample, skipped = delimiter or hint[1], sample[hint.end() :], skipped + 1
        quoted = source.quotes is not False
        delimiter = delimiter or _delimiter(sample, quoted)
        rows = _rows(sample, delimiter, quoted)
        if not rows:
            raise BadInput("The table is empty: it has no header. Check `path` and `skip_rows`.", str(path))
        if not source.names and _has_row_names(sample, rows, delimiter):
            source, rows, skipped = replace(source, names=("", *rows[0])), rows[1:], skipped + 1
        batches = _batches(source, path, delimiter, skipped, len(rows[0]))
        if source.quotes is None:
            batches = without_stray_quotes(batches, delimiter)
        return store_grid(batches, source, folder, skipped + 1), _decimal(source, delimiter, rows)
    except UnicodeError as error:
        raise BadInput(f"The table is not in the encoding given. {ENCODING_ADVICE}", f"{path}: {error}") from None
    except (pa.ArrowException, csv.Error) as error:
        message = "The table could not be read as CSV. Look for a quote that is never closed, and check `delimiter`."
        raise BadInput(message, f"{path}: {error}") from None


def _stream(source: Source, path: Path) -> pa.NativeFile:
    stream = pa.input_stream(str(path), compression="gzip" if path.suffix.lower() == ".gz" else None)
    return pa.transcoding_input_stream(stream, codecs.lookup(source.encoding or "utf-8").name, "utf-8")


def _sample(source: Source, path: Path) -> tuple[str, int]:
    """The start of the file from its header on, and the number of lines before that."""
    with _stream(source, path) as stream:
        start = stream.read(_SAMPLE_BYTES)
    if b"\0" in start[:1024].partition(b"\n")[0]:
        raise BadInput(
            f"The table is not UTF-8 text. {ENCODING_ADVICE} If it is not CSV, correct its suffix.", str(path)
        )
    lines = start.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    skipped = source.skip_rows or 0
    while skipped < len(lines) and not lines[skipped].strip():
        skipped += 1
    return b"".join(lines[skipped:]).decode(errors="replace"), skipped


def _rows(sample: str, delimiter: str, quoted: bool) -> list[list[str]]:
    rows: list[list[str]] = []
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, quotechar='"' if quoted else None)
    try:
        rows.extend(islice(filter(None, reader), _SAMPLE_ROWS))
    except csv.Error:  # a very long cell, which pyarrow can still read
        if not rows:
            raise
    return rows


def _delimiter(sample: str, quoted: bool) -> str:
    """The one that splits the header, or else the one that splits the rows as it does the header."""
    if _SPACED_HEADER.match(sample):
        return " "
    widths = {mark: [len(row) for row in _rows(sample, mark, quoted) if "".join(row).strip()] for mark in _DELIMITERS}
    splitting = [mark for mark in _DELIMITERS if widths[mark] and widths[mark][0] > 1]
    if not splitting:  # one column, or a title, under which the rows will then prove too long
        return max(_DELIMITERS, key=lambda mark: 2 * sum(width > 1 for width in widths[mark]) > len(widths[mark]))
    agreement = {mark: widths[mark].count(widths[mark][0]) / len(widths[mark]) for mark in splitting}
    best = [mark for mark in splitting if agreement[mark] == max(agreement.values())]
    if len(best) > 1:
        raise BadInput("More than one delimiter fits the table. Set `delimiter`.", f"these fit: {best}")
    return best[0]


def _has_row_names(sample: str, rows: list[list[str]], delimiter: str) -> bool:
    """R's write.table starts each row with its name, and gives those no header.

    A delimiter that ends each row makes them one cell longer too, and so does an unquoted decimal comma.
    """
    header, body = rows[0], rows[1:-1] or rows[1:]  # the sample may end within its last row
    if not body or any(len(row) != len(header) + 1 for row in body):
        return False
    is_quoted = sample.splitlines()[1].startswith('"')
    is_unique = len({row[0] for row in body}) == len(body)
    return is_unique and any(row[-1].strip() for row in body) and (is_quoted or delimiter != ",")


def _decimal(source: Source, delimiter: str, rows: list[list[str]]) -> str:
    """The mark that the first rows use where it cannot separate thousands. Semicolons go with commas."""
    if source.decimal:
        return source.decimal
    if source.thousands in (".", ","):
        return "," if source.thousands == "." else "."
    if delimiter == ",":
        return "."
    cells = (cell.strip() for row in rows for cell in row)
    marks = Counter(
        found[1] for cell in cells if (found := _FRACTION.fullmatch(cell)) and not _THOUSANDS.fullmatch(cell)
    )
    if marks[","] == marks["."]:
        return "," if delimiter == ";" else "."
    return "," if marks[","] > marks["."] else "."


def _batches(source: Source, path: Path, delimiter: str, skipped: int, width: int) -> Iterator[pa.RecordBatch]:
    uneven: list[arrow_csv.InvalidRow] = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip(" \t\x1a"):
            return "skip"
        uneven.append(row)
        return "error"

    names = [f"f{place}" for place in range(width)]
    try:
        with _stream(source, path) as stream:
            yield from arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=_BLOCK_BYTES, skip_rows=skipped, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=False if source.quotes is False else '"',
                    newlines_in_values=True,
                    # With one column, an empty line is how a missing value is written.
                    ignore_empty_lines=not (source.keeps_blank_rows and width == 1),
                    invalid_row_handler=skip_if_blank,
                ),
                # As bytes, so that bad text spoils only its own column.
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
            )
    except pa.ArrowInvalid:
        if not uneven:
            raise
        raise _uneven_row(uneven[0]) from None


def _uneven_row(row: arrow_csv.InvalidRow) -> BadInput:
    if row.actual_columns < row.expected_columns:
        message = "The table has a short row, with fewer cells than its header. Complete or remove the row"
    else:
        message = "The table has a row with more cells than its header. Quote cells that hold the delimiter"
    advice = "If a title is above the header, set `skip_rows`."
    if "\n" in row.text.strip():
        advice = "If a stray quote has joined rows, remove it, or set `quotes = false`."
    elif row.actual_columns == row.expected_columns + 1:
        advice += " If rows start with row names, set `skip_rows = 1`, and give all the headers in `names`."
    return BadInput(
        f"{message}, or check `delimiter`. {advice}",
        f"line {row.number} (not counting empty lines or breaks within cells) has {row.actual_columns} cells, "
        f"not {row.expected_columns}: {row.text[:200]!r}",
    )
