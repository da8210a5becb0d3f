"""Typed columns: what a table gives and what an expression evaluates to."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]


class Kind(StrEnum):
    NUMBER = "number"
    LOGICAL = "logical"
    TEXT = "text"
    DATE = "date"
    EMPTY = "empty"


@dataclass(frozen=True)
class Numbers:
    """NaN is missing. Logical values are 0 and 1. `values` is (rows,), or (columns, rows) for a spline basis."""

    values: Floats
    logical: bool = False

    def missing(self) -> Flags:
        absent = np.isnan(self.values)
        return absent if absent.ndim == 1 else np.asarray(absent.any(axis=0))

    def take(self, rows: Flags) -> "Numbers":
        return Numbers(self.values[..., rows], self.logical)


@dataclass(frozen=True)
class Labels:
    """`codes` index `levels`, and -1 is missing. The levels are in no agreed order, and some may be unused."""

    codes: Codes
    levels: tuple[str, ...]

    def missing(self) -> Flags:
        return self.codes < 0

    def take(self, rows: Flags) -> "Labels":
        return Labels(self.codes[rows], self.levels)


Column = Numbers | Labels
