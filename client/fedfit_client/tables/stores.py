"""Snapshots of raw columns, which are streamed one column at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from fedfit_common.ordering import Places

PART_ROWS = 2**18
PART_CELLS = 2**24
_BATCH_BYTES = 2**24
# Opening a file takes time in proportion to its columns, so one with this many is opened once for them all.
WIDE = 100


@dataclass(frozen=True, kw_only=True)
class Store:
    """`segments` counts the rows of each run within which a column keeps one Arrow type."""

    headers: tuple[str, ...]
    segments: tuple[int, ...]
    # The columns that the source itself types as text: those with categories or value labels, and plain strings.
    categorical: frozenset[int] = frozenset()
    strings: frozenset[int] = frozenset()
    # The columns that the format's reader failed on.
    unreadable: frozenset[int] = frozenset()
    # By header, where the order of a categorical column is known at once.
    orders: Mapping[str, Places] = field(default_factory=dict)
    first_line: int | None = None

    def chunks(self, column: int, segment: int) -> Iterator[pa.Array]:
        raise NotImplementedError

    def files(self) -> list[Path]:
        raise NotImplementedError

    def places(self, column: int) -> Places | None:
        """The order of a categorical column's levels, as the source spells them. None if its parts disagree."""
        return self.orders.get(self.headers[column], {})

    def __getstate__(self) -> dict[str, Any]:
        """Without any open file."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def part_sizes(self) -> list[int]:
        return [*self._sizes(rows) for rows in self.segments]

    def cut(self, column: int) -> Iterator[pa.Array]:
        """The column as one array for each part."""
        for segment, rows in enumerate(self.segments):
            chunks, rest = self.chunks(column, segment), pa.nulls(0)
            for size in self._sizes(rows):
                taken = []
                while size:
                    if not len(rest):
                        rest = _widened(next(chunks))
                    taken.append(rest[:size])
                    rest = rest[len(taken[-1]) :]
                    size -= len(taken[-1])
                yield taken[0] if len(taken) == 1 else pa.concat_arrays(taken)

    def _sizes(self, rows: int) -> list[int]:
        most = max(1, min(PART_ROWS, PART_CELLS // max(1, len(self.headers))))
        return [min(most, rows - start) for start in range(0, rows, most)]


def _widened(chunk: pa.Array) -> pa.Array:
    """Joined dictionaries can outgrow narrow codes."""
    if pa.types.is_dictionary(chunk.type) and chunk.type.index_type != pa.int32():
        return pa.DictionaryArray.from_arrays(chunk.indices.cast(pa.int32()), chunk.dictionary, safe=False)
    return chunk


@dataclass(frozen=True, kw_only=True)
class MemoryStore(Store):
    columns: tuple[pa.Array, ...]

    def chunks(self, column: int, segment: int) -> Iterator[pa.Array]:
        yield self.columns[column]


@dataclass(frozen=True, kw_only=True)
class ArrowStore(Store):
    path: Path

    def chunks(self, column: int, segment: int) -> Iterator[pa.Array]:
        if len(self.headers) >= WIDE:
            yield from self._mapped.column(column).chunks
            return
        options = pa.ipc.IpcReadOptions(included_fields=[column], use_threads=False)
        with pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            for index in range(reader.num_record_batches):
                yield reader.get_batch(index).column(0)

    def files(self) -> list[Path]:
        return [self.path]

    @cached_property
    def _mapped(self) -> pa.Table:
        with pa.memory_map(str(self.path)) as file:
            return pa.ipc.open_file(file).read_all()


def batch_of(columns: list[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, names=[f"f{index}" for index in range(len(columns))])


def write_batches(batches: Iterable[pa.RecordBatch], path: Path, kept: Sequence[bool]) -> int:
    """Write the file of an ArrowStore, and count its rows. A column that is not kept is written empty."""

    def emptied(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch_of(
            [each if keep else pa.nulls(len(batch)) for each, keep in zip(batch.columns, kept, strict=True)]
        )

    rows, writer = 0, None
    with pa.OSFile(str(path), "wb") as file:
        for batch in _gathered(batches if all(kept) else map(emptied, batches)):
            writer = writer or pa.ipc.new_file(file, batch.schema)
            writer.write_batch(batch)
            rows += len(batch)
        if writer:
            writer.close()
    return rows


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Few large batches make one column of a wide table quick to read."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _BATCH_BYTES:
            yield pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)
