from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Penalty(_message.Message):
    __slots__ = ("kind", "strength", "alpha", "ridge_scale", "factors")
    KIND_FIELD_NUMBER: _ClassVar[int]
    STRENGTH_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    RIDGE_SCALE_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    kind: str
    strength: float
    alpha: float
    ridge_scale: float
    factors: _array_pb2.Array
    def __init__(self, kind: _Optional[str] = ..., strength: _Optional[float] = ..., alpha: _Optional[float] = ..., ridge_scale: _Optional[float] = ..., factors: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...
