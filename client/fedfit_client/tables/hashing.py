"""Hashes of cells and rows. A change here gives every table a new version.

A row's hash is mix(sum over columns of mix(cell XOR key)), modulo 2**64. The key is the hash of the column's name;
the cell is a number's bits or a text's hash. This tells rows apart; it is not cryptographic.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedfit_common.columns import Floats

from .arrays import split_strings

Hashes = NDArray[np.uint64]

MISSING = np.uint64(0x7FF8000000000000)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ROWS_IN_CACHE = 2**15
_TEXTS_AT_ONCE = 2**12


def mix(words: Hashes) -> Hashes:
    """The SplitMix64 finaliser, in place."""
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words


def number_words(values: Floats) -> Hashes:
    words = (values + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    words[np.isnan(values)] = MISSING
    return words


def add_numbers(totals: Hashes, values: Floats, key: np.uint64) -> None:
    for start in range(0, len(values), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        words = number_words(values[rows])
        words ^= key
        totals[rows] += mix(words)


def text_words(texts: pa.Array) -> Hashes:
    """For each text, the mixed sum of a hash of each UTF-8 byte with its position."""
    words = np.empty(len(texts), np.uint64)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        offsets, data = split_strings(texts[start : start + _TEXTS_AT_ONCE])
        positions = np.arange(len(data)) - np.repeat(offsets[:-1], np.diff(offsets))
        running = np.zeros(len(data) + 1, np.uint64)
        np.cumsum(mix((positions * 256 + data + 1).astype(np.uint64) * _ODD), out=running[1:])
        words[start : start + _TEXTS_AT_ONCE] = mix(np.diff(running[offsets]) + _ODD)
    return words
