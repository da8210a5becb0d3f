"""Where a table is, and the settings for reading it."""

import codecs
import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.spelling import name_key

from .folders import files_under, is_parquet

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), "CSV"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "Excel"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"), "Stata, SAS or SPSS"),
}
_TYPES = ("number", "text", "logical", "date")


@dataclass(frozen=True)
class Source:
    """The fields are the settings of docs/tables.md. None means that the operator did not say."""

    path: Path | None = None
    url_env: str | None = None
    url_file: Path | None = None
    query: str | None = None
    refresh_seconds: float = 300.0
    delimiter: str | None = None
    decimal: str | None = None
    decimals: tuple[tuple[str, str], ...] = ()
    thousands: str | None = None
    quotes: bool | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    names: tuple[str, ...] = ()
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    types: tuple[tuple[str, Kind], ...] = ()
    date_format: str | None = None
    merge_levels: bool = False
    spellings: tuple[str, ...] = ()
    # The only columns that a snapshot holds, or None for all.
    kept: tuple[str, ...] | None = None
    # For a table whose every row is owed an answer in its own place.
    keeps_blank_rows: bool = False

    def keeps(self, header: str) -> bool:
        return self.kept is None or name_key(header) in self._kept_keys

    def with_texts(self, names: Iterable[str]) -> "Source":
        """These columns are text, unless `types` says otherwise."""
        return replace(self, types=(*((name, Kind.TEXT) for name in names), *self.types))

    @cached_property
    def _kept_keys(self) -> frozenset[str]:
        return frozenset(map(name_key, self.kept or ()))

    @classmethod
    def from_settings(cls, settings: Mapping[str, object], base: Path) -> "Source":
        """Check one TOML table. Relative paths start at `base`."""
        source = cls(**{key: _setting(key, value, base) for key, value in settings.items()})
        if sum(key in settings for key in ("path", "url_env", "url_file")) != 1:
            raise BadInput("A table needs exactly one of `path`, `url_env` and `url_file`.")
        if source.path is None and source.query is None:
            raise BadInput("A database table needs a `query`.")
        if source.thousands is not None and source.thousands in (source.decimal, *dict(source.decimals).values()):
            raise BadInput("The table settings `decimal` and `thousands` must differ.")
        for key in settings:
            if key in _ONLY_FOR and source.format not in _ONLY_FOR[key]:
                raise BadInput(f"The table setting `{key}` does not apply to {source.format} sources. Remove it.")
        return source

    @property
    def format(self) -> str:
        if self.path is None:
            return "SQL"
        return "Parquet" if self.path.is_dir() else _FORMATS.get(_suffix(self.path), "CSV")


def is_table(path: Path) -> bool:
    """Whether the suffix is a table's, or the folder holds Parquet parts. Hidden and Excel lock files are not."""
    if path.name.startswith((".", "~$")):
        return False
    return any(map(is_parquet, files_under(path))) if path.is_dir() else bool(_suffix(path))


def stem(path: Path) -> str:
    return path.name[: len(path.name) - len(_suffix(path))]


def _suffix(path: Path) -> str:
    return next((suffix for suffix in _FORMATS if path.name.lower().endswith(suffix)), "")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_texts(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**31


def _is_delimiter(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n\0'


def _is_marks(value: object) -> bool:
    return isinstance(value, Mapping) and all(mark in (".", ",") for mark in value.values())


def _is_encoding(value: object) -> bool:
    try:
        return isinstance(value, str) and isinstance("".encode(codecs.lookup(value).name), bytes)
    except (LookupError, ValueError):
        return False


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "path": (lambda value: isinstance(value, Path) or _is_text(value), 'a path, such as "visits.csv"'),
    "url_env": (
        lambda value: isinstance(value, str) and value.isidentifier(),
        'the name of an environment variable, such as "REGISTRY_URL"',
    ),
    "url_file": (lambda value: _is_text(value) and "://" not in value, "the path of a file that holds the URL"),
    "query": (_is_text, 'a query, such as "select * from visits"'),
    "refresh_seconds": (lambda value: type(value) in (int, float) and value >= 0, "a number of seconds, such as 300"),
    "delimiter": (_is_delimiter, 'one character, such as ";" or "\\t"'),
    "decimal": (lambda value: value in (".", ","), '"." or ","'),
    "decimals": (_is_marks, 'a table of columns, such as { weight = ",", height = "." }'),
    "quotes": (lambda value: isinstance(value, bool), "true or false"),
    "thousands": (lambda value: value in (",", ".", " ", "'"), '",", ".", " " or "\'"'),
    "encoding": (_is_encoding, 'an encoding, such as "cp1252" or "utf-16"'),
    "skip_rows": (_is_count, "a count of lines, such as 2"),
    "skip_footer": (_is_count, "a count of rows, such as 1"),
    "names": (_is_texts, 'a list of column names, such as ["age", "sex"]'),
    "sheet": (lambda value: _is_text(value) or (_is_count(value) and value > 0), "a sheet's name, or its place from 1"),
    "missing": (_is_texts, 'a list of strings, such as ["-99", "unknown"]'),
    "not_missing": (_is_texts, 'a list of strings, such as ["NA"]'),
    "types": (lambda value: isinstance(value, Mapping), 'a table of columns, such as { stage = "text" }'),
    "date_format": (lambda value: _is_text(value) and "%" in value, 'a format, such as "%d/%m/%Y"'),
    "merge_levels": (lambda value: isinstance(value, bool), "true or false"),
    "spellings": (_is_texts, 'a list of levels, such as ["Male", "Female"]'),
}
_ONLY_FOR = {
    **dict.fromkeys(("query", "refresh_seconds"), ("SQL",)),
    **dict.fromkeys(("skip_rows", "skip_footer", "names"), ("CSV", "Excel")),
    **dict.fromkeys(("decimal", "thousands"), ("CSV", "Excel", "Parquet")),
    **dict.fromkeys(("delimiter", "decimals", "quotes"), ("CSV",)),
    "encoding": ("CSV", "Stata, SAS or SPSS"),
    "sheet": ("Excel",),
}
_KNOWN_ELSEWHERE_AS = {"sep": "delimiter", "na": "missing", "na_values": "missing", "file": "path", "url": "url_env"}


def _setting(key: str, value: Any, base: Path) -> Any:
    if key not in _RULES:
        raise BadInput(f"`{key}` is not a table setting. {_suggestion(_KNOWN_ELSEWHERE_AS.get(key, key), _RULES)}")
    valid, expected = _RULES[key]
    if not valid(value):
        raise BadInput(f"The table setting `{key}` must be {expected}.")
    if key == "path" and "://" in str(value):
        raise BadInput("The table setting `path` must be a local path. For a database, use `url_env` or `url_file`.")
    if key in ("path", "url_file"):
        return (base / Path(value).expanduser()).absolute()
    if key == "decimals":
        return tuple(value.items())
    if key == "types":
        for column, kind in value.items():
            if kind not in _TYPES:
                raise BadInput(f"`types` gives `{column}` an unknown type. {_suggestion(str(kind), _TYPES)}")
        return tuple((column, Kind(kind)) for column, kind in value.items())
    return tuple(value) if isinstance(value, list) else value


def _suggestion(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from {', '.join(choices)}."
