"""The data dictionary: read from TOML, checked on arrival, and applied to a column."""

import math
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np

from fedfit_common.columns import SITE, Column, Kind, Labels, Numbers
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, declared_levels, from_wire, names_in, parse_expression, render, suggest, to_wire
from fedfit_common.formula.factors import as_labels, translate
from fedfit_common.formula.rendering import label_of
from fedfit_common.formula.syntax import Call, is_constant, unwrap
from fedfit_common.settings import checked
from fedfit_common.spelling import name_key
from fedfit_common.wire import Dictionary

VERSION = 1
# More would be a way to choose rows, which is the job of --subset and its rules.
MOST_MISSING_CODES = 20
MOST_CODES = MOST_DERIVED = 200


class _Logical(TypedDict, total=False):
    type: Annotated[str, "text in quotes"]
    label: Annotated[str, "text in quotes"]
    expression: Annotated[str, 'text in quotes, as in "weight/height^2"']
    sites: Annotated[dict[str, dict[str, Any]], 'a table for each site, as in sites.north.name = "alter"']


class _Coding(TypedDict, total=False):
    name: Annotated[str, "text in quotes"]
    codes: Annotated[dict[str, str | float], 'a table of the site\'s values, as in { m = "male" }']


class _Date(_Logical, total=False):
    missing: Annotated[list[str], 'a list of texts, as in ["a", "b"]']


class _Text(_Date, total=False):
    levels: Annotated[list[str], 'a list of texts, as in ["a", "b"]']


class _Number(_Logical, total=False):
    levels: Annotated[list[float], "a list of numbers, as in [0, 9]"]
    range: Annotated[list[float], "a list of numbers, as in [0, 120]"]
    missing: Annotated[list[float], "a list of numbers, as in [0, 9]"]


class _Document(TypedDict, total=False):
    version: Annotated[int, "a whole number"]
    columns: Annotated[dict[str, dict[str, Any]], "a table for each column, as in [columns.age]"]


KINDS: dict[str, type] = {Kind.NUMBER: _Number, Kind.TEXT: _Text, Kind.DATE: _Date, Kind.LOGICAL: _Logical}
# Begins every error about a column's content.
MISMATCH = "The table does not match the dictionary"

Entry = Dictionary.Entry
Source = str | os.PathLike[str] | Mapping[str, Any]


