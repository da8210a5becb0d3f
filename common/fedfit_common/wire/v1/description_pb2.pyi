from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import formula_pb2 as _formula_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Dictionary(_message.Message):
    __slots__ = ("columns",)
    class Entry(_message.Message):
        __slots__ = ("name", "type", "label", "levels", "range", "missing", "expression", "sites")
        class SitesEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: Dictionary.Coding
            def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Dictionary.Coding, _Mapping]] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        LABEL_FIELD_NUMBER: _ClassVar[int]
        LEVELS_FIELD_NUMBER: _ClassVar[int]
        RANGE_FIELD_NUMBER: _ClassVar[int]
        MISSING_FIELD_NUMBER: _ClassVar[int]
        EXPRESSION_FIELD_NUMBER: _ClassVar[int]
        SITES_FIELD_NUMBER: _ClassVar[int]
        name: str
        type: str
        label: str
        levels: Dictionary.Values
        range: _containers.RepeatedScalarFieldContainer[float]
        missing: Dictionary.Values
        expression: _formula_pb2.Expression
        sites: _containers.MessageMap[str, Dictionary.Coding]
        def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., label: _Optional[str] = ..., levels: _Optional[_Union[Dictionary.Values, _Mapping]] = ..., range: _Optional[_Iterable[float]] = ..., missing: _Optional[_Union[Dictionary.Values, _Mapping]] = ..., expression: _Optional[_Union[_formula_pb2.Expression, _Mapping]] = ..., sites: _Optional[_Mapping[str, Dictionary.Coding]] = ...) -> None: ...
    class Coding(_message.Message):
        __slots__ = ("name", "codes")
        class CodesEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        CODES_FIELD_NUMBER: _ClassVar[int]
        name: str
        codes: _containers.ScalarMap[str, str]
        def __init__(self, name: _Optional[str] = ..., codes: _Optional[_Mapping[str, str]] = ...) -> None: ...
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

class DescribeTask(_message.Message):
    __slots__ = ("columns", "by", "by_site", "own_rows", "list_only")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    BY_SITE_FIELD_NUMBER: _ClassVar[int]
    OWN_ROWS_FIELD_NUMBER: _ClassVar[int]
    LIST_ONLY_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    by: _formula_pb2.Expression
    by_site: bool
    own_rows: bool
    list_only: bool
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., by: _Optional[_Union[_formula_pb2.Expression, _Mapping]] = ..., by_site: _Optional[bool] = ..., own_rows: _Optional[bool] = ..., list_only: _Optional[bool] = ...) -> None: ...

class Layout(_message.Message):
    __slots__ = ("numbers", "factors", "complete")
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    numbers: _containers.RepeatedScalarFieldContainer[str]
    factors: _containers.RepeatedScalarFieldContainer[str]
    complete: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, numbers: _Optional[_Iterable[str]] = ..., factors: _Optional[_Iterable[str]] = ..., complete: _Optional[_Iterable[str]] = ...) -> None: ...

class DescriptionStatistic(_message.Message):
    __slots__ = ("centres", "edges", "searches")
    class Search(_message.Message):
        __slots__ = ("number", "group", "share")
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        GROUP_FIELD_NUMBER: _ClassVar[int]
        SHARE_FIELD_NUMBER: _ClassVar[int]
        number: int
        group: int
        share: float
        def __init__(self, number: _Optional[int] = ..., group: _Optional[int] = ..., share: _Optional[float] = ...) -> None: ...
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    centres: _array_pb2.Array
    edges: _array_pb2.Array
    searches: _containers.RepeatedCompositeFieldContainer[DescriptionStatistic.Search]
    def __init__(self, centres: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., edges: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., searches: _Optional[_Iterable[_Union[DescriptionStatistic.Search, _Mapping]]] = ...) -> None: ...

