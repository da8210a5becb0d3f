from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import optimisers_pb2 as _optimisers_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OwnDebiased(_message.Message):
    __slots__ = ("lasso", "refit")
    LASSO_FIELD_NUMBER: _ClassVar[int]
    REFIT_FIELD_NUMBER: _ClassVar[int]
    lasso: _optimisers_pb2.Ballot
    refit: bool
    def __init__(self, lasso: _Optional[_Union[_optimisers_pb2.Ballot, _Mapping]] = ..., refit: _Optional[bool] = ...) -> None: ...

class Multipliers(_message.Message):
    __slots__ = ("coefficients", "draws")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    DRAWS_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    draws: int
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., draws: _Optional[int] = ...) -> None: ...

class ScoreProfile(_message.Message):
    __slots__ = ("coefficients",)
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class LeadInverse(_message.Message):
    __slots__ = ("coefficients", "factors", "gradient", "pooled_draws", "site_draws", "own_share", "band", "units", "published", "weight")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_FIELD_NUMBER: _ClassVar[int]
    POOLED_DRAWS_FIELD_NUMBER: _ClassVar[int]
    SITE_DRAWS_FIELD_NUMBER: _ClassVar[int]
    OWN_SHARE_FIELD_NUMBER: _ClassVar[int]
    BAND_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    factors: _array_pb2.Array
    gradient: _array_pb2.Array
    pooled_draws: _array_pb2.Array
    site_draws: _array_pb2.Array
    own_share: float
    band: _containers.RepeatedScalarFieldContainer[int]
    units: _array_pb2.Array
    published: bool
    weight: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., factors: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., gradient: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., pooled_draws: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., site_draws: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., own_share: _Optional[float] = ..., band: _Optional[_Iterable[int]] = ..., units: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., published: _Optional[bool] = ..., weight: _Optional[float] = ...) -> None: ...
