from fedfit_common.wire.v1 import analysis_pb2 as _analysis_pb2
from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import description_pb2 as _description_pb2
from fedfit_common.wire.v1 import statistics_pb2 as _statistics_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_PLAIN: _ClassVar[Encoding]
    ENCODING_MASKED_128: _ClassVar[Encoding]
    ENCODING_MASKED_256: _ClassVar[Encoding]
ENCODING_UNSPECIFIED: Encoding
ENCODING_PLAIN: Encoding
ENCODING_MASKED_128: Encoding
ENCODING_MASKED_256: Encoding

class Request(_message.Message):
    __slots__ = ("study", "attempt", "round", "agreement", "design_hash", "recipient", "consent", "open", "count", "tell", "compute", "verdict", "close")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    DESIGN_HASH_FIELD_NUMBER: _ClassVar[int]
    RECIPIENT_FIELD_NUMBER: _ClassVar[int]
    CONSENT_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TELL_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    study: str
    attempt: int
    round: int
    agreement: Agreement
    design_hash: bytes
    recipient: str
    consent: Consent
    open: Open
    count: Count
    tell: Tell
    compute: Compute
    verdict: Verdict
    close: Close
    def __init__(self, study: _Optional[str] = ..., attempt: _Optional[int] = ..., round: _Optional[int] = ..., agreement: _Optional[_Union[Agreement, _Mapping]] = ..., design_hash: _Optional[bytes] = ..., recipient: _Optional[str] = ..., consent: _Optional[_Union[Consent, _Mapping]] = ..., open: _Optional[_Union[Open, _Mapping]] = ..., count: _Optional[_Union[Count, _Mapping]] = ..., tell: _Optional[_Union[Tell, _Mapping]] = ..., compute: _Optional[_Union[Compute, _Mapping]] = ..., verdict: _Optional[_Union[Verdict, _Mapping]] = ..., close: _Optional[_Union[Close, _Mapping]] = ...) -> None: ...

