from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import debiasing_pb2 as _debiasing_pb2
from fedfit_common.wire.v1 import description_pb2 as _description_pb2
from fedfit_common.wire.v1 import groups_pb2 as _groups_pb2
from fedfit_common.wire.v1 import optimisers_pb2 as _optimisers_pb2
from fedfit_common.wire.v1 import penalty_pb2 as _penalty_pb2
from fedfit_common.wire.v1 import validation_pb2 as _validation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Statistic(_message.Message):
    __slots__ = ("summary", "evaluation", "local_fit", "rao_score", "consensus", "surrogate", "own_errors", "batch", "quantile_split", "ballot", "dual_ascent", "block_split", "surrogate_validation", "own_debiased", "multipliers", "score_profile", "lead_inverse", "median_search", "description", "validation", "shares", "mixed_products", "mixed_deviance", "working_sums", "leverages", "term_moments", "term_search", "scale")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    LOCAL_FIT_FIELD_NUMBER: _ClassVar[int]
    RAO_SCORE_FIELD_NUMBER: _ClassVar[int]
    CONSENSUS_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_FIELD_NUMBER: _ClassVar[int]
    OWN_ERRORS_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    QUANTILE_SPLIT_FIELD_NUMBER: _ClassVar[int]
    BALLOT_FIELD_NUMBER: _ClassVar[int]
    DUAL_ASCENT_FIELD_NUMBER: _ClassVar[int]
    BLOCK_SPLIT_FIELD_NUMBER: _ClassVar[int]
    SURROGATE_VALIDATION_FIELD_NUMBER: _ClassVar[int]
    OWN_DEBIASED_FIELD_NUMBER: _ClassVar[int]
    MULTIPLIERS_FIELD_NUMBER: _ClassVar[int]
    SCORE_PROFILE_FIELD_NUMBER: _ClassVar[int]
    LEAD_INVERSE_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_SEARCH_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    MIXED_PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    MIXED_DEVIANCE_FIELD_NUMBER: _ClassVar[int]
    WORKING_SUMS_FIELD_NUMBER: _ClassVar[int]
    LEVERAGES_FIELD_NUMBER: _ClassVar[int]
    TERM_MOMENTS_FIELD_NUMBER: _ClassVar[int]
    TERM_SEARCH_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    summary: Summary
    evaluation: Evaluation
    local_fit: LocalFit
    rao_score: RaoScore
    consensus: Consensus
    surrogate: Surrogate
    own_errors: OwnErrors
    batch: Batch
    quantile_split: _optimisers_pb2.QuantileSplit
    ballot: _optimisers_pb2.Ballot
    dual_ascent: _optimisers_pb2.DualAscent
    block_split: _optimisers_pb2.BlockSplit
    surrogate_validation: _optimisers_pb2.SurrogateValidation
    own_debiased: _debiasing_pb2.OwnDebiased
    multipliers: _debiasing_pb2.Multipliers
    score_profile: _debiasing_pb2.ScoreProfile
    lead_inverse: _debiasing_pb2.LeadInverse
    median_search: MedianSearch
    description: _description_pb2.DescriptionStatistic
    validation: _validation_pb2.ValidationStatistic
    shares: Shares
    mixed_products: _groups_pb2.MixedProducts
    mixed_deviance: _groups_pb2.MixedDeviance
    working_sums: _groups_pb2.WorkingSums
    leverages: Leverages
    term_moments: TermMoments
    term_search: TermSearch
    scale: float
    def __init__(self, summary: _Optional[_Union[Summary, _Mapping]] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ..., local_fit: _Optional[_Union[LocalFit, _Mapping]] = ..., rao_score: _Optional[_Union[RaoScore, _Mapping]] = ..., consensus: _Optional[_Union[Consensus, _Mapping]] = ..., surrogate: _Optional[_Union[Surrogate, _Mapping]] = ..., own_errors: _Optional[_Union[OwnErrors, _Mapping]] = ..., batch: _Optional[_Union[Batch, _Mapping]] = ..., quantile_split: _Optional[_Union[_optimisers_pb2.QuantileSplit, _Mapping]] = ..., ballot: _Optional[_Union[_optimisers_pb2.Ballot, _Mapping]] = ..., dual_ascent: _Optional[_Union[_optimisers_pb2.DualAscent, _Mapping]] = ..., block_split: _Optional[_Union[_optimisers_pb2.BlockSplit, _Mapping]] = ..., surrogate_validation: _Optional[_Union[_optimisers_pb2.SurrogateValidation, _Mapping]] = ..., own_debiased: _Optional[_Union[_debiasing_pb2.OwnDebiased, _Mapping]] = ..., multipliers: _Optional[_Union[_debiasing_pb2.Multipliers, _Mapping]] = ..., score_profile: _Optional[_Union[_debiasing_pb2.ScoreProfile, _Mapping]] = ..., lead_inverse: _Optional[_Union[_debiasing_pb2.LeadInverse, _Mapping]] = ..., median_search: _Optional[_Union[MedianSearch, _Mapping]] = ..., description: _Optional[_Union[_description_pb2.DescriptionStatistic, _Mapping]] = ..., validation: _Optional[_Union[_validation_pb2.ValidationStatistic, _Mapping]] = ..., shares: _Optional[_Union[Shares, _Mapping]] = ..., mixed_products: _Optional[_Union[_groups_pb2.MixedProducts, _Mapping]] = ..., mixed_deviance: _Optional[_Union[_groups_pb2.MixedDeviance, _Mapping]] = ..., working_sums: _Optional[_Union[_groups_pb2.WorkingSums, _Mapping]] = ..., leverages: _Optional[_Union[Leverages, _Mapping]] = ..., term_moments: _Optional[_Union[TermMoments, _Mapping]] = ..., term_search: _Optional[_Union[TermSearch, _Mapping]] = ..., scale: _Optional[float] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("centres",)
    CENTRES_FIELD_NUMBER: _ClassVar[int]
    centres: _array_pb2.Array
    def __init__(self, centres: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class Shares(_message.Message):
    __slots__ = ("coefficients", "directions")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    directions: _array_pb2.Array
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., directions: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class Leverages(_message.Message):
    __slots__ = ("coefficients", "inverse")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    INVERSE_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    inverse: _array_pb2.Array
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., inverse: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class TermMoments(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TermSearch(_message.Message):
    __slots__ = ("edges",)
    EDGES_FIELD_NUMBER: _ClassVar[int]
    edges: _array_pb2.Array
    def __init__(self, edges: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("coefficients", "null_intercept")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    NULL_INTERCEPT_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    null_intercept: float
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., null_intercept: _Optional[float] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("coefficients", "left_out", "curved")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    CURVED_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    left_out: _containers.RepeatedScalarFieldContainer[int]
    curved: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., left_out: _Optional[_Iterable[int]] = ..., curved: _Optional[_Iterable[int]] = ...) -> None: ...

class LocalFit(_message.Message):
    __slots__ = ("ridge", "anchor", "tolerance", "robust")
    RIDGE_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    ROBUST_FIELD_NUMBER: _ClassVar[int]
    ridge: float
    anchor: _array_pb2.Array
    tolerance: float
    robust: bool
    def __init__(self, ridge: _Optional[float] = ..., anchor: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., tolerance: _Optional[float] = ..., robust: _Optional[bool] = ...) -> None: ...

class RaoScore(_message.Message):
    __slots__ = ("coefficients", "refresh")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    refresh: bool
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., refresh: _Optional[bool] = ...) -> None: ...

class Consensus(_message.Message):
    __slots__ = ("consensus", "mixture", "keep", "relaxation", "rho", "rho_per_weight", "preconditioned", "tolerance", "product_unit")
    CONSENSUS_FIELD_NUMBER: _ClassVar[int]
    MIXTURE_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    RELAXATION_FIELD_NUMBER: _ClassVar[int]
    RHO_FIELD_NUMBER: _ClassVar[int]
    RHO_PER_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONED_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    PRODUCT_UNIT_FIELD_NUMBER: _ClassVar[int]
    consensus: _array_pb2.Array
    mixture: _array_pb2.Array
    keep: int
    relaxation: float
    rho: float
    rho_per_weight: float
    preconditioned: bool
    tolerance: float
    product_unit: float
    def __init__(self, consensus: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., mixture: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., keep: _Optional[int] = ..., relaxation: _Optional[float] = ..., rho: _Optional[float] = ..., rho_per_weight: _Optional[float] = ..., preconditioned: _Optional[bool] = ..., tolerance: _Optional[float] = ..., product_unit: _Optional[float] = ...) -> None: ...

class Surrogate(_message.Message):
    __slots__ = ("coefficients", "gradient", "published", "move", "change", "tolerance", "penalty")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    MOVE_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    PENALTY_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    gradient: _array_pb2.Array
    published: bool
    move: _array_pb2.Array
    change: _array_pb2.Array
    tolerance: float
    penalty: _penalty_pb2.Penalty
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., gradient: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., published: _Optional[bool] = ..., move: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., change: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., tolerance: _Optional[float] = ..., penalty: _Optional[_Union[_penalty_pb2.Penalty, _Mapping]] = ...) -> None: ...

class OwnErrors(_message.Message):
    __slots__ = ("coefficients",)
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ...) -> None: ...

class MedianSearch(_message.Message):
    __slots__ = ("coefficients", "edges", "rows")
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    coefficients: _array_pb2.Array
    edges: _array_pb2.Array
    rows: int
    def __init__(self, coefficients: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., edges: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., rows: _Optional[int] = ...) -> None: ...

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
