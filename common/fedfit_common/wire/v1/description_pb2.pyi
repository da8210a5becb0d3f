from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Dictionary(_message.Message):
    __slots__ = ("columns",)
    class Entry(_message.Message):
        __slots__ = ("name", "type", "label", "levels", "range", "missing")
        NAME_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        LABEL_FIELD_NUMBER: _ClassVar[int]
        LEVELS_FIELD_NUMBER: _ClassVar[int]
        RANGE_FIELD_NUMBER: _ClassVar[int]
        MISSING_FIELD_NUMBER: _ClassVar[int]
        name: str
        type: str
        label: str
        levels: Dictionary.Values
        range: _containers.RepeatedScalarFieldContainer[float]
        missing: Dictionary.Values
        def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., label: _Optional[str] = ..., levels: _Optional[_Union[Dictionary.Values, _Mapping]] = ..., range: _Optional[_Iterable[float]] = ..., missing: _Optional[_Union[Dictionary.Values, _Mapping]] = ...) -> None: ...
    class Values(_message.Message):
        __slots__ = ("numbers", "texts")
        NUMBERS_FIELD_NUMBER: _ClassVar[int]
        TEXTS_FIELD_NUMBER: _ClassVar[int]
        numbers: _containers.RepeatedScalarFieldContainer[float]
        texts: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, numbers: _Optional[_Iterable[float]] = ..., texts: _Optional[_Iterable[str]] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Dictionary.Entry]
    def __init__(self, columns: _Optional[_Iterable[_Union[Dictionary.Entry, _Mapping]]] = ...) -> None: ...

class DescriptionTask(_message.Message):
    __slots__ = ("step",)
    class Step(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STEP_UNSPECIFIED: _ClassVar[DescriptionTask.Step]
        STEP_SURVEY: _ClassVar[DescriptionTask.Step]
        STEP_MISSING: _ClassVar[DescriptionTask.Step]
        STEP_SUMMARY: _ClassVar[DescriptionTask.Step]
    STEP_UNSPECIFIED: DescriptionTask.Step
    STEP_SURVEY: DescriptionTask.Step
    STEP_MISSING: DescriptionTask.Step
    STEP_SUMMARY: DescriptionTask.Step
    STEP_FIELD_NUMBER: _ClassVar[int]
    step: DescriptionTask.Step
    def __init__(self, step: _Optional[_Union[DescriptionTask.Step, str]] = ...) -> None: ...

class DescriptionStatistic(_message.Message):
    __slots__ = ("only_missing", "centres", "edges", "groups")
    ONLY_MISSING_FIELD_NUMBER: _ClassVar[int]
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    only_missing: bool
    centres: _array_pb2.Array
    edges: _array_pb2.Array
    groups: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, only_missing: bool = ..., centres: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., edges: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., groups: _Optional[_Iterable[int]] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("surveys", "table_rows", "missing", "fullest", "levels", "groups")
    class MissingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class Survey(_message.Message):
        __slots__ = ("site", "served", "type", "has_rows", "many_valued", "values")
        SITE_FIELD_NUMBER: _ClassVar[int]
        SERVED_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        HAS_ROWS_FIELD_NUMBER: _ClassVar[int]
        MANY_VALUED_FIELD_NUMBER: _ClassVar[int]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        site: str
        served: _containers.RepeatedScalarFieldContainer[str]
        type: str
        has_rows: bool
        many_valued: bool
        values: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, site: _Optional[str] = ..., served: _Optional[_Iterable[str]] = ..., type: _Optional[str] = ..., has_rows: bool = ..., many_valued: bool = ..., values: _Optional[_Iterable[str]] = ...) -> None: ...
    class Group(_message.Message):
        __slots__ = ("name", "rows", "level_rows", "mean", "deviation", "quartiles")
        NAME_FIELD_NUMBER: _ClassVar[int]
        ROWS_FIELD_NUMBER: _ClassVar[int]
        LEVEL_ROWS_FIELD_NUMBER: _ClassVar[int]
        MEAN_FIELD_NUMBER: _ClassVar[int]
        DEVIATION_FIELD_NUMBER: _ClassVar[int]
        QUARTILES_FIELD_NUMBER: _ClassVar[int]
        name: str
        rows: int
        level_rows: _containers.RepeatedScalarFieldContainer[int]
        mean: float
        deviation: float
        quartiles: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, name: _Optional[str] = ..., rows: _Optional[int] = ..., level_rows: _Optional[_Iterable[int]] = ..., mean: _Optional[float] = ..., deviation: _Optional[float] = ..., quartiles: _Optional[_Iterable[float]] = ...) -> None: ...
    SURVEYS_FIELD_NUMBER: _ClassVar[int]
    TABLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    FULLEST_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    surveys: _containers.RepeatedCompositeFieldContainer[Description.Survey]
    table_rows: int
    missing: _containers.ScalarMap[str, int]
    fullest: _containers.RepeatedScalarFieldContainer[str]
    levels: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedCompositeFieldContainer[Description.Group]
    def __init__(self, surveys: _Optional[_Iterable[_Union[Description.Survey, _Mapping]]] = ..., table_rows: _Optional[int] = ..., missing: _Optional[_Mapping[str, int]] = ..., fullest: _Optional[_Iterable[str]] = ..., levels: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[_Union[Description.Group, _Mapping]]] = ...) -> None: ...
