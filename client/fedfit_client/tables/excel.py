"""One sheet of a workbook."""

from pathlib import Path

import fastexcel
import pyarrow as pa

from fedfit_common.errors import BadInput

from .arrays import matches, strings
from .grid import store_grid
from .notation import Notation
from .source import Source
from .stores import ArrowStore, batch_of


def read_excel(source: Source, path: Path, folder: Path) -> ArrowStore:
    try:
        book = fastexcel.read_excel(path)
        sheet = _sheet(book, source.sheet)
        skipped = source.skip_rows or 0
        # fastexcel's strings round numbers, and its floats lose text, so each cell is taken from the right one.
        texts = book.load_sheet(sheet, header_row=None, skip_rows=skipped, dtypes="string").to_arrow()
        floats = book.load_sheet(sheet, header_row=None, skip_rows=skipped, dtypes="float").to_arrow()
    except fastexcel.FastExcelError as error:
        message = "The table could not be read as a workbook. Check `path`, `skip_rows`, and that it has no password."
        raise BadInput(message, f"{path}: {error}") from None
    decimal = Notation.of(source).decimal
    columns = [_cells(text, number, decimal) for text, number in zip(texts.columns, floats.columns, strict=True)]
    return store_grid([batch_of(columns)] if columns else [], source, folder, skipped + 1)


def _sheet(book: fastexcel.ExcelReader, wanted: str | int | None) -> str:
    names = book.sheet_names
    found = f"sheets found: {names}"
    if wanted is None:
        sheets = (book.load_sheet(name, header_row=None, n_rows=1) for name in names) if len(names) > 1 else ()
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
