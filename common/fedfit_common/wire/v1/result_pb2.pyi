from fedfit_common.wire.v1 import analysis_pb2 as _analysis_pb2
from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import description_pb2 as _description_pb2
from fedfit_common.wire.v1 import rounds_pb2 as _rounds_pb2
from fedfit_common.wire.v1 import validation_pb2 as _validation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Result(_message.Message):
    __slots__ = ("study", "analysis", "terms", "estimates", "covariance", "se", "test_df", "figures", "notes", "rows", "rows_dropped", "dropped_withheld", "sites", "sites_without_rows", "masked", "rounds", "bytes", "seconds", "audit_hash", "converged", "approximate", "trace", "lead", "errors", "path", "band_half_widths", "adjusted_p_values", "design", "description_step", "validation", "heterogeneity", "table_versions", "table_one", "parts", "held", "catalogues", "frozen", "random")
    class FiguresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class TableVersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class CataloguesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _rounds_pb2.Catalogue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_rounds_pb2.Catalogue, _Mapping]] = ...) -> None: ...
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ANALYSIS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    ESTIMATES_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    SE_FIELD_NUMBER: _ClassVar[int]
    TEST_DF_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROWS_DROPPED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_WITHHELD_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    SITES_WITHOUT_ROWS_FIELD_NUMBER: _ClassVar[int]
    MASKED_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    AUDIT_HASH_FIELD_NUMBER: _ClassVar[int]
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATE_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    LEAD_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    BAND_HALF_WIDTHS_FIELD_NUMBER: _ClassVar[int]
    ADJUSTED_P_VALUES_FIELD_NUMBER: _ClassVar[int]
    DESIGN_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_STEP_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    HETEROGENEITY_FIELD_NUMBER: _ClassVar[int]
    TABLE_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    TABLE_ONE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    CATALOGUES_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    RANDOM_FIELD_NUMBER: _ClassVar[int]
    study: str
    analysis: _analysis_pb2.Analysis
    terms: _containers.RepeatedScalarFieldContainer[str]
    estimates: _array_pb2.Array
    covariance: _array_pb2.Array
    se: str
    test_df: float
    figures: _containers.ScalarMap[str, float]
    notes: _containers.RepeatedScalarFieldContainer[str]
    rows: int
    rows_dropped: int
    dropped_withheld: bool
    sites: _containers.RepeatedScalarFieldContainer[str]
    sites_without_rows: _containers.RepeatedScalarFieldContainer[str]
    masked: bool
    rounds: int
    bytes: int
    seconds: float
    audit_hash: str
    converged: bool
    approximate: bool
    trace: _array_pb2.Array
    lead: str
    errors: _array_pb2.Array
    path: Path
    band_half_widths: _array_pb2.Array
    adjusted_p_values: _array_pb2.Array
    design: _analysis_pb2.Design
    description_step: _description_pb2.Description
    validation: _validation_pb2.Validation
    heterogeneity: _validation_pb2.Heterogeneity
    table_versions: _containers.ScalarMap[str, str]
    table_one: _description_pb2.TableOne
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    held: _containers.RepeatedCompositeFieldContainer[Held]
    catalogues: _containers.MessageMap[str, _rounds_pb2.Catalogue]
    frozen: float
    random: RandomEffects
    def __init__(self, study: _Optional[str] = ..., analysis: _Optional[_Union[_analysis_pb2.Analysis, _Mapping]] = ..., terms: _Optional[_Iterable[str]] = ..., estimates: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., covariance: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., se: _Optional[str] = ..., test_df: _Optional[float] = ..., figures: _Optional[_Mapping[str, float]] = ..., notes: _Optional[_Iterable[str]] = ..., rows: _Optional[int] = ..., rows_dropped: _Optional[int] = ..., dropped_withheld: _Optional[bool] = ..., sites: _Optional[_Iterable[str]] = ..., sites_without_rows: _Optional[_Iterable[str]] = ..., masked: _Optional[bool] = ..., rounds: _Optional[int] = ..., bytes: _Optional[int] = ..., seconds: _Optional[float] = ..., audit_hash: _Optional[str] = ..., converged: _Optional[bool] = ..., approximate: _Optional[bool] = ..., trace: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., lead: _Optional[str] = ..., errors: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., path: _Optional[_Union[Path, _Mapping]] = ..., band_half_widths: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., adjusted_p_values: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., design: _Optional[_Union[_analysis_pb2.Design, _Mapping]] = ..., description_step: _Optional[_Union[_description_pb2.Description, _Mapping]] = ..., validation: _Optional[_Union[_validation_pb2.Validation, _Mapping]] = ..., heterogeneity: _Optional[_Union[_validation_pb2.Heterogeneity, _Mapping]] = ..., table_versions: _Optional[_Mapping[str, str]] = ..., table_one: _Optional[_Union[_description_pb2.TableOne, _Mapping]] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., held: _Optional[_Iterable[_Union[Held, _Mapping]]] = ..., catalogues: _Optional[_Mapping[str, _rounds_pb2.Catalogue]] = ..., frozen: _Optional[float] = ..., random: _Optional[_Union[RandomEffects, _Mapping]] = ...) -> None: ...

class RandomEffects(_message.Message):
    __slots__ = ("terms", "singular", "covariance_slopes")
    class Term(_message.Message):
        __slots__ = ("group", "columns", "covariance")
        GROUP_FIELD_NUMBER: _ClassVar[int]
        COLUMNS_FIELD_NUMBER: _ClassVar[int]
        COVARIANCE_FIELD_NUMBER: _ClassVar[int]
        group: str
        columns: _containers.RepeatedScalarFieldContainer[str]
        covariance: _array_pb2.Array
        def __init__(self, group: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ..., covariance: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...
    TERMS_FIELD_NUMBER: _ClassVar[int]
    SINGULAR_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_SLOPES_FIELD_NUMBER: _ClassVar[int]
    terms: _containers.RepeatedCompositeFieldContainer[RandomEffects.Term]
    singular: bool
    covariance_slopes: _array_pb2.Array
    def __init__(self, terms: _Optional[_Iterable[_Union[RandomEffects.Term, _Mapping]]] = ..., singular: _Optional[bool] = ..., covariance_slopes: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class Held(_message.Message):
    __slots__ = ("site", "refusal")
    SITE_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    site: str
    refusal: _rounds_pb2.Refusal
    def __init__(self, site: _Optional[str] = ..., refusal: _Optional[_Union[_rounds_pb2.Refusal, _Mapping]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("name", "result", "failure")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    name: str
    result: Result
    failure: _rounds_pb2.Failure
    def __init__(self, name: _Optional[str] = ..., result: _Optional[_Union[Result, _Mapping]] = ..., failure: _Optional[_Union[_rounds_pb2.Failure, _Mapping]] = ...) -> None: ...

class Path(_message.Message):
    __slots__ = ("lambdas", "estimates", "cv_loss", "cv_error")
    LAMBDAS_FIELD_NUMBER: _ClassVar[int]
    ESTIMATES_FIELD_NUMBER: _ClassVar[int]
    CV_LOSS_FIELD_NUMBER: _ClassVar[int]
    CV_ERROR_FIELD_NUMBER: _ClassVar[int]
    lambdas: _array_pb2.Array
    estimates: _array_pb2.Array
    cv_loss: _array_pb2.Array
    cv_error: _array_pb2.Array
    def __init__(self, lambdas: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., estimates: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., cv_loss: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., cv_error: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...
