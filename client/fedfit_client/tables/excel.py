"""One sheet of a workbook."""

import io
import re
import zipfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import fastexcel
import pyarrow as pa

from fedfit_common.errors import BadInput

from .arrays import matches, strings
from .grid import store_grid
from .notation import Notation
from .source import Source
from .stores import ArrowStore, batch_of

_NEWER_ERROR = re.compile(rb"<v>#[A-Z_]+!?</v>")
_DATE_SERIAL = re.compile(r"ExcelDateTime \{ value: ([^,]+)")


def read_excel(source: Source, path: Path, folder: Path) -> tuple[ArrowStore, list[str]]:
    """The snapshot, and the columns that hold codes such as 0117, which only a text cell can."""
    try:
        try:
            columns, unreadable = _columns(fastexcel.read_excel(path), source)
        except fastexcel.CalamineError as error:
            if "Unsupported cell error value" not in str(error):
                raise
            columns, unreadable = _columns(fastexcel.read_excel(_with_plain_errors(path)), source)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        message = "The table could not be read as a workbook. Check `path`, `skip_rows`, and that it has no password."
        raise BadInput(message, f"{path}: {error}") from None
    store = store_grid([batch_of(columns)] if columns else [], source, folder, (source.skip_rows or 0) + 1)
    coded = [name for name, cells in zip(store.headers, columns, strict=True) if name and matches(cells, r"0\d+").any()]
    return replace(store, unreadable=frozenset(unreadable)), coded


def _with_plain_errors(path: Path) -> bytes:
    """The workbook with #N/A for errors such as #SPILL!, at which fastexcel gives up the whole sheet."""
    mended = io.BytesIO()
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(mended, "w") as copy:
        for name in book.namelist():
            copy.writestr(name, _NEWER_ERROR.sub(b"<v>#N/A</v>", book.read(name)))
    return mended.getvalue()


def _columns(book: fastexcel.ExcelReader, source: Source) -> tuple[list[pa.Array], list[int]]:
    """And the places of those that could not be read, which keep only their first cell."""
    load = partial(book.load_sheet, _sheet(book, source.sheet), header_row=None, skip_rows=source.skip_rows or 0)
    # fastexcel's strings round numbers, and its floats lose text, so each cell is taken from the right one.
    floats, texts, unreadable = load(dtypes="float").to_arrow(), _texts(load(dtypes="string")), []
    for place in range(0 if texts else floats.num_columns):
        if not (column := _texts(load(dtypes="string", use_columns=[place]))):
            unreadable.append(place)
            top = _texts(load(dtypes="string", use_columns=[place], n_rows=1)) or [strings([""])]
            column = [pa.concat_arrays([top[0], strings([""] * (len(floats) - 1))])]
        texts += column
    decimal = Notation.of(source).decimal
    return [_cells(text, number, decimal) for text, number in zip(texts, floats.columns, strict=True)], unreadable


def _texts(sheet: fastexcel.ExcelSheet) -> list[pa.Array]:
    """None at all if fastexcel panics, as it does at a date that is absurdly long ago."""
    try:
        batch, errors = sheet.to_arrow_with_errors()
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # it has no importable class
            raise
        return []
    columns = [each.cast(pa.large_string()) for each in batch.columns]
    far_dates: dict[int, dict[int, str]] = defaultdict(dict)
    for each in errors.errors if errors else ():
        if serial := _DATE_SERIAL.search(each.detail):
            row, place = each.offset_position
            far_dates[place][row] = serial[1]
    # A date beyond the calendar would be missing. As a number, it makes its column an error that `missing` can mend.
    for place, serials in far_dates.items():
        columns[place] = strings(serials.get(row, text or "") for row, text in enumerate(columns[place].to_pylist()))
    return columns


def _sheet(book: fastexcel.ExcelReader, wanted: str | int | None) -> str:
    names = book.sheet_names
    found = f"sheets found: {names}"
    if wanted is None:
        sheets = (
            (book.load_sheet(name, header_row=None, n_rows=1, dtypes="string") for name in names)
            if len(names) > 1
            else ()
        )
        filled = [sheet.name for sheet in sheets if sheet.visible == "visible" and sheet.width]
        if len(filled) > 1:
            raise BadInput("The workbook has several sheets. Set `sheet` to the one with the table.", found)
        return (filled or names)[0]
    if isinstance(wanted, int) and wanted <= len(names):
        return names[wanted - 1]
    if wanted not in names:
        raise BadInput("The workbook has no such sheet as `sheet` names.", found)
    return str(wanted)


def _cells(texts: pa.Array, floats: pa.Array, decimal: str) -> pa.Array:
    plain = matches(texts, r"-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?")  # as fastexcel writes a number, unlike "007"
    return strings(
        repr(number).removesuffix(".0").replace(".", decimal) if is_plain and number is not None else text or ""
        for text, number, is_plain in zip(texts.to_pylist(), floats.to_pylist(), plain, strict=True)
    )