class Consent(_message.Message):
    __slots__ = ("study", "sites")
    class SitesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    STUDY_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    study: Open
    sites: _containers.ScalarMap[str, str]
    def __init__(self, study: _Optional[_Union[Open, _Mapping]] = ..., sites: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("analysis", "analyst", "certificate", "signature", "stage")
    ANALYSIS_FIELD_NUMBER: _ClassVar[int]
    ANALYST_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    analysis: _analysis_pb2.Analysis
    analyst: str
    certificate: bytes
    signature: bytes
    stage: _analysis_pb2.Stage
    def __init__(self, analysis: _Optional[_Union[_analysis_pb2.Analysis, _Mapping]] = ..., analyst: _Optional[str] = ..., certificate: _Optional[bytes] = ..., signature: _Optional[bytes] = ..., stage: _Optional[_Union[_analysis_pb2.Stage, _Mapping]] = ...) -> None: ...

class Agreement(_message.Message):
    __slots__ = ("design", "peers", "lead", "matrices")
    DESIGN_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    LEAD_FIELD_NUMBER: _ClassVar[int]
    MATRICES_FIELD_NUMBER: _ClassVar[int]
    design: _analysis_pb2.Design
    peers: _containers.RepeatedCompositeFieldContainer[Peer]
    lead: str
    matrices: bool
    def __init__(self, design: _Optional[_Union[_analysis_pb2.Design, _Mapping]] = ..., peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ..., lead: _Optional[str] = ..., matrices: _Optional[bool] = ...) -> None: ...

class Peer(_message.Message):
    __slots__ = ("certificate", "key", "table_version", "signature", "has_rows", "limits")
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TABLE_VERSION_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    HAS_ROWS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    certificate: bytes
    key: bytes
    table_version: str
    signature: bytes
    has_rows: bool
    limits: Limits
    def __init__(self, certificate: _Optional[bytes] = ..., key: _Optional[bytes] = ..., table_version: _Optional[str] = ..., signature: _Optional[bytes] = ..., has_rows: _Optional[bool] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("min_rows", "min_cell", "min_tail")
    MIN_ROWS_FIELD_NUMBER: _ClassVar[int]
    MIN_CELL_FIELD_NUMBER: _ClassVar[int]
    MIN_TAIL_FIELD_NUMBER: _ClassVar[int]
    min_rows: int
    min_cell: int
    min_tail: float
    def __init__(self, min_rows: _Optional[int] = ..., min_cell: _Optional[int] = ..., min_tail: _Optional[float] = ...) -> None: ...

class Count(_message.Message):
    __slots__ = ("judging",)
    JUDGING_FIELD_NUMBER: _ClassVar[int]
    judging: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, judging: _Optional[_Iterable[str]] = ...) -> None: ...

class Tell(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Compute(_message.Message):
    __slots__ = ("statistic", "quantities", "basis", "encoding", "shown")
    STATISTIC_FIELD_NUMBER: _ClassVar[int]
    QUANTITIES_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    statistic: _statistics_pb2.Statistic
    quantities: _containers.RepeatedCompositeFieldContainer[_array_pb2.Quantity]
    basis: _statistics_pb2.Basis
    encoding: Encoding
    shown: bool
    def __init__(self, statistic: _Optional[_Union[_statistics_pb2.Statistic, _Mapping]] = ..., quantities: _Optional[_Iterable[_Union[_array_pb2.Quantity, _Mapping]]] = ..., basis: _Optional[_Union[_statistics_pb2.Basis, _Mapping]] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., shown: _Optional[bool] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Close(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Reply(_message.Message):
    __slots__ = ("study", "attempt", "round", "design_hash", "outbox", "opened", "values", "accepted", "refusal", "failure", "waiting", "needs_counts", "too_far", "lost", "told", "unjudged")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    DESIGN_HASH_FIELD_NUMBER: _ClassVar[int]
    OUTBOX_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    NEEDS_COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOO_FAR_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    TOLD_FIELD_NUMBER: _ClassVar[int]
    UNJUDGED_FIELD_NUMBER: _ClassVar[int]
    study: str
    attempt: int
    round: int
    design_hash: bytes
    outbox: _containers.RepeatedCompositeFieldContainer[Sealed]
    opened: Opened
    values: bytes
    accepted: Accepted
    refusal: Refusal
    failure: Failure
    waiting: Waiting
    needs_counts: NeedsCounts
    too_far: TooFar
    lost: Lost
    told: Told
    unjudged: Unjudged
    def __init__(self, study: _Optional[str] = ..., attempt: _Optional[int] = ..., round: _Optional[int] = ..., design_hash: _Optional[bytes] = ..., outbox: _Optional[_Iterable[_Union[Sealed, _Mapping]]] = ..., opened: _Optional[_Union[Opened, _Mapping]] = ..., values: _Optional[bytes] = ..., accepted: _Optional[_Union[Accepted, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., waiting: _Optional[_Union[Waiting, _Mapping]] = ..., needs_counts: _Optional[_Union[NeedsCounts, _Mapping]] = ..., too_far: _Optional[_Union[TooFar, _Mapping]] = ..., lost: _Optional[_Union[Lost, _Mapping]] = ..., told: _Optional[_Union[Told, _Mapping]] = ..., unjudged: _Optional[_Union[Unjudged, _Mapping]] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("dot", "columns", "has_rows", "variables", "offer", "needs_counts", "lead_size", "matrices_allowed", "dropped", "dropped_withheld", "frozen", "held", "catalogue")
    DOT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HAS_ROWS_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    NEEDS_COUNTS_FIELD_NUMBER: _ClassVar[int]
    LEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    MATRICES_ALLOWED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_WITHHELD_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    dot: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedCompositeFieldContainer[ColumnType]
    has_rows: bool
    variables: _containers.RepeatedCompositeFieldContainer[_analysis_pb2.Variable]
    offer: Peer
    needs_counts: NeedsCounts
    lead_size: int
    matrices_allowed: bool
    dropped: int
    dropped_withheld: bool
    frozen: float
    held: _containers.RepeatedCompositeFieldContainer[Refusal]
    catalogue: Catalogue
    def __init__(self, dot: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[_Union[ColumnType, _Mapping]]] = ..., has_rows: _Optional[bool] = ..., variables: _Optional[_Iterable[_Union[_analysis_pb2.Variable, _Mapping]]] = ..., offer: _Optional[_Union[Peer, _Mapping]] = ..., needs_counts: _Optional[_Union[NeedsCounts, _Mapping]] = ..., lead_size: _Optional[int] = ..., matrices_allowed: _Optional[bool] = ..., dropped: _Optional[int] = ..., dropped_withheld: _Optional[bool] = ..., frozen: _Optional[float] = ..., held: _Optional[_Iterable[_Union[Refusal, _Mapping]]] = ..., catalogue: _Optional[_Union[Catalogue, _Mapping]] = ...) -> None: ...

class ColumnType(_message.Message):
    __slots__ = ("name", "type", "problem", "numbered")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    NUMBERED_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    problem: str
    numbered: bool
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., problem: _Optional[str] = ..., numbered: _Optional[bool] = ...) -> None: ...

class Catalogue(_message.Message):
    __slots__ = ("columns", "dictionary")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DICTIONARY_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    dictionary: _description_pb2.Dictionary
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., dictionary: _Optional[_Union[_description_pb2.Dictionary, _Mapping]] = ...) -> None: ...

class Told(_message.Message):
    __slots__ = ("unnamed", "table_rows", "missing", "fullest")
    class MissingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    UNNAMED_FIELD_NUMBER: _ClassVar[int]
    TABLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    FULLEST_FIELD_NUMBER: _ClassVar[int]
    unnamed: _containers.RepeatedCompositeFieldContainer[_analysis_pb2.Design]
    table_rows: int
    missing: _containers.ScalarMap[str, int]
    fullest: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, unnamed: _Optional[_Iterable[_Union[_analysis_pb2.Design, _Mapping]]] = ..., table_rows: _Optional[int] = ..., missing: _Optional[_Mapping[str, int]] = ..., fullest: _Optional[_Iterable[str]] = ...) -> None: ...

class Unjudged(_message.Message):
    __slots__ = ("rows",)
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[_analysis_pb2.Rows]
    def __init__(self, rows: _Optional[_Iterable[_Union[_analysis_pb2.Rows, _Mapping]]] = ...) -> None: ...

class Accepted(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("rule", "term", "reason", "remedy", "columns", "more")
    RULE_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REMEDY_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    rule: str
    term: str
    reason: str
    remedy: str
    columns: _containers.RepeatedScalarFieldContainer[str]
    more: _containers.RepeatedCompositeFieldContainer[Refusal]
    def __init__(self, rule: _Optional[str] = ..., term: _Optional[str] = ..., reason: _Optional[str] = ..., remedy: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ..., more: _Optional[_Iterable[_Union[Refusal, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("exit_status", "message")
    EXIT_STATUS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    exit_status: int
    message: str
    def __init__(self, exit_status: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class Waiting(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class NeedsCounts(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TooFar(_message.Message):
    __slots__ = ("null_model", "undefined")
    NULL_MODEL_FIELD_NUMBER: _ClassVar[int]
    UNDEFINED_FIELD_NUMBER: _ClassVar[int]
    null_model: bool
    undefined: bool
    def __init__(self, null_model: _Optional[bool] = ..., undefined: _Optional[bool] = ...) -> None: ...

class Lost(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Sealed(_message.Message):
    __slots__ = ("sender", "recipient", "round", "ciphertext")
    SENDER_FIELD_NUMBER: _ClassVar[int]
    RECIPIENT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    CIPHERTEXT_FIELD_NUMBER: _ClassVar[int]
    sender: str
    recipient: str
    round: int
    ciphertext: bytes
    def __init__(self, sender: _Optional[str] = ..., recipient: _Optional[str] = ..., round: _Optional[int] = ..., ciphertext: _Optional[bytes] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("masked", "unnamed", "padding", "seed")
    class MaskedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    MASKED_FIELD_NUMBER: _ClassVar[int]
    UNNAMED_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    masked: _containers.ScalarMap[str, bytes]
    unnamed: _analysis_pb2.Design
    padding: bytes
    seed: bytes
    def __init__(self, masked: _Optional[_Mapping[str, bytes]] = ..., unnamed: _Optional[_Union[_analysis_pb2.Design, _Mapping]] = ..., padding: _Optional[bytes] = ..., seed: _Optional[bytes] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("replies", "total", "bytes", "signatures", "certificates")
    class RepliesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Reply
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Reply, _Mapping]] = ...) -> None: ...
    class SignaturesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class CertificatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    SIGNATURES_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATES_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.MessageMap[str, Reply]
    total: _array_pb2.Array
    bytes: int
    signatures: _containers.ScalarMap[str, bytes]
    certificates: _containers.ScalarMap[str, bytes]
    def __init__(self, replies: _Optional[_Mapping[str, Reply]] = ..., total: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., bytes: _Optional[int] = ..., signatures: _Optional[_Mapping[str, bytes]] = ..., certificates: _Optional[_Mapping[str, bytes]] = ...) -> None: ...
