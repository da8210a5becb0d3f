from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor

class QuantileSplit(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Ballot(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DualAscent(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class BlockSplit(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SurrogateValidation(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
