from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class MixedProducts(_message.Message):
    __slots__ = ("points", "start", "unit")
    POINTS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    points: _array_pb2.Array
    start: _array_pb2.Array
    unit: float
    def __init__(self, points: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., start: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., unit: _Optional[float] = ...) -> None: ...

class MixedDeviance(_message.Message):
    __slots__ = ("points", "nodes")
    POINTS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    points: _array_pb2.Array
    nodes: int
    def __init__(self, points: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., nodes: _Optional[int] = ...) -> None: ...

class WorkingSums(_message.Message):
    __slots__ = ("coefficients", "correlation")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    CORRELATION_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    correlation: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., correlation: _Optional[float] = ...) -> None: ...
