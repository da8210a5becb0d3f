"""Stata, SAS and SPSS files."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyreadstat

from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.ordering import Places
from fedfit_common.spelling import name_key

from .arrays import as_written
from .notation import Notation
from .source import Source
from .stats_dates import reading_of
from .stores import ArrowStore, batch_of, write_batches

_READERS = {
    ".dta": ("read_dta", "Stata"),
    ".sav": ("read_sav", "SPSS"),
    ".zsav": ("read_sav", "SPSS"),
    ".sas7bdat": ("read_sas7bdat", "SAS"),
    ".xpt": ("read_xport", "SAS"),
}
_FAILURES = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError)


def read_stats_file(source: Source, path: Path, folder: Path) -> ArrowStore:
    """A column whose every value has a label is text. `types` can ask for its codes, or for a date's number."""
    reader, program = _READERS[path.suffix.lower()]
    options = {"encoding": source.encoding, "output_format": "dict", "disable_datetime_conversion": True}
    read = partial(getattr(pyreadstat, reader), str(path), **options)
    try:
        metadata = read(metadataonly=True)[1]
        names = metadata.column_names
        data = _readable_columns(read, names, metadata.readstat_variable_types)
    except _FAILURES as error:
        message = "The table could not be read as a Stata, SAS or SPSS file. Check its suffix and `encoding`."
        raise BadInput(message, f"{path}: {error}") from None
    declared = {name_key(name): kind for name, kind in source.types}
    columns, orders = {}, {}
    for name, cells in data.items():
        labels = {code: label for code, label in metadata.variable_value_labels.get(name, {}).items() if label.strip()}
        values, kind = _present(cells, labels, source), declared.get(name_key(name))
        if labels and kind in (None, Kind.TEXT) and all(value is None or value in labels for value in values):
            orders[name] = _places({code: labels[code] for code in set(values) - {None}})
            values = [labels.get(value) for value in values]
        elif kind is not Kind.NUMBER and (reading := reading_of(program, metadata.original_variable_types[name])):
            values = [reading(value) if isinstance(value, int | float) else value for value in values]
        columns[name] = as_written(int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
    blank = pa.nulls(max(map(len, columns.values()), default=0))
    snapshot, types = folder / "rows.arrow", metadata.readstat_variable_types
    rows = write_batches(
        [batch_of([columns.get(name, blank) for name in names])], snapshot, [*map(source.keeps, names)]
    )
    return ArrowStore(
        headers=tuple(names),
        segments=(rows,),
        categorical=frozenset(place for place, name in enumerate(names) if name in orders),
        strings=frozenset(place for place, name in enumerate(names) if types[name] == "string"),
        unreadable=frozenset(place for place, name in enumerate(names) if name not in data),
        orders={name: places for name, places in orders.items() if source.keeps(name)},
        path=snapshot,
    )


def _readable_columns(read: Callable[..., Any], names: list[str], types: Mapping[str, str]) -> dict[str, list[Any]]:
    """One badly encoded string fails a whole read. The numbers are then read together, and the strings one by one."""
    try:
        return dict(read()[0])
    except _FAILURES:
        numbers = [name for name in names if types[name] != "string"]
        if not numbers:
            raise
    found = dict(read(usecols=numbers)[0])
    for name in (each for each in names if each not in found):
        with suppress(*_FAILURES):
            found |= read(usecols=[name])[0]
    return found


def _present(cells: list[Any], labels: Mapping[Any, str], source: Source) -> list[Any]:
    """None for a missing value. `missing` can list a code or its label."""
    labelled = (code for code, label in labels.items() if label.strip() in source.missing)
    absent = {"", *Notation.of(source).missing_numbers, *labelled}
    return [None if cell != cell or cell in absent else cell for cell in cells]


def _places(labels: Mapping[Any, str]) -> Places:
    """Codes that are words give only an order. Their places are negative, so as not to pass for an event's 0 and 1."""
    try:
        codes = {code: float(code) for code in labels}
    except ValueError:
        codes = {code: float(rank) for rank, code in enumerate(sorted(labels), -len(labels))}
    return {labels[code]: codes[code] for code in sorted(codes, key=codes.__getitem__, reverse=True)}
