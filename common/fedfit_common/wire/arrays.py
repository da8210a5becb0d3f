"""Arrays as bytes, and named quantities as one flat vector."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.wire.v1.array_pb2 import Array, Quantity

__all__ = ["Quantities", "decode", "digest", "encode", "flatten", "length", "serialised", "unflatten"]

Quantities = dict[str, Floats]


def encode(values: ArrayLike) -> Array:
    array = np.asarray(values, "<f8")
    return Array(shape=array.shape, data=array.tobytes())


def decode(array: Array, shape: tuple[int, ...] | None = None) -> Floats:
    data = array.data
    if len(data) != 8 * math.prod(array.shape) or (shape is not None and tuple(array.shape) != shape):
        raise BadInput("A message holds an array of the wrong shape. Check that all run the same version of fedfit.")
    return np.frombuffer(data, "<f8").reshape(tuple(array.shape))


def serialised(message: Message) -> bytes:
    return message.SerializeToString(deterministic=True)


def digest(message: Message) -> bytes:
    return hashlib.sha256(serialised(message)).digest()


def length(layout: Iterable[Quantity]) -> int:
    """How many numbers travel."""
    return sum(
        math.prod(each.shape[:-1]) * (each.shape[-1] + 1) // 2 if each.symmetric else math.prod(each.shape)
        for each in layout
    )


def flatten(quantities: Mapping[str, ArrayLike], layout: Sequence[Quantity]) -> Floats:
    pieces = [np.empty(0)]
    for each in layout:
        values = np.asarray(quantities.get(each.name, np.empty((0, 0, 0))), np.float64)
        if values.shape != tuple(each.shape):
            raise BadInput(f"The statistic has no `{each.name}` of the shape asked for. Check fedfit's versions.")
        pieces.append((values[..., np.tri(each.shape[-1], dtype=bool)] if each.symmetric else values).ravel())
    return np.concatenate(pieces)


def unflatten(flat: Floats, layout: Sequence[Quantity]) -> Quantities:
    quantities, start = {}, 0
    for each in layout:
        piece = flat[start : (start := start + length([each]))]
        if each.symmetric:
            lower = np.tri(each.shape[-1], dtype=bool)
            full = np.empty(tuple(each.shape))
            full[..., lower] = full.swapaxes(-1, -2)[..., lower] = piece.reshape(*each.shape[:-2], -1)
            quantities[each.name] = full
        else:
            quantities[each.name] = piece.reshape(tuple(each.shape))
    return quantities
