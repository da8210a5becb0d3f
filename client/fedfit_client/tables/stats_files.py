"""Stata, SAS and SPSS files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyreadstat

from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.spelling import name_key

from .arrays import as_written
from .notation import Notation
from .source import Source
from .stores import ArrowStore, batch_of, write_batches

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_stats_file(source: Source, path: Path, folder: Path) -> ArrowStore:
    """A column whose every value has a label is text, unless `types` asks for its codes."""
    read = getattr(pyreadstat, _READERS[path.suffix.lower()])
    try:
        data, metadata = read(str(path), encoding=source.encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        message = "The table could not be read as a Stata, SAS or SPSS file. Check its suffix and `encoding`."
        raise BadInput(message, f"{path}: {error}") from None
    as_codes = {name_key(name) for name, kind in source.types if kind is not Kind.TEXT}
    markers = Notation.of(source).missing_numbers
    columns, categorical = [], set()
    for place, (name, cells) in enumerate(data.items()):
        values = [None if cell != cell or cell == "" or cell in markers else cell for cell in cells]
        labels: Mapping[Any, str] = metadata.variable_value_labels.get(name, {})
        if labels and name_key(name) not in as_codes and all(value is None or value in labels for value in values):
            values = [labels.get(value) for value in values]
            categorical.add(place)
        columns.append(as_written(int(v) if isinstance(v, float) and v.is_integer() else v for v in values))
    snapshot = folder / "rows.arrow"
    rows = write_batches([batch_of(columns)], snapshot, [*map(source.keeps, data)])
    return ArrowStore(headers=tuple(data), segments=(rows,), categorical=frozenset(categorical), path=snapshot)
