"""The coordinates in which a fit runs, and the way back to the original scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.wire import decode, encode
from fedfit_common.wire.v1 import statistics_pb2


@dataclass(frozen=True)
class Basis:
    """Z = ((X - centre) / scale)[:, kept] @ rotation. Columns are centred only if the first one is an intercept."""

    centre: Floats
    scale: Floats
    kept: NDArray[np.intp]
    rotation: Floats | None = None

    @classmethod
    def raw(cls, columns: int) -> Basis:
        return cls(np.zeros(columns), np.ones(columns), np.arange(columns))

    @classmethod
    def standard(cls, mean: Floats, variance: Floats, intercept: bool) -> Basis:
        centre = np.concatenate([[0.0], mean[1:]]) if intercept else np.zeros_like(mean)
        square = variance + (mean - centre) ** 2
        # What is left of a constant column is the rounding of its mean, which must not be scaled up.
        square = np.where(square > 1e-24 * mean**2, square, 1e-14 * mean**2)
        return cls(centre, np.sqrt(np.where(square > 0, square, 1)), np.arange(len(mean)))

    @property
    def size(self) -> int:
        return len(self.kept)

    def original(self, coefficients: Floats) -> Floats:
        """Coefficients of Z, along the last axis, as coefficients of X. A column that is not kept gets zero."""
        rotated = coefficients if self.rotation is None else coefficients @ self.rotation.T
        raw = np.zeros((*coefficients.shape[:-1], len(self.scale)))
        raw[..., self.kept] = rotated / self.scale[self.kept]
        raw[..., 0] -= raw @ self.centre
        return raw

    def products(self, raw: Floats) -> Floats:
        """X'v, along the last axis, as Z'v."""
        standard = ((raw - raw[..., :1] * self.centre) / self.scale)[..., self.kept]
        return standard if self.rotation is None else standard @ self.rotation

    def to_wire(self) -> statistics_pb2.Basis:
        rotation = None if self.rotation is None else encode(self.rotation)
        return statistics_pb2.Basis(
            centre=encode(self.centre), scale=encode(self.scale), kept=self.kept.tolist(), rotation=rotation
        )

    @classmethod
    def from_wire(cls, message: statistics_pb2.Basis, columns: int) -> Basis:
        kept = np.array(message.kept, np.intp)
        if not len(kept) or kept[-1] >= columns or (np.diff(kept) <= 0).any():
            raise BadInput("The request keeps columns that the design does not have.")
        rotation = decode(message.rotation, (len(kept), len(kept))) if message.HasField("rotation") else None
        return cls(decode(message.centre, (columns,)), decode(message.scale, (columns,)), kept, rotation)