class TableOne(_message.Message):
    __slots__ = ("columns", "complete", "table_rows")
    class Column(_message.Message):
        __slots__ = ("name", "label", "type", "levels", "empty_at", "warnings", "counted", "missing", "summary", "by_site", "suppressed", "suppressed_by_site")
        NAME_FIELD_NUMBER: _ClassVar[int]
        LABEL_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        LEVELS_FIELD_NUMBER: _ClassVar[int]
        EMPTY_AT_FIELD_NUMBER: _ClassVar[int]
        WARNINGS_FIELD_NUMBER: _ClassVar[int]
        COUNTED_FIELD_NUMBER: _ClassVar[int]
        MISSING_FIELD_NUMBER: _ClassVar[int]
        SUMMARY_FIELD_NUMBER: _ClassVar[int]
        BY_SITE_FIELD_NUMBER: _ClassVar[int]
        SUPPRESSED_FIELD_NUMBER: _ClassVar[int]
        SUPPRESSED_BY_SITE_FIELD_NUMBER: _ClassVar[int]
        name: str
        label: str
        type: str
        levels: _containers.RepeatedScalarFieldContainer[str]
        empty_at: _containers.RepeatedScalarFieldContainer[str]
        warnings: _containers.RepeatedScalarFieldContainer[str]
        counted: bool
        missing: int
        summary: Description
        by_site: Description
        suppressed: str
        suppressed_by_site: str
        def __init__(self, name: _Optional[str] = ..., label: _Optional[str] = ..., type: _Optional[str] = ..., levels: _Optional[_Iterable[str]] = ..., empty_at: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., counted: _Optional[bool] = ..., missing: _Optional[int] = ..., summary: _Optional[_Union[Description, _Mapping]] = ..., by_site: _Optional[_Union[Description, _Mapping]] = ..., suppressed: _Optional[str] = ..., suppressed_by_site: _Optional[str] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    TABLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[TableOne.Column]
    complete: _containers.RepeatedScalarFieldContainer[str]
    table_rows: int
    def __init__(self, columns: _Optional[_Iterable[_Union[TableOne.Column, _Mapping]]] = ..., complete: _Optional[_Iterable[str]] = ..., table_rows: _Optional[int] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("levels", "groups", "too_coarse", "surveys", "table_rows", "missing")
    class MissingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class Survey(_message.Message):
        __slots__ = ("site", "served", "type", "has_rows")
        SITE_FIELD_NUMBER: _ClassVar[int]
        SERVED_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        HAS_ROWS_FIELD_NUMBER: _ClassVar[int]
        site: str
        served: _containers.RepeatedScalarFieldContainer[str]
        type: str
        has_rows: bool
        def __init__(self, site: _Optional[str] = ..., served: _Optional[_Iterable[str]] = ..., type: _Optional[str] = ..., has_rows: _Optional[bool] = ...) -> None: ...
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
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    TOO_COARSE_FIELD_NUMBER: _ClassVar[int]
    SURVEYS_FIELD_NUMBER: _ClassVar[int]
    TABLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    levels: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedCompositeFieldContainer[Description.Group]
    too_coarse: bool
    surveys: _containers.RepeatedCompositeFieldContainer[Description.Survey]
    table_rows: int
    missing: _containers.ScalarMap[str, int]
    def __init__(self, levels: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[_Union[Description.Group, _Mapping]]] = ..., too_coarse: _Optional[bool] = ..., surveys: _Optional[_Iterable[_Union[Description.Survey, _Mapping]]] = ..., table_rows: _Optional[int] = ..., missing: _Optional[_Mapping[str, int]] = ...) -> None: ...

class DescriptionStep(_message.Message):
    __slots__ = ("step",)
    class Step(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STEP_UNSPECIFIED: _ClassVar[DescriptionStep.Step]
        STEP_SURVEY: _ClassVar[DescriptionStep.Step]
        STEP_MISSING: _ClassVar[DescriptionStep.Step]
        STEP_SUMMARY: _ClassVar[DescriptionStep.Step]
    STEP_UNSPECIFIED: DescriptionStep.Step
    STEP_SURVEY: DescriptionStep.Step
    STEP_MISSING: DescriptionStep.Step
    STEP_SUMMARY: DescriptionStep.Step
    STEP_FIELD_NUMBER: _ClassVar[int]
    step: DescriptionStep.Step
    def __init__(self, step: _Optional[_Union[DescriptionStep.Step, str]] = ...) -> None: ...
