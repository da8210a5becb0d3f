"""One part of one column, cleaned, before the kind of the whole column is known."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .arrays import among, as_written, floats, select, strings, to_flags, to_numpy
from .notation import Notation

_PADDING = "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Cells:
    """Floats with NaN for missing; or, with `levels` (distinct and all in use), codes with -1 for missing."""

    values: NDArray[Any]
    levels: pa.Array | None = None
    flaw: str | None = None


def clean(array: pa.Array, notation: Notation, as_text: bool) -> Cells:
    if isinstance(array, pa.ExtensionArray) and array.type.extension_name.startswith("arrow."):
        array = array.storage
    if array.null_count == len(array):
        return Cells(np.full(len(array), -1, np.int8), strings([]))
    if pa.types.is_duration(array.type) or pa.types.is_time(array.type):
        array = _seconds(array)
    if _is_number(array.type) and not as_text:
        # Through text, a decimal rounds to the nearest float, as it would from a CSV file.
        exact = array.cast(pa.string()) if pa.types.is_decimal(array.type) else array
        return Cells(notation.without_markers(to_numpy(exact.cast(pa.float64(), safe=False), np.float64, np.nan)))
    if pa.types.is_dictionary(array.type):
        return _labelled(array, *written(array.dictionary), notation)
    texts, flaw = written(array)
    if not as_text and not flaw and (numbers := notation.plain_numbers(texts)) is not None:
        return Cells(numbers)
    coded = texts.dictionary_encode()
    return _labelled(coded, coded.dictionary, flaw, notation)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def _seconds(array: pa.Array) -> pa.Array:
    ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return floats(to_numpy(ticks.cast(pa.float64(), safe=False), np.float64, np.nan) / _TICKS[array.type.unit])


def written(array: pa.Array) -> tuple[pa.Array, str | None]:
    """The cells as text, and what makes them unusable, if anything does."""
    kind = array.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind) or isinstance(array, pa.ExtensionArray):
        return _compound(array), "holds lists or other compound values. Store it as numbers or text"
    if pa.types.is_timestamp(kind):
        array = array.cast(pa.timestamp(kind.unit))  # in UTC
    if pa.types.is_boolean(kind):
        return pc.ascii_upper(array.cast(pa.large_string())), None
    try:
        return array.cast(pa.large_string()), None
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        values = array.to_pylist()
        escaped = (value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in values)
        return as_written(escaped), 'is not UTF-8 text. Save it as UTF-8, or for CSV set `encoding`, such as "cp1252"'


def _compound(array: pa.Array) -> pa.Array:
    """It is only ever hashed, so values that Python cannot hold need only be present."""
    try:
        return as_written((array.storage if isinstance(array, pa.ExtensionArray) else array).to_pylist())
    except OverflowError, ValueError, pa.ArrowException:
        return as_written(to_flags(array.is_valid()))


def _labelled(coded: pa.DictionaryArray, texts: pa.Array, flaw: str | None, notation: Notation) -> Cells:
    """All the work on strings is done on the dictionary."""
    codes = to_numpy(coded.indices, np.int32, -1).astype(np.intp)
    used = np.zeros(len(texts) + 1, np.bool_)
    used[codes] = True
    texts = tidied(texts)
    kept = used[:-1] & to_flags(texts.is_valid()) & ~among(texts, notation.missing)
    merged = select(texts, kept).dictionary_encode()
    recode = np.full(len(texts) + 1, -1, np.min_scalar_type(-len(merged.dictionary) - 1))
    recode[:-1][kept] = to_numpy(merged.indices, np.int32, -1)
    return Cells(recode.take(codes), merged.dictionary, flaw)


def tidied(texts: pa.Array) -> pa.Array:
    # After a space, a CSV reader takes quotes for part of the value.
    if to_flags(pc.ends_with(texts, '"')).any() or to_flags(pc.ends_with(texts, " ")).any():
        texts = pc.replace_substring_regex(texts, r'^ +"([^"]*)" *$', r"\1")
    if to_flags(pc.match_substring(texts, "\r")).any():
        texts = pc.replace_substring_regex(texts, "\r\n?", "\n")
    if to_flags(pc.invert(pc.string_is_ascii(texts))).any():
        texts = strings(unicodedata.normalize("NFC", text or "").strip(_PADDING) for text in texts.to_pylist())
    return pc.utf8_trim_whitespace(pc.ascii_rtrim(texts, "\0"))  # fixed-width exports pad with NUL
