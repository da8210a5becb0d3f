from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import penalty_pb2 as _penalty_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class QuantileSplit(_message.Message):
    __slots__ = ("coefficients", "rho", "advance", "published")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    RHO_FIELD_NUMBER: _ClassVar[int]
    ADVANCE_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    rho: float
    advance: bool
    published: bool
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., rho: _Optional[float] = ..., advance: _Optional[bool] = ..., published: _Optional[bool] = ...) -> None: ...

class Ballot(_message.Message):
    __slots__ = ("penalty", "by_rows", "by_slopes", "anchor", "ridge", "tolerance")
    PENALTY_FIELD_NUMBER: _ClassVar[int]
    BY_ROWS_FIELD_NUMBER: _ClassVar[int]
    BY_SLOPES_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    RIDGE_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    penalty: _penalty_pb2.Penalty
    by_rows: bool
    by_slopes: bool
    anchor: _array_pb2.Array
    ridge: float
    tolerance: float
    def __init__(self, penalty: _Optional[_Union[_penalty_pb2.Penalty, _Mapping]] = ..., by_rows: _Optional[bool] = ..., by_slopes: _Optional[bool] = ..., anchor: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., ridge: _Optional[float] = ..., tolerance: _Optional[float] = ...) -> None: ...

class DualAscent(_message.Message):
    __slots__ = ("coefficients", "ridge", "tolerance")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    RIDGE_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    ridge: _array_pb2.Array
    tolerance: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., ridge: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., tolerance: _Optional[float] = ...) -> None: ...

class BlockSplit(_message.Message):
    __slots__ = ("coefficients", "rho")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    RHO_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    rho: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., rho: _Optional[float] = ...) -> None: ...

class SurrogateValidation(_message.Message):
    __slots__ = ("coefficients", "gradients", "weights", "published", "penalty", "lambdas", "tolerance")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    PENALTY_FIELD_NUMBER: _ClassVar[int]
    LAMBDAS_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    gradients: _array_pb2.Array
    weights: _array_pb2.Array
    published: bool
    penalty: _penalty_pb2.Penalty
    lambdas: _containers.RepeatedScalarFieldContainer[float]
    tolerance: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., gradients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., weights: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., published: _Optional[bool] = ..., penalty: _Optional[_Union[_penalty_pb2.Penalty, _Mapping]] = ..., lambdas: _Optional[_Iterable[float]] = ..., tolerance: _Optional[float] = ...) -> None: ...
