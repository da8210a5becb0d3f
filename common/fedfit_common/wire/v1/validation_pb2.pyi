from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor

class ValidationTask(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ValidationStatistic(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Validation(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HeterogeneityTask(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Heterogeneity(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
