"""Parquet files and folders. Where every column is kept, the snapshot is a copy of their bytes."""

import re
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fedfit_common.errors import BadInput
from fedfit_common.ordering import Places, merged_order

from .arrays import strings
from .categories import has_order, is_string, places_of
from .folders import parquet_parts
from .source import Source
from .stores import PART_ROWS, WIDE, Store

_BUFFER_BYTES = 2**20
_SMALL_CHUNK_BYTES = 2**22
_CODE_BYTES = 3
_MOST_OPEN = 64
# In nanoseconds, a date such as 9999-12-31 from Spark or Hive would wrap round.
_OLD_TIMESTAMPS = "us"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True, kw_only=True)
class ParquetStore(Store):
    """`keys` holds, for each file, the columns that its folders give, as in `year=2024/part-0.parquet`."""

    folder: Path
    keys: tuple[dict[str, str], ...]

    def chunks(self, column: int, segment: int) -> Iterator[pa.Array]:
        name = self.headers[column]
        if name in self.keys[segment]:
            codes = pa.Array.from_buffers(pa.int32(), PART_ROWS, [None, pa.py_buffer(np.zeros(PART_ROWS, np.int32))])
            while True:
                yield pa.DictionaryArray.from_arrays(codes, strings([self.keys[segment][name]]))
        wide = len(self.headers) >= WIDE and segment < _MOST_OPEN
        reader = self._readers.get(segment) or _Reader(self.folder / f"{segment}.parquet")
        if wide:
            self._readers[segment] = reader
        # The name `a` also selects a struct's field `a.b`, and every column that shares the name.
        occurrence = self.headers[:column].count(name)
        for batch in reader.batches(name):
            yield batch.column(batch.schema.get_all_field_indices(name)[occurrence])

    def places(self, column: int) -> Places | None:
        name, segments = self.headers[column], [at for at, rows in enumerate(self.segments) if rows]
        found = [self._categories(column, at) for at in segments if name not in self.keys[at]]
        if all(each == found[0] for each in found):
            return found[0] if found else {}
        order = merged_order(found)
        return None if order is None else {level: place for place, level in enumerate(order)}

    def _categories(self, column: int, segment: int) -> Places:
        """Each chunk holds all the categories, unless they are numbers: those are stored plain, and so in no order."""
        first = next(chunks := self.chunks(column, segment))
        if not pa.types.is_dictionary(first.type):
            distinct = pa.chunked_array([each.unique() for each in (first, *chunks)]).unique().drop_null()
            return places_of(distinct.sort())
        schema = _footer(self.folder / f"{segment}.parquet")[0].schema.to_arrow_schema()
        return places_of(first.dictionary) if has_order(schema.field(self.headers[column])) else {}

    def files(self) -> list[Path]:
        return [self.folder / f"{segment}.parquet" for segment in range(len(self.segments))]

    @cached_property
    def _readers(self) -> dict[int, _Reader]:
        return {}


class _Reader:
    """An open file, which threads may share. It closes when nothing refers to it."""

    def __init__(self, path: Path) -> None:
        metadata, coded = _footer(path)
        self._lock = threading.Lock()
        self._file = pq.ParquetFile(
            pa.OSFile(str(path)),
            metadata=metadata,
            read_dictionary=coded,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=_OLD_TIMESTAMPS,
        )

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        with self._lock:
            batches = self._file.iter_batches(PART_ROWS, columns=[name], use_threads=False)
        while True:
            with self._lock:
                batch = next(batches, None)
            if batch is None:
                return
            yield batch


