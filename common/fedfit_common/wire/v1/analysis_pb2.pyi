from fedfit_common.wire.v1 import description_pb2 as _description_pb2
from fedfit_common.wire.v1 import formula_pb2 as _formula_pb2
from fedfit_common.wire.v1 import validation_pb2 as _validation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class VariableKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VARIABLE_KIND_UNSPECIFIED: _ClassVar[VariableKind]
    VARIABLE_KIND_FACTOR: _ClassVar[VariableKind]
    VARIABLE_KIND_TWO_VALUED: _ClassVar[VariableKind]
    VARIABLE_KIND_MANY_VALUED: _ClassVar[VariableKind]
VARIABLE_KIND_UNSPECIFIED: VariableKind
VARIABLE_KIND_FACTOR: VariableKind
VARIABLE_KIND_TWO_VALUED: VariableKind
VARIABLE_KIND_MANY_VALUED: VariableKind

class Analysis(_message.Message):
    __slots__ = ("model", "method", "se", "level", "sites", "timeout_seconds", "dry_run", "seed", "lead", "published", "rounds", "rho", "penalty", "debias", "simultaneous", "draws", "band_terms", "design", "description_step", "validation", "heterogeneity", "describe", "compare", "leave_one_out", "proposal", "catalogue", "extension", "fitted", "name", "purpose", "default_sites", "ml", "quadrature", "correlation", "firth")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    SE_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    LEAD_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_FIELD_NUMBER: _ClassVar[int]
    RHO_FIELD_NUMBER: _ClassVar[int]
    PENALTY_FIELD_NUMBER: _ClassVar[int]
    DEBIAS_FIELD_NUMBER: _ClassVar[int]
    SIMULTANEOUS_FIELD_NUMBER: _ClassVar[int]
    DRAWS_FIELD_NUMBER: _ClassVar[int]
    BAND_TERMS_FIELD_NUMBER: _ClassVar[int]
    DESIGN_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_STEP_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    HETEROGENEITY_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    COMPARE_FIELD_NUMBER: _ClassVar[int]
    LEAVE_ONE_OUT_FIELD_NUMBER: _ClassVar[int]
    PROPOSAL_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    FITTED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_SITES_FIELD_NUMBER: _ClassVar[int]
    ML_FIELD_NUMBER: _ClassVar[int]
    QUADRATURE_FIELD_NUMBER: _ClassVar[int]
    CORRELATION_FIELD_NUMBER: _ClassVar[int]
    FIRTH_FIELD_NUMBER: _ClassVar[int]
    model: Model
    method: str
    se: str
    level: float
    sites: _containers.RepeatedScalarFieldContainer[str]
    timeout_seconds: float
    dry_run: bool
    seed: int
    lead: str
    published: bool
    rounds: int
    rho: float
    penalty: Tuning
    debias: bool
    simultaneous: str
    draws: int
    band_terms: _containers.RepeatedScalarFieldContainer[str]
    design: Design
    description_step: _description_pb2.DescriptionStep
    validation: _validation_pb2.ValidationTask
    heterogeneity: _validation_pb2.HeterogeneityTask
    describe: _description_pb2.DescribeTask
    compare: CompareTask
    leave_one_out: _validation_pb2.LeaveOneOutTask
    proposal: Proposal
    catalogue: CatalogueTask
    extension: str
    fitted: Analysis
    name: str
    purpose: str
    default_sites: bool
    ml: bool
    quadrature: int
    correlation: str
    firth: bool
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., method: _Optional[str] = ..., se: _Optional[str] = ..., level: _Optional[float] = ..., sites: _Optional[_Iterable[str]] = ..., timeout_seconds: _Optional[float] = ..., dry_run: _Optional[bool] = ..., seed: _Optional[int] = ..., lead: _Optional[str] = ..., published: _Optional[bool] = ..., rounds: _Optional[int] = ..., rho: _Optional[float] = ..., penalty: _Optional[_Union[Tuning, _Mapping]] = ..., debias: _Optional[bool] = ..., simultaneous: _Optional[str] = ..., draws: _Optional[int] = ..., band_terms: _Optional[_Iterable[str]] = ..., design: _Optional[_Union[Design, _Mapping]] = ..., description_step: _Optional[_Union[_description_pb2.DescriptionStep, _Mapping]] = ..., validation: _Optional[_Union[_validation_pb2.ValidationTask, _Mapping]] = ..., heterogeneity: _Optional[_Union[_validation_pb2.HeterogeneityTask, _Mapping]] = ..., describe: _Optional[_Union[_description_pb2.DescribeTask, _Mapping]] = ..., compare: _Optional[_Union[CompareTask, _Mapping]] = ..., leave_one_out: _Optional[_Union[_validation_pb2.LeaveOneOutTask, _Mapping]] = ..., proposal: _Optional[_Union[Proposal, _Mapping]] = ..., catalogue: _Optional[_Union[CatalogueTask, _Mapping]] = ..., extension: _Optional[str] = ..., fitted: _Optional[_Union[Analysis, _Mapping]] = ..., name: _Optional[str] = ..., purpose: _Optional[str] = ..., default_sites: _Optional[bool] = ..., ml: _Optional[bool] = ..., quadrature: _Optional[int] = ..., correlation: _Optional[str] = ..., firth: _Optional[bool] = ...) -> None: ...