def load_dictionary(source: Source) -> Dictionary:
    """From a TOML file, or from the same settings as a mapping."""
    where = "The dictionary" if isinstance(source, Mapping) else f"The dictionary {os.fspath(source)}"
    try:
        settings = source if isinstance(source, Mapping) else tomllib.loads(Path(source).read_text("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{where} cannot be read: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise BadInput(f"{where} is not valid TOML: {error}.") from None
    try:
        if (document := checked(_Document, settings, "At the top")).get("version") != VERSION:
            raise BadInput(f"This fedfit reads only `version = {VERSION}`. Put that on the first line, or upgrade.")
        dictionary = Dictionary(columns=[_entry(name, each) for name, each in document.get("columns", {}).items()])
        entries_of(dictionary)
    except BadInput as error:
        raise BadInput(f"{where} is wrong. {error}") from None
    return dictionary


def as_settings(dictionary: Dictionary) -> dict[str, Any]:
    """What `load_dictionary` reads."""

    def plain(values: Iterable[float | str]) -> list[float | str]:
        return [int(each) if isinstance(each, float) and each.is_integer() else each for each in values]

    columns = {}
    for entry in dictionary.columns:
        lists = {"levels": plain(listed(entry.levels)), "range": plain(entry.range)}
        settings: dict[str, Any] = {
            "type": entry.type,
            "label": entry.label,
            **lists,
            "missing": plain(listed(entry.missing)),
        }
        settings["expression"] = render(from_wire(entry.expression)) if entry.HasField("expression") else ""
        settings["sites"] = {site: _coding_settings(entry, each) for site, each in sorted(entry.sites.items())}
        columns[entry.name] = {key: value for key, value in settings.items() if value}
    return {"version": VERSION, "columns": columns}


def _coding_settings(entry: Entry, coding: Dictionary.Coding) -> dict[str, Any]:
    codes = {own: float(to) if entry.type == Kind.NUMBER else to for own, to in sorted(coding.codes.items())}
    return {key: value for key, value in (("name", coding.name), ("codes", codes)) if value}


def entries_of(dictionary: Dictionary) -> dict[str, Entry]:
    """By `name_key`. Sites check the message again, since it may not have come from a file."""
    entries: dict[str, Entry] = {}
    for entry in dictionary.columns:
        if fault := "it is listed twice. Remove one" if name_key(entry.name) in entries else _fault(entry):
            raise BadInput(f"In [columns.{entry.name}], {fault}.")
        entries[name_key(entry.name)] = entry
    _check_derived([each for each in dictionary.columns if each.HasField("expression")])
    return entries


def derivations(dictionary: Dictionary, names: Iterable[str]) -> dict[str, Expr]:
    """The expression of each of these columns that is derived, and of any derived ones behind those. By `name_key`."""
    wanted, found = set(map(name_key, names)), {}
    for entry in reversed(dictionary.columns):
        if entry.HasField("expression") and name_key(entry.name) in wanted:
            found[name_key(entry.name)] = expression = from_wire(entry.expression)
            wanted.update(map(name_key, names_in(expression)))
    return found


def own_columns(dictionary: Dictionary, site: str, name: str) -> list[str]:
    """Those of the site's table that stand behind one of the consortium's."""
    derived = derivations(dictionary, [name])
    names = [each for each in (name, *(*names_in(each) for each in derived.values())) if name_key(each) not in derived]
    renamed = {name_key(each.name): each.sites[site].name for each in dictionary.columns if site in each.sites}
    return [renamed.get(name_key(each)) or each for each in names]


def check_sites(dictionary: Dictionary, members: Collection[str]) -> None:
    """A misspelt site would go without its own names and codes."""
    for entry in dictionary.columns:
        if site := min(set(entry.sites) - set(members), default=""):
            raise BadInput(
                f"The dictionary's [columns.{entry.name}] names a site `{site}`, and there is none."
                f"{suggest(site, members)} Correct it, or remove it."
            )


def harmonising_words(entry: Entry) -> list[str]:
    """How the column comes about, unless every site holds it as it is."""
    words = [f"{entry.name} is {render(from_wire(entry.expression))}"] if entry.HasField("expression") else []
    for site, coding in sorted(entry.sites.items()):
        codes = ", ".join(f"{own} as {to}" for own, to in sorted(coding.codes.items()))
        words.append(f"{entry.name} at {site} is {coding.name or entry.name}{f' with {codes}' if codes else ''}")
    return words


def listed(values: Dictionary.Values) -> list[float | str]:
    return [*values.numbers, *values.texts]


def level_names(entry: Entry) -> list[str]:
    """Those listed, or else those that its expression declares."""
    if entry.HasField("expression") and not listed(entry.levels):
        return list(declared_levels(from_wire(entry.expression)) or ())
    return [label_of(each) for each in listed(entry.levels)]


def constrains(entry: Entry) -> bool:
    return bool(listed(entry.levels) or listed(entry.missing) or entry.range)


def kind_under(kind: Kind, entry: Entry | None) -> Kind:
    """A site may happen to hold only the numbers among listed levels such as "0", "1" and "2+"."""
    return Kind.TEXT if kind is Kind.NUMBER and entry and any(map(str.isdigit, entry.levels.texts)) else kind


def conform(column: Column, entry: Entry) -> Column:
    """The column with its missing codes made missing. An error never quotes a value."""
    if column.missing().all():
        return column
    if isinstance(column, Numbers) and kind_under(Kind.NUMBER, entry) is Kind.TEXT:
        column = as_labels(column)
    if isinstance(column, Labels) and entry.type in (Kind.TEXT, Kind.DATE):
        return _conform_text(column, entry)
    if isinstance(column, Numbers) and entry.type == (Kind.LOGICAL if column.logical else Kind.NUMBER):
        return _conform_numbers(column, entry)
    raise wrong_type(entry)


def wrong_type(entry: Entry) -> BadInput:
    if entry.HasField("expression"):
        return BadInput(
            f"The dictionary's expression for `{entry.name}` is not of type {entry.type}. Correct its `type`."
        )
    return BadInput(
        f"{MISMATCH}: `{entry.name}` is not of type {entry.type}. Correct the dictionary; "
        "or the site can set `types` or `missing` in its table's settings."
    )


def _conform_text(column: Labels, entry: Entry) -> Labels:
    if missing := set(entry.missing.texts):
        codes = [-1 if level in missing else code for code, level in enumerate(column.levels)]
        column = replace(column, codes=translate(column.codes, codes))
    allowed = set(entry.levels.texts)
    if allowed and (translate(column.codes, [level not in allowed for level in column.levels]) == 1).any():
        raise outside(entry, "levels")
    return column


def _conform_numbers(column: Numbers, entry: Entry) -> Numbers:
    if entry.missing.numbers:
        column = Numbers(np.where(np.isin(column.values, list(entry.missing.numbers)), np.nan, column.values))
    if entry.levels.numbers and not (np.isin(column.values, list(entry.levels.numbers)) | column.missing()).all():
        raise outside(entry, "levels")
    if entry.range and ((column.values < entry.range[0]) | (column.values > entry.range[1])).any():
        raise outside(entry, "range")
    return column


def outside(entry: Entry, key: str) -> BadInput:
    return BadInput(
        f"{MISMATCH}: `{entry.name}` has a value outside its `{key}`. Change `{key}` or `missing` in the dictionary, "
        "or have the site correct its table; `fedfit-site check --dictionary FILE` there lists every mismatch."
    )


def _entry(name: str, settings: Mapping[str, Any]) -> Entry:
    where, kind = f"In [columns.{name}]", settings.get("type")
    if not isinstance(kind, str) or kind not in KINDS:
        raise BadInput(f"{where}, give a `type`: {', '.join(KINDS)}. A factor is a number or text with `levels`.")
    given = checked(KINDS[kind], settings, f"{where}, for a {kind} column")
    field = "numbers" if kind == Kind.NUMBER else "texts"
    lists: dict[str, Any] = {key: Dictionary.Values(**{field: given.get(key, ())}) for key in ("levels", "missing")}
    sites = {site: _coding(each, f"{where}, for the site {site}") for site, each in given.pop("sites", {}).items()}
    if "expression" in given:
        try:
            given["expression"] = to_wire(parse_expression(given["expression"]))
        except BadInput as error:
            raise BadInput(f"{where}, the `expression` cannot be read. {error}") from None
    return Entry(name=name, sites=sites, **(given | lists))


def _coding(settings: Mapping[str, Any], where: str) -> Dictionary.Coding:
    given = checked(_Coding, settings, where)
    codes = {own: label_of(to) for own, to in given.get("codes", {}).items()}
    return Dictionary.Coding(name=given.get("name", ""), codes=codes)


def _check_derived(derived: Sequence[Entry]) -> None:
    if len(derived) > MOST_DERIVED:
        raise BadInput(f"More than {MOST_DERIVED} columns are derived. Split the dictionary.")
    undefined = {SITE, *(name_key(each.name) for each in derived)}
    for entry in derived:
        expression, where = from_wire(entry.expression), f"In [columns.{entry.name}]"
        if entry.sites or entry.type == Kind.DATE or is_constant(expression):
            raise BadInput(f"{where}, an `expression` must use a column, and cannot be a date or go with `sites`.")
        if isinstance(expression, Call) and expression.function in ("ns", "poly"):
            raise BadInput(f"{where}, the `expression` makes several columns. Write it in the formula instead.")
        is_choice = isinstance(inner := unwrap(expression), Call) and inner.function == "ifelse"
        if entry.type == Kind.TEXT and not (is_choice or level_names(entry)):
            raise BadInput(
                f"{where}, the `expression` does not say which levels it has. List them, in order, in `levels`."
            )
        for name in (each for each in names_in(expression) if name_key(each) in undefined):
            raise BadInput(
                f"{where}, the `expression` cannot use `{name}`: only tables' columns, and those derived above it."
            )
        undefined.remove(name_key(entry.name))


def _fault(entry: Entry) -> str:
    levels, missing = listed(entry.levels), listed(entry.missing)
    if entry.type not in KINDS:
        return f"`type` must be one of {', '.join(KINDS)}"
    if name_key(entry.name) == "site":
        return "the name is that of the factor which every site fills itself. Remove it"
    if not all(map(math.isfinite, [*entry.levels.numbers, *entry.missing.numbers])):
        return "`levels` and `missing` must be finite. Remove inf and nan"
    if entry.range and not (len(entry.range) == 2 and entry.range[0] <= entry.range[1]):
        return "`range` must be [lowest, highest], as in [0, 120] or [0, inf]"
    if len(set(level_names(entry))) < len(levels):
        return "a level is listed twice. Remove one"
    if set(levels) & set(missing):
        return "a value is in both `levels` and `missing`. Remove it from one"
    if len(missing) > MOST_MISSING_CODES:
        return f"`missing` has more than {MOST_MISSING_CODES} codes. Choose rows with --subset instead"
    for site, coding in sorted(entry.sites.items()):
        if coding.codes and not (levels and len(coding.codes) <= MOST_CODES):
            return f"the `codes` of {site} need the column's `levels`, and can be at most {MOST_CODES}"
        if odd := min(set(coding.codes.values()) - set(map(label_of, [*levels, *missing])), default=""):
            return f"the `codes` of {site} give `{odd}`, which is not among `levels` or `missing`. Add it there"
    return ""
