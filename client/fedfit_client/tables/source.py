"""Where a table is, and the settings for reading it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.settings import Amount, Switch, Text, checked
from fedfit_common.spelling import name_key

from .folders import files_under, is_parquet

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".csv.gz", ".tsv.gz"), "CSV"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "Excel"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"), "Stata, SAS or SPSS"),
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
_Texts = tuple[str, ...]
_Mark = Annotated[str, Meta(pattern=r"^[.,]\Z")]
_Lines = Annotated[int, Meta(ge=0, lt=2**31)]


@dataclass(frozen=True)
class Source:
    """The fields are the settings of docs/tables.md. None means that the operator did not say."""

    path: Annotated[Path | None, 'a path, such as "visits.csv"'] = None
    url_env: Annotated[
        Annotated[str, Meta(pattern=r"^[^\W\d]\w*\Z")] | None, 'an environment variable\'s name, such as "REGISTRY_URL"'
    ] = None
    url_file: Annotated[Path | None, "the path of a file that holds the URL"] = None
    query: Annotated[Text | None, 'a query, such as "select * from visits"'] = None
    refresh_seconds: Annotated[Amount, "a number of seconds, such as 300"] = 300.0
    delimiter: Annotated[
        Annotated[str, Meta(pattern=r'^(?!["\r\n])[\x01-\x7f]\Z')] | None, 'one character, such as ";" or "\\t"'
    ] = None
    decimal: Annotated[_Mark | None, '"." or ","'] = None
    decimals: Annotated[
        tuple[tuple[str, _Mark], ...], 'a table of columns, such as { weight = ",", height = "." }'
    ] = ()
    thousands: Annotated[Literal[",", ".", " ", "'"] | None, '",", ".", " " or "\'"'] = None
    quotes: Annotated[bool | None, "true or false"] = None
    encoding: Annotated[Text | None, 'an encoding, such as "cp1252" or "utf-16"'] = None
    skip_rows: Annotated[_Lines | None, "a count of lines, such as 2"] = None
    skip_footer: Annotated[_Lines | None, "a count of rows, such as 1"] = None
    names: Annotated[_Texts, 'a list of column names, such as ["age", "sex"]'] = ()
    sheet: Annotated[Text | Annotated[int, Meta(ge=1, lt=2**31)] | None, "a sheet's name, or its place from 1"] = None
    missing: Annotated[_Texts, 'a list of strings, such as ["-99", "unknown"]'] = ()
    not_missing: Annotated[_Texts, 'a list of strings, such as ["NA"]'] = ()
    types: Annotated[
        tuple[tuple[str, Kind], ...], 'a table of columns, each "number", "text", "logical" or "date"'
    ] = ()
    date_format: Annotated[Annotated[str, Meta(pattern="%")] | None, 'a format, such as "%d/%m/%Y"'] = None
    merge_levels: Switch = False
    spellings: Annotated[_Texts, 'a list of levels, such as ["Male", "Female"]'] = ()
    # The only columns that a snapshot holds, or None for all.
    kept: tuple[str, ...] | None = None
    # For a table whose every row is owed an answer in its own place.
    keeps_blank_rows: bool = False

    def keeps(self, header: str) -> bool:
        return self.kept is None or name_key(header) in self._kept_keys

    def with_texts(self, names: Iterable[str]) -> Source:
        """These columns are text, unless `types` says otherwise."""
        return replace(self, types=(*((name, Kind.TEXT) for name in names), *self.types))

    @cached_property
    def _kept_keys(self) -> frozenset[str]:
        return frozenset(map(name_key, self.kept or ()))

    @classmethod
    def from_settings(cls, settings: Mapping[str, object], base: Path) -> Source:
        """Check one TOML table. Relative paths start at `base`."""
        if foreign := min(settings.keys() & _KNOWN_ELSEWHERE_AS.keys(), default=""):
            raise BadInput(f"`{foreign}` is not a table setting. Did you mean `{_KNOWN_ELSEWHERE_AS[foreign]}`?")
        pairs = {key: list(value.items()) if isinstance(value, Mapping) else value for key, value in settings.items()}
        values = checked(cls, pairs, "For a table")
        for key in values.keys() & {"path", "url_file"}:
            if "://" in str(settings[key]) or not str(settings[key]).strip():
                raise BadInput(
                    f"For a table, `{key}` must be a local path. Put a database's URL in `url_env` or `url_file`."
                )
            values[key] = (base / values[key].expanduser()).absolute()
        source = cls(**values)
        if Kind.EMPTY in dict(source.types).values():
            raise BadInput('For a table, each of `types` is "number", "text", "logical" or "date".')
        try:
            "".encode(source.encoding or "ascii")
        except LookupError, ValueError:
            raise BadInput('For a table, `encoding` must be an encoding, such as "cp1252" or "utf-16".') from None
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
