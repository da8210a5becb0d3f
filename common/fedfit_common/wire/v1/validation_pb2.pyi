from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ValidationTask(_message.Message):
    __slots__ = ("fit", "coefficients", "scale", "fitted_at")
    FIT_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    FITTED_AT_FIELD_NUMBER: _ClassVar[int]
    fit: str
    coefficients: _array_pb2.Array
    scale: float
    fitted_at: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, fit: _Optional[str] = ..., coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., scale: _Optional[float] = ..., fitted_at: _Optional[_Iterable[str]] = ...) -> None: ...

class ValidationStatistic(_message.Message):
    __slots__ = ("coefficients", "edges", "recalibration", "widths", "heights", "group_edges", "fewest", "outcome")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    RECALIBRATION_FIELD_NUMBER: _ClassVar[int]
    WIDTHS_FIELD_NUMBER: _ClassVar[int]
    HEIGHTS_FIELD_NUMBER: _ClassVar[int]
    GROUP_EDGES_FIELD_NUMBER: _ClassVar[int]
    FEWEST_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    edges: _array_pb2.Array
    recalibration: _array_pb2.Array
    widths: _array_pb2.Array
    heights: _array_pb2.Array
    group_edges: _containers.RepeatedScalarFieldContainer[int]
    fewest: int
    outcome: int
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., edges: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., recalibration: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., widths: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., heights: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., group_edges: _Optional[_Iterable[int]] = ..., fewest: _Optional[int] = ..., outcome: _Optional[int] = ...) -> None: ...

class LeaveOneOutTask(_message.Message):
    __slots__ = ("fit",)
    FIT_FIELD_NUMBER: _ClassVar[int]
    fit: str
    def __init__(self, fit: _Optional[str] = ...) -> None: ...

class Validation(_message.Message):
    __slots__ = ("figures", "groups", "outcomes", "name")
    class FiguresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    figures: _containers.ScalarMap[str, float]
    groups: _containers.RepeatedCompositeFieldContainer[CalibrationGroup]
    outcomes: _containers.RepeatedCompositeFieldContainer[Validation]
    name: str
    def __init__(self, figures: _Optional[_Mapping[str, float]] = ..., groups: _Optional[_Iterable[_Union[CalibrationGroup, _Mapping]]] = ..., outcomes: _Optional[_Iterable[_Union[Validation, _Mapping]]] = ..., name: _Optional[str] = ...) -> None: ...

class CalibrationGroup(_message.Message):
    __slots__ = ("rows", "expected", "observed")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    rows: int
    expected: float
    observed: float
    def __init__(self, rows: _Optional[int] = ..., expected: _Optional[float] = ..., observed: _Optional[float] = ...) -> None: ...

class HeterogeneityTask(_message.Message):
    __slots__ = ("fit", "scale", "withheld_by")
    FIT_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    WITHHELD_BY_FIELD_NUMBER: _ClassVar[int]
    fit: str
    scale: float
    withheld_by: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, fit: _Optional[str] = ..., scale: _Optional[float] = ..., withheld_by: _Optional[_Iterable[str]] = ...) -> None: ...

class Heterogeneity(_message.Message):
    __slots__ = ("fits", "without_fit")
    FITS_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_FIT_FIELD_NUMBER: _ClassVar[int]
    fits: _containers.RepeatedCompositeFieldContainer[SiteFit]
    without_fit: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, fits: _Optional[_Iterable[_Union[SiteFit, _Mapping]]] = ..., without_fit: _Optional[_Iterable[str]] = ...) -> None: ...

class SiteFit(_message.Message):
    __slots__ = ("site", "rows", "estimates", "errors")
    SITE_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ESTIMATES_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    site: str
    rows: int
    estimates: _array_pb2.Array
    errors: _array_pb2.Array
    def __init__(self, site: _Optional[str] = ..., rows: _Optional[int] = ..., estimates: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., errors: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...