def copy_parquet(source: Source, path: Path, folder: Path) -> ParquetStore:
    files = _parts(path) if path.is_dir() else [path]
    headers: list[str] = []
    rows, keys, categorical, texts = [], [], set(), set()
    for segment, file in enumerate(files):
        try:
            with file.open("rb") as opened:
                metadata, schema = _copy_kept(source, file, opened, folder / f"{segment}.parquet")
        except pa.ArrowException as error:
            message = "The table is not a whole Parquet file. Check `path`, or write it again."
            raise BadInput(message, f"{file}: {error}") from None
        names = [name for name in schema.names if not _PANDAS_INDEX.fullmatch(name)]
        keys.append({key: value for key, value in _keys(file.relative_to(path)) if key not in names})
        names += keys[-1]
        headers = headers or names
        if sorted(names) != sorted(headers):
            message = "The Parquet files in the table's folder have different columns. Keep one table in a folder."
            raise BadInput(message, f"{files[0]} has {headers}, but {file} has {names}")
        rows.append(metadata.num_rows)
        categorical |= _categorical(schema)
        texts |= {field.name for field in schema if is_string(field.type)}
    return ParquetStore(
        headers=tuple(headers),
        segments=tuple(rows),
        categorical=frozenset(place for place, name in enumerate(headers) if name in categorical),
        strings=frozenset(place for place, name in enumerate(headers) if name in texts),
        folder=folder,
        keys=tuple({key: value for key, value in each.items() if source.keeps(key)} for each in keys),
    )


def _copy_kept(source: Source, file: Path, opened: IO[bytes], copy: Path) -> tuple[pq.FileMetaData, pa.Schema]:
    try:
        reader = pq.ParquetFile(opened, coerce_int96_timestamp_unit=_OLD_TIMESTAMPS)
    except OSError as error:  # Arrow's word for a damaged footer
        raise pa.ArrowInvalid(str(error)) from None
    schema = reader.schema_arrow
    if all(map(source.keeps, schema.names)):
        shutil.copyfile(file, copy)
        return reader.metadata, schema
    kept = pa.schema([each for each in schema if source.keeps(each.name)])
    with pq.ParquetWriter(copy, kept, compression="none") as writer:
        for batch in reader.iter_batches(PART_ROWS, columns=list(dict.fromkeys(kept.names))):
            writer.write_batch(batch.select([at for at, name in enumerate(batch.schema.names) if source.keeps(name)]))
    return reader.metadata, schema


def _parts(path: Path) -> list[Path]:
    if (path / "_delta_log").exists() or (path / ".hoodie").exists() or any(path.glob("metadata/*.metadata.json")):
        message = "The folder is a Delta, Hudi or Iceberg table, whose files include deleted rows. Export it first."
        raise BadInput(message, str(path))
    if not (files := parquet_parts(path)):
        raise BadInput("The table's folder has no Parquet files. Check `path`.", str(path))
    return files


def _categorical(schema: pa.Schema) -> set[str]:
    """Parquet restores only dictionaries of strings; pandas notes its other categoricals beside the schema."""
    noted = (schema.pandas_metadata or {}).get("columns", [])
    return {field.name for field in schema if pa.types.is_dictionary(field.type)} | {
        column.get("field_name") for column in noted if column.get("pandas_type") == "categorical"
    }


def _keys(relative: Path) -> Iterator[tuple[str, str]]:
    for step in relative.parent.parts:
        key, equals, value = step.partition("=")
        if equals:
            yield unquote(key), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


@lru_cache(maxsize=32)
def _footer(path: Path) -> tuple[pq.FileMetaData, list[str]]:
    """The metadata, and the text columns to read as codes. Safe to cache, because a snapshot's files never change."""
    with pa.OSFile(str(path)) as file:
        metadata = pq.read_metadata(file)
    leaves = (metadata.schema.column(place) for place in range(metadata.num_columns))
    return metadata, [
        leaf.path
        for place, leaf in enumerate(leaves)
        if leaf.physical_type == "BYTE_ARRAY"
        and leaf.logical_type.type != "DECIMAL"
        and leaf.max_definition_level <= 1
        and _has_small_dictionaries(metadata, place)
    ]


def _has_small_dictionaries(metadata: pq.FileMetaData, leaf: int) -> bool:
    """Read as codes, a column of distinct strings would build a dictionary as large as its row group."""
    chunks = [metadata.row_group(group).column(leaf) for group in range(metadata.num_row_groups)]
    return all(
        chunk.has_dictionary_page
        and chunk.total_uncompressed_size < max(_SMALL_CHUNK_BYTES, _CODE_BYTES * chunk.num_values)
        for chunk in chunks
    )
