"""Data frames, copied into Arrow without importing the library that made them."""

from typing import Any

import pyarrow as pa

from fedfit_common.errors import BadInput

from .arrays import as_written
from .stores import MemoryStore


def copy_frame(frame: Any) -> MemoryStore:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        headers, rows = [str(name) for name in frame.columns], len(frame)
        columns = [_from_pandas(frame.iloc[:, place]) for place in range(len(headers))]
    else:
        if not hasattr(frame, "__arrow_c_stream__"):
            raise BadInput(f"A table must be a pandas, Polars or Arrow frame, not {type(frame).__name__}.")
        try:
            table = pa.RecordBatchReader.from_stream(frame).read_all()
        except pa.ArrowException as error:
            raise BadInput("The frame could not be read as a table of columns.", str(error)) from None
        headers, rows, columns = table.column_names, table.num_rows, table.columns
    return MemoryStore(
        headers=tuple(headers),
        segments=(rows,),
        categorical=frozenset(place for place, column in enumerate(columns) if pa.types.is_dictionary(column.type)),
        columns=tuple(_copy(column) for column in columns),
    )


def _from_pandas(series: Any) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # objects of mixed types
        written = as_written(None if absent else value for value, absent in zip(series, series.isna(), strict=True))
        return written.dictionary_encode() if series.dtype.name == "category" else written


def _copy(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Arrow may share memory with a NumPy array that its owner goes on to change."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.large_string() if pa.types.is_string_view(values) else values
        chunks = [
            pa.DictionaryArray.from_arrays(chunk.indices.cast(pa.int32()), chunk.dictionary.cast(values))
            for chunk in chunks
        ]
    elif pa.types.is_string(column.type):
        chunks = [chunk.cast(pa.large_string()) for chunk in chunks]
    return pa.concat_arrays(chunks) if chunks else pa.nulls(0)
