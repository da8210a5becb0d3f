"""Arrow to NumPy and back through buffers, because pyarrow's own conversions and scalars import pandas."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedfit_common.columns import Flags, Floats


def to_numpy(array: pa.Array, dtype: type[np.generic], null: float) -> NDArray[Any]:
    """A read-only view, unless there are nulls to fill in."""
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    values.flags.writeable = False
    return np.where(to_flags(array.is_valid()), values, null) if array.null_count else values


def to_flags(array: pa.Array) -> Flags:
    """Null is false."""
    if not len(array):
        return np.empty(0, np.bool_)
    packed = np.frombuffer(array.buffers()[1], np.uint8)
    flags = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :].view(np.bool_)
    return flags & to_flags(array.is_valid()) if array.null_count else flags


def select(array: pa.Array | pa.RecordBatch, keep: Flags) -> Any:
    if keep.all():
        return array
    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
    return array.filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits]))


def matches(texts: pa.Array, pattern: str) -> Flags:
    return to_flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def among(texts: pa.Array, choices: Iterable[str]) -> Flags:
    return to_flags(pc.is_in(texts, value_set=strings(choices)))


def floats(values: Floats) -> pa.Array:
    """NaN is null."""
    valid = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little"))
    return pa.Array.from_buffers(pa.float64(), len(values), [valid, pa.py_buffer(values)])


def strings(texts: Iterable[str]) -> pa.Array:
    return _joined([text.encode(errors="replace") for text in texts])


def as_written(values: Iterable[object]) -> pa.Array:
    """Python values as a CSV file would hold them. Floats keep every digit."""
    return strings("" if value is None else str(value) for value in values)


def as_bytes(values: Iterable[object]) -> pa.Array:
    """The same, but bytes that could not be decoded are kept, so that they are found when the column is read."""
    encoded = [b"" if value is None else str(value).encode(errors="surrogateescape") for value in values]
    return _joined(encoded).view(pa.large_binary())


def _joined(encoded: list[bytes]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return join_strings(offsets, np.frombuffer(b"".join(encoded), np.uint8))


def join_strings(offsets: NDArray[np.int64], data: NDArray[np.uint8]) -> pa.Array:
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def split_strings(texts: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    if not len(texts):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, texts.offset + len(texts) + 1)[texts.offset :]
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
