"""Settings from a file or a caller, checked against a class's annotations.

A setting is declared as `Annotated[TYPE, "what it must be, in words"]`, and msgspec checks the type.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import msgspec

from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest

Switch = Annotated[bool, "true or false"]
Count = Annotated[int, msgspec.Meta(ge=1), "a whole number, 1 or more"]
Amount = Annotated[float, msgspec.Meta(ge=0), "a number, 0 or more"]
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


def checked(declared: type, given: Mapping[str, object], where: str) -> dict[str, Any]:
    """The given values, as their declared types. `where` begins an error's message."""
    hints = declarations(declared)
    for key in given:
        check_known(key, hints, where)
    words = {key: [each for each in hints[key].__metadata__ if isinstance(each, str)][-1] for key in given}
    return {
        key: converted(value, hints[key], f"{where}, `{key}` must be {words[key]}.") for key, value in given.items()
    }


@cache
def declarations(declared: type) -> dict[str, Any]:
    hints = get_type_hints(declared, include_extras=True)
    return {key: hint for key, hint in hints.items() if hasattr(hint, "__metadata__")}


def check_known(key: str, known: Collection[str], where: str) -> None:
    if key not in known:
        hint = suggest(str(key), known) or f" Choose from {', '.join(known)}."
        raise BadInput(f"{where}, `{key}` is not a setting.{hint}")


def converted(value: object, kind: Any, complaint: str) -> Any:
    try:
        return msgspec.convert(_plain(value), kind, dec_hook=lambda _, text: Path(text))
    except msgspec.ValidationError:
        raise BadInput(complaint) from None


def _plain(value: Any) -> Any:
    """Python's callers also give paths, numpy's numbers, and any collection for a list."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return [_plain(each) for each in value] if isinstance(value, Iterable) and not isinstance(value, str) else value
