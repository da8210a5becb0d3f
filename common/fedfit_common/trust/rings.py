"""Fixed-point numbers modulo a power of two, in which masks cancel exactly.

On the wire a number is a little-endian two's-complement integer. In memory it is a column of 32-bit limbs, each in an
int64, so that many can be added before any carry is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats

MOST_SITES = 1024

Limbs = NDArray[np.int64]


@dataclass(frozen=True)
class Ring:
    bits: int
    fraction: int

    @property
    def size(self) -> int:
        """Bytes a number."""
        return self.bits // 8

    @property
    def limit(self) -> float:
        """Values smaller than this cannot overflow a total."""
        return 2.0 ** (self.bits - self.fraction - 1) / MOST_SITES

    def split(self, values: Floats) -> Limbs:
        """Rounds to the nearest step; everything after that is exact."""
        rest = np.rint(values * 2.0**self.fraction)
        limbs = np.empty((self.bits // 32, len(values)), np.int64)
        for place in reversed(range(len(limbs))):
            limb = np.trunc(rest * 2.0 ** (-32 * place))
            limbs[place] = limb
            rest -= limb * 2.0 ** (32 * place)
        return limbs

    def add(self, encoded: Sequence[bytes | memoryview]) -> Limbs:
        terms = np.frombuffer(b"".join(encoded), "<u4").reshape(len(encoded), -1)
        total: Limbs = terms.sum(axis=0, dtype=np.int64)
        return total.reshape(-1, self.bits // 32).T

    def pack(self, limbs: Limbs) -> bytes:
        return _carried(limbs).T.tobytes()

    def join(self, limbs: Limbs) -> Floats:
        digits = _carried(limbs)
        # From the top down, the leading ones of a small negative number cancel before anything is rounded.
        values: Floats = digits[-1].view("<i4").astype(np.float64)
        for digit in digits[-2::-1]:
            values *= 2.0**32
            values += digit
        values *= 2.0**-self.fraction
        return values


WIDE = Ring(bits=256, fraction=128)
NARROW = Ring(bits=128, fraction=64)


def _carried(limbs: Limbs) -> NDArray[np.uint32]:
    """Overwrites `limbs`."""
    for place in range(1, len(limbs)):
        limbs[place] += limbs[place - 1] >> 32
    return limbs.astype("<u4", order="C")
