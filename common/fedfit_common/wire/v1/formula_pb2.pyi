from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Expression(_message.Message):
    __slots__ = ("nodes",)
    class Node(_message.Message):
        __slots__ = ("name", "number", "text", "logical", "unary", "chain", "call", "open")
        NAME_FIELD_NUMBER: _ClassVar[int]
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        LOGICAL_FIELD_NUMBER: _ClassVar[int]
        UNARY_FIELD_NUMBER: _ClassVar[int]
        CHAIN_FIELD_NUMBER: _ClassVar[int]
        CALL_FIELD_NUMBER: _ClassVar[int]
        OPEN_FIELD_NUMBER: _ClassVar[int]
        name: str
        number: float
        text: str
        logical: bool
        unary: str
        chain: Expression.Chain
        call: Expression.Call
        open: bool
        def __init__(self, name: _Optional[str] = ..., number: _Optional[float] = ..., text: _Optional[str] = ..., logical: _Optional[bool] = ..., unary: _Optional[str] = ..., chain: _Optional[_Union[Expression.Chain, _Mapping]] = ..., call: _Optional[_Union[Expression.Call, _Mapping]] = ..., open: _Optional[bool] = ...) -> None: ...
    class Chain(_message.Message):
        __slots__ = ("operators",)
        OPERATORS_FIELD_NUMBER: _ClassVar[int]
        operators: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, operators: _Optional[_Iterable[str]] = ...) -> None: ...
    class Call(_message.Message):
        __slots__ = ("function", "keywords")
        FUNCTION_FIELD_NUMBER: _ClassVar[int]
        KEYWORDS_FIELD_NUMBER: _ClassVar[int]
        function: str
        keywords: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, function: _Optional[str] = ..., keywords: _Optional[_Iterable[str]] = ...) -> None: ...
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[Expression.Node]
    def __init__(self, nodes: _Optional[_Iterable[_Union[Expression.Node, _Mapping]]] = ...) -> None: ...

class Formula(_message.Message):
    __slots__ = ("response", "right")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    response: Expression
    right: Expression
    def __init__(self, response: _Optional[_Union[Expression, _Mapping]] = ..., right: _Optional[_Union[Expression, _Mapping]] = ...) -> None: ...
