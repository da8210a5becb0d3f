from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Statistic(_message.Message):
    __slots__ = ("summary", "evaluation")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    summary: Summary
    evaluation: Evaluation
    def __init__(self, summary: _Optional[_Union[Summary, _Mapping]] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("coefficients", "null_intercept")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    NULL_INTERCEPT_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    null_intercept: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., null_intercept: _Optional[float] = ...) -> None: ...

class Basis(_message.Message):
    __slots__ = ("centre", "scale", "kept", "rotation")
    CENTRE_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    centre: _array_pb2.Array
    scale: _array_pb2.Array
    kept: _containers.RepeatedScalarFieldContainer[int]
    rotation: _array_pb2.Array
    def __init__(self, centre: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., scale: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., kept: _Optional[_Iterable[int]] = ..., rotation: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...
