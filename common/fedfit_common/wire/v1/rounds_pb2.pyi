from fedfit_common.wire.v1 import analysis_pb2 as _analysis_pb2
from fedfit_common.wire.v1 import array_pb2 as _array_pb2
from fedfit_common.wire.v1 import statistics_pb2 as _statistics_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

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
    __slots__ = ("study", "attempt", "round", "agreement", "design_hash", "open", "count", "compute", "verdict", "close")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    DESIGN_HASH_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    study: str
    attempt: int
    round: int
    agreement: Agreement
    design_hash: bytes
    open: Open
    count: Count
    compute: Compute
    verdict: Verdict
    close: Close
    def __init__(self, study: _Optional[str] = ..., attempt: _Optional[int] = ..., round: _Optional[int] = ..., agreement: _Optional[_Union[Agreement, _Mapping]] = ..., design_hash: _Optional[bytes] = ..., open: _Optional[_Union[Open, _Mapping]] = ..., count: _Optional[_Union[Count, _Mapping]] = ..., compute: _Optional[_Union[Compute, _Mapping]] = ..., verdict: _Optional[_Union[Verdict, _Mapping]] = ..., close: _Optional[_Union[Close, _Mapping]] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("analysis", "analyst", "needs")
    ANALYSIS_FIELD_NUMBER: _ClassVar[int]
    ANALYST_FIELD_NUMBER: _ClassVar[int]
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    analysis: _analysis_pb2.Analysis
    analyst: str
    needs: Needs
    def __init__(self, analysis: _Optional[_Union[_analysis_pb2.Analysis, _Mapping]] = ..., analyst: _Optional[str] = ..., needs: _Optional[_Union[Needs, _Mapping]] = ...) -> None: ...

class Needs(_message.Message):
    __slots__ = ("matrices", "each", "lead", "vectors_only")
    MATRICES_FIELD_NUMBER: _ClassVar[int]
    EACH_FIELD_NUMBER: _ClassVar[int]
    LEAD_FIELD_NUMBER: _ClassVar[int]
    VECTORS_ONLY_FIELD_NUMBER: _ClassVar[int]
    matrices: bool
    each: bool
    lead: bool
    vectors_only: bool
    def __init__(self, matrices: bool = ..., each: bool = ..., lead: bool = ..., vectors_only: bool = ...) -> None: ...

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
    def __init__(self, design: _Optional[_Union[_analysis_pb2.Design, _Mapping]] = ..., peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ..., lead: _Optional[str] = ..., matrices: bool = ...) -> None: ...

class Peer(_message.Message):
    __slots__ = ("certificate", "key", "table_version", "signature")
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TABLE_VERSION_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    certificate: bytes
    key: bytes
    table_version: str
    signature: bytes
    def __init__(self, certificate: _Optional[bytes] = ..., key: _Optional[bytes] = ..., table_version: _Optional[str] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Count(_message.Message):
    __slots__ = ("judging", "row_sets")
    JUDGING_FIELD_NUMBER: _ClassVar[int]
    ROW_SETS_FIELD_NUMBER: _ClassVar[int]
    judging: _containers.RepeatedScalarFieldContainer[str]
    row_sets: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, judging: _Optional[_Iterable[str]] = ..., row_sets: _Optional[_Iterable[str]] = ...) -> None: ...

class Compute(_message.Message):
    __slots__ = ("statistic", "quantities", "basis", "encoding")
    STATISTIC_FIELD_NUMBER: _ClassVar[int]
    QUANTITIES_FIELD_NUMBER: _ClassVar[int]
    BASIS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    statistic: _statistics_pb2.Statistic
    quantities: _containers.RepeatedCompositeFieldContainer[_array_pb2.Quantity]
    basis: _statistics_pb2.Basis
    encoding: Encoding
    def __init__(self, statistic: _Optional[_Union[_statistics_pb2.Statistic, _Mapping]] = ..., quantities: _Optional[_Iterable[_Union[_array_pb2.Quantity, _Mapping]]] = ..., basis: _Optional[_Union[_statistics_pb2.Basis, _Mapping]] = ..., encoding: _Optional[_Union[Encoding, str]] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Close(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Reply(_message.Message):
    __slots__ = ("study", "attempt", "round", "design_hash", "outbox", "bindings", "opened", "values", "accepted", "refusal", "failure", "waiting", "needs_counts", "too_far", "lost")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    DESIGN_HASH_FIELD_NUMBER: _ClassVar[int]
    OUTBOX_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    NEEDS_COUNTS_FIELD_NUMBER: _ClassVar[int]
    TOO_FAR_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    study: str
    attempt: int
    round: int
    design_hash: bytes
    outbox: _containers.RepeatedCompositeFieldContainer[Sealed]
    bindings: _containers.RepeatedCompositeFieldContainer[Binding]
    opened: Opened
    values: bytes
    accepted: Accepted
    refusal: Refusal
    failure: Failure
    waiting: Waiting
    needs_counts: NeedsCounts
    too_far: TooFar
    lost: Lost
    def __init__(self, study: _Optional[str] = ..., attempt: _Optional[int] = ..., round: _Optional[int] = ..., design_hash: _Optional[bytes] = ..., outbox: _Optional[_Iterable[_Union[Sealed, _Mapping]]] = ..., bindings: _Optional[_Iterable[_Union[Binding, _Mapping]]] = ..., opened: _Optional[_Union[Opened, _Mapping]] = ..., values: _Optional[bytes] = ..., accepted: _Optional[_Union[Accepted, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., waiting: _Optional[_Union[Waiting, _Mapping]] = ..., needs_counts: _Optional[_Union[NeedsCounts, _Mapping]] = ..., too_far: _Optional[_Union[TooFar, _Mapping]] = ..., lost: _Optional[_Union[Lost, _Mapping]] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("dot", "columns", "has_rows", "variables", "offer", "needs_counts", "lead_size", "matrices_allowed", "dropped")
    DOT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HAS_ROWS_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    NEEDS_COUNTS_FIELD_NUMBER: _ClassVar[int]
    LEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    MATRICES_ALLOWED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    dot: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedCompositeFieldContainer[ColumnType]
    has_rows: bool
    variables: _containers.RepeatedCompositeFieldContainer[_analysis_pb2.Variable]
    offer: Peer
    needs_counts: NeedsCounts
    lead_size: int
    matrices_allowed: bool
    dropped: int
    def __init__(self, dot: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[_Union[ColumnType, _Mapping]]] = ..., has_rows: bool = ..., variables: _Optional[_Iterable[_Union[_analysis_pb2.Variable, _Mapping]]] = ..., offer: _Optional[_Union[Peer, _Mapping]] = ..., needs_counts: _Optional[_Union[NeedsCounts, _Mapping]] = ..., lead_size: _Optional[int] = ..., matrices_allowed: bool = ..., dropped: _Optional[int] = ...) -> None: ...

class ColumnType(_message.Message):
    __slots__ = ("name", "type")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ...) -> None: ...

class Accepted(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("rule", "term", "reason", "remedy")
    RULE_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REMEDY_FIELD_NUMBER: _ClassVar[int]
    rule: str
    term: str
    reason: str
    remedy: str
    def __init__(self, rule: _Optional[str] = ..., term: _Optional[str] = ..., reason: _Optional[str] = ..., remedy: _Optional[str] = ...) -> None: ...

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
    __slots__ = ("row_sets",)
    ROW_SETS_FIELD_NUMBER: _ClassVar[int]
    row_sets: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, row_sets: _Optional[_Iterable[str]] = ...) -> None: ...

class TooFar(_message.Message):
    __slots__ = ("null_model", "undefined")
    NULL_MODEL_FIELD_NUMBER: _ClassVar[int]
    UNDEFINED_FIELD_NUMBER: _ClassVar[int]
    null_model: bool
    undefined: bool
    def __init__(self, null_model: bool = ..., undefined: bool = ...) -> None: ...

class Lost(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Binding(_message.Message):
    __slots__ = ("sites", "columns")
    SITES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sites: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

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
    __slots__ = ("masked", "own_counts", "earlier", "withheld", "judged", "bindings", "seed")
    MASKED_FIELD_NUMBER: _ClassVar[int]
    OWN_COUNTS_FIELD_NUMBER: _ClassVar[int]
    EARLIER_FIELD_NUMBER: _ClassVar[int]
    WITHHELD_FIELD_NUMBER: _ClassVar[int]
    JUDGED_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    masked: bytes
    own_counts: _array_pb2.Array
    earlier: _containers.RepeatedCompositeFieldContainer[Binding]
    withheld: bool
    judged: bool
    bindings: _containers.RepeatedCompositeFieldContainer[Binding]
    seed: bytes
    def __init__(self, masked: _Optional[bytes] = ..., own_counts: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., earlier: _Optional[_Iterable[_Union[Binding, _Mapping]]] = ..., withheld: bool = ..., judged: bool = ..., bindings: _Optional[_Iterable[_Union[Binding, _Mapping]]] = ..., seed: _Optional[bytes] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("replies", "total", "bytes")
    class RepliesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Reply
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Reply, _Mapping]] = ...) -> None: ...
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.MessageMap[str, Reply]
    total: _array_pb2.Array
    bytes: int
    def __init__(self, replies: _Optional[_Mapping[str, Reply]] = ..., total: _Optional[_Union[_array_pb2.Array, _Mapping]] = ..., bytes: _Optional[int] = ...) -> None: ...