class CompareTask(_message.Message):
    __slots__ = ("methods",)
    METHODS_FIELD_NUMBER: _ClassVar[int]
    methods: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, methods: _Optional[_Iterable[str]] = ...) -> None: ...

class CatalogueTask(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Proposal(_message.Message):
    __slots__ = ("entries", "fresh")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    FRESH_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[PlanEntry]
    fresh: bool
    def __init__(self, entries: _Optional[_Iterable[_Union[PlanEntry, _Mapping]]] = ..., fresh: _Optional[bool] = ...) -> None: ...

class PlanEntry(_message.Message):
    __slots__ = ("name", "study", "optional", "open")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    study: Analysis
    optional: _containers.RepeatedCompositeFieldContainer[_formula_pb2.Expression]
    open: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., study: _Optional[_Union[Analysis, _Mapping]] = ..., optional: _Optional[_Iterable[_Union[_formula_pb2.Expression, _Mapping]]] = ..., open: _Optional[_Iterable[str]] = ...) -> None: ...

class Stage(_message.Message):
    __slots__ = ("part", "method", "sites", "layout", "rows")
    PART_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    part: str
    method: str
    sites: _containers.RepeatedScalarFieldContainer[str]
    layout: _description_pb2.Layout
    rows: _containers.RepeatedCompositeFieldContainer[Rows]
    def __init__(self, part: _Optional[str] = ..., method: _Optional[str] = ..., sites: _Optional[_Iterable[str]] = ..., layout: _Optional[_Union[_description_pb2.Layout, _Mapping]] = ..., rows: _Optional[_Iterable[_Union[Rows, _Mapping]]] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ("model", "sites", "layout", "by", "shown")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    model: Model
    sites: _containers.RepeatedScalarFieldContainer[str]
    layout: _description_pb2.Layout
    by: _formula_pb2.Expression
    shown: bool
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., sites: _Optional[_Iterable[str]] = ..., layout: _Optional[_Union[_description_pb2.Layout, _Mapping]] = ..., by: _Optional[_Union[_formula_pb2.Expression, _Mapping]] = ..., shown: _Optional[bool] = ...) -> None: ...

class Tuning(_message.Message):
    __slots__ = ("kind", "choice", "lambdas", "path_length", "alpha", "exempt")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    LAMBDAS_FIELD_NUMBER: _ClassVar[int]
    PATH_LENGTH_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    EXEMPT_FIELD_NUMBER: _ClassVar[int]
    kind: str
    choice: str
    lambdas: _containers.RepeatedScalarFieldContainer[float]
    path_length: int
    alpha: float
    exempt: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[str] = ..., choice: _Optional[str] = ..., lambdas: _Optional[_Iterable[float]] = ..., path_length: _Optional[int] = ..., alpha: _Optional[float] = ..., exempt: _Optional[_Iterable[str]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("formula", "family", "link", "weights", "subset", "complete", "table", "tau", "folds", "ties", "dictionary", "cluster", "most_rows", "fewest_rows")
    FORMULA_FIELD_NUMBER: _ClassVar[int]
    FAMILY_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SUBSET_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TAU_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    TIES_FIELD_NUMBER: _ClassVar[int]
    DICTIONARY_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    MOST_ROWS_FIELD_NUMBER: _ClassVar[int]
    FEWEST_ROWS_FIELD_NUMBER: _ClassVar[int]
    formula: _formula_pb2.Formula
    family: str
    link: str
    weights: str
    subset: _formula_pb2.Expression
    complete: _containers.RepeatedScalarFieldContainer[str]
    table: str
    tau: float
    folds: int
    ties: str
    dictionary: _description_pb2.Dictionary
    cluster: str
    most_rows: int
    fewest_rows: int
    def __init__(self, formula: _Optional[_Union[_formula_pb2.Formula, _Mapping]] = ..., family: _Optional[str] = ..., link: _Optional[str] = ..., weights: _Optional[str] = ..., subset: _Optional[_Union[_formula_pb2.Expression, _Mapping]] = ..., complete: _Optional[_Iterable[str]] = ..., table: _Optional[str] = ..., tau: _Optional[float] = ..., folds: _Optional[int] = ..., ties: _Optional[str] = ..., dictionary: _Optional[_Union[_description_pb2.Dictionary, _Mapping]] = ..., cluster: _Optional[str] = ..., most_rows: _Optional[int] = ..., fewest_rows: _Optional[int] = ...) -> None: ...

class Design(_message.Message):
    __slots__ = ("dot", "variables")
    DOT_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    dot: _containers.RepeatedScalarFieldContainer[str]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    def __init__(self, dot: _Optional[_Iterable[str]] = ..., variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ("kind", "levels", "logical", "few_valued", "values", "places", "constants")
    class PlacesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    KIND_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    LOGICAL_FIELD_NUMBER: _ClassVar[int]
    FEW_VALUED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    kind: VariableKind
    levels: _containers.RepeatedScalarFieldContainer[str]
    logical: bool
    few_valued: bool
    values: _containers.RepeatedScalarFieldContainer[str]
    places: _containers.ScalarMap[str, float]
    constants: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, kind: _Optional[_Union[VariableKind, str]] = ..., levels: _Optional[_Iterable[str]] = ..., logical: _Optional[bool] = ..., few_valued: _Optional[bool] = ..., values: _Optional[_Iterable[str]] = ..., places: _Optional[_Mapping[str, float]] = ..., constants: _Optional[_Iterable[float]] = ...) -> None: ...
