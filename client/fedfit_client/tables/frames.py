"""Data frames, copied into Arrow without importing the library that made them."""

from typing import Any

import pyarrow as pa

from fedfit_common.errors import BadInput

from .arrays import as_written
from .categories import has_order, is_string, places_of
from .stores import MemoryStore


def copy_frame(frame: Any) -> MemoryStore:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        headers, rows = [str(name) for name in frame.columns], len(frame)
        converted = [_from_pandas(frame.iloc[:, place]) for place in range(len(headers))]
        columns = [column for column, _ in converted]
        fields = [pa.field(name, kind) for name, (_, kind) in zip(headers, converted, strict=True)]
    else:
        if not hasattr(frame, "__arrow_c_stream__"):
            raise BadInput(f"A table must be a pandas, Polars or Arrow frame, not {type(frame).__name__}.")
        try:
            table = pa.RecordBatchReader.from_stream(frame).read_all()
        except pa.ArrowException as error:
            raise BadInput("The frame could not be read as a table of columns.", str(error)) from None
        headers, rows, columns, fields = table.column_names, table.num_rows, table.columns, list(table.schema)
    copies = tuple(map(_copy, columns))
    return MemoryStore(
        headers=tuple(headers),
        segments=(rows,),
        categorical=frozenset(place for place, each in enumerate(fields) if pa.types.is_dictionary(each.type)),
        strings=frozenset(place for place, each in enumerate(fields) if is_string(each.type)),
        orders={
            each.name: places_of(copy.dictionary)
            for each, copy in zip(fields, copies, strict=True)
            if has_order(each) and len(copy)
        },
        columns=copies,
    )


def _from_pandas(series: Any) -> tuple[pa.Array | pa.ChunkedArray, pa.DataType]:
    """And its type. Objects of mixed types have none, so they are read as a CSV file's cells are."""
    if series.dtype.name == "category" and series.cat.categories.dtype.kind == "O":  # such as pd.cut's intervals
        codes = pa.array(series.cat.codes.to_numpy(), mask=series.isna().to_numpy())
        column = pa.DictionaryArray.from_arrays(codes, as_written(series.cat.categories))
        return column, column.type
    try:
        column = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError, ValueError:
        values = (None if absent else value for value, absent in zip(series, series.isna(), strict=True))
        return as_written(values), pa.null()
    return column, column.type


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
