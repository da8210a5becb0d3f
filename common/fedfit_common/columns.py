"""Typed columns: what a table gives and what an expression evaluates to."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from fedfit_common.ordering import Places

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]

# Up to this many distinct whole numbers can be a factor's levels beside words, as in 0, 1, 2, 3+.
MOST_NUMBERED_LEVELS = 20

# The factor that each site fills with its own name.
SITE = "site"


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

    def take(self, rows: Flags) -> Numbers:
        return Numbers(self.values[..., rows], self.logical)


@dataclass(frozen=True)
class Labels:
    """`codes` index `levels`, and -1 is missing. The levels are in no agreed order, and some may be unused."""

    codes: Codes
    levels: tuple[str, ...]
    # Empty unless the column's source orders its levels.
    places: Places = field(default_factory=dict)

    def missing(self) -> Flags:
        return self.codes < 0

    def take(self, rows: Flags) -> Labels:
        return replace(self, codes=self.codes[rows])


Column = Numbers | Labels
