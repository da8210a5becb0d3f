"""A plan's file as typed entries. docs/plans.md gives the format."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

from fedfit.studies.requests import build_analysis, build_comparison, build_description, build_follow_up, build_proposal
from fedfit_common.errors import BadInput
from fedfit_common.files import read_toml
from fedfit_common.formula import parse_formula, suggest, to_wire
from fedfit_common.settings import checked, converted
from fedfit_common.studies.entries import MOST_ENTRIES, OPEN_OPTIONS
from fedfit_common.studies.options import (
    COMPARING,
    DESCRIBING,
    FITTING,
    FOLLOWING_UP,
    OPTIONS,
    Options,
    key_of,
    term_names,
)
from fedfit_common.wire import Analysis, PlanEntry

FORMAT = 1
# With the options that each takes.
COMMANDS = {
    "fit": FITTING,
    "compare": COMPARING,
    "describe": DESCRIBING,
    "validate": FOLLOWING_UP,
    "heterogeneity": FOLLOWING_UP,
}
# Stands in for an open option's number. Every such option allows it.
EXAMPLE = {"seed": 1} | dict.fromkeys(("lambda", "alpha", "tau", "rho"), 0.5)
NAMES = {key_of(name): name for name in OPTIONS}

Settings = dict[str, Any]


class _Document(TypedDict, total=False):
    format: Annotated[int, "a number"]
    purpose: Annotated[str, "text in quotes"]
    study: Annotated[list[Settings], "a list of studies, each of which begins with a line [[study]]"]
    dictionaries: Annotated[dict[str, Settings], "a section for each dictionary"]


def proposal_from(path: Path, *, fresh: bool = False, **options: Unpack[Options]) -> Analysis:
    entries, purpose = read_plan(path)
    return build_proposal(entries, fresh, **(options | Options(purpose=options.get("purpose") or purpose)))


def read_plan(path: Path) -> tuple[list[PlanEntry], str]:
    """Its entries, and its purpose."""
    document = checked(_Document, read_toml(path), f"In {path}")
    if document.get("format") != FORMAT:
        raise BadInput(f"{path} needs `format = {FORMAT}` on its first line. If it has a later format, upgrade fedfit.")
    studies, dictionaries = document.get("study"), document.get("dictionaries", {})
    if not studies:
        raise BadInput(f"{path} lists no study. Each begins with a line [[study]].")
    by_name: dict[str, list[PlanEntry]] = {}
    for place, settings in enumerate(studies, 1):
        name = str(settings.pop("name", f"study-{place}"))
        try:
            if name in by_name:
                raise BadInput("Another study has this name. Give it its own.")
            entries = []
            for each in _alternatives(settings):
                entries += _entries(name, _with_dictionary(each, dictionaries, path.parent), by_name)
            by_name[name] = entries
        except BadInput as error:
            raise BadInput(f"In {path}, in the study `{name}`: {error}") from None
        if sum(map(len, by_name.values())) > MOST_ENTRIES:
            raise BadInput(f"{path} has more than {MOST_ENTRIES:,} studies, with all their alternatives. Use fewer.")
    return [*entries for entries in by_name.values()], document.get("purpose", "")


def _alternatives(settings: Settings) -> Iterator[Settings]:
    choices = {}
    for key, value in settings.items():
        listed = value["any_of"] if isinstance(value, dict) and value.keys() == {"any_of"} else [value]
        if not (isinstance(listed, list) and listed):
            raise BadInput(f'`any_of` needs a list, as in {key} = {{ any_of = ["a", "b"] }}.')
        choices[key.replace("-", "_")] = listed
    if math.prod(map(len, choices.values())) > MOST_ENTRIES:
        raise BadInput(f"It has more than {MOST_ENTRIES:,} alternatives. Use fewer, or `optional` terms.")
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def _with_dictionary(settings: Settings, dictionaries: Mapping[str, Settings], folder: Path) -> Settings:
    """A dictionary is named among the plan's own, or is a file beside it."""
    if isinstance(name := settings.get("dictionary"), str):
        return settings | {"dictionary": dictionaries.get(name) or folder / name}
    return settings


def _entries(name: str, settings: Settings, earlier: Mapping[str, list[PlanEntry]]) -> list[PlanEntry]:
    """A follow-up has one for each alternative of its fit, and leaves open what that does."""
    if (command := str(settings.pop("command", "fit"))) not in COMMANDS:
        raise BadInput(f"`command` must be one of {', '.join(COMMANDS)}.{suggest(command, COMMANDS)}")
    if command in ("validate", "heterogeneity"):
        fits = earlier.get(str(settings.pop("fit", "")), [])
        if not fits or any(each.study.WhichOneof("task") for each in fits):
            raise BadInput('It needs `fit = "NAME"`, with the name of a fit above it.')
        task = command
        if command == "validate":
            task = "leave_one_out" if settings.pop("leave_one_out", False) else "validation"
        studies = (build_follow_up(task, each.study, True, **settings) for each in fits)
        return [
            PlanEntry(name=name, study=s, optional=fit.optional, open=fit.open)
            for s, fit in zip(studies, fits, strict=True)
        ]
    terms = converted(
        settings.pop("optional", []), str | list[str], '`optional` must be a list, as in ["bmi", "age:sex"].'
    )
    optional = [parse_formula(f"y ~ {each}", in_plan=True).right for each in term_names(terms)]
    left_open = [key for key in OPEN_OPTIONS if settings.get(key) == "?"]
    settings |= {key: EXAMPLE[key] for key in left_open}
    study = _study(command, {NAMES.get(key, key): value for key, value in settings.items()})
    return [PlanEntry(name=name, study=study, optional=map(to_wire, optional), open=left_open)]


def _study(command: str, options: Settings) -> Analysis:
    if command == "describe":
        return build_description(True, **options)
    if "formula" not in options:
        raise BadInput('It needs a formula, as in formula = "died ~ age + sex".')
    return (build_comparison if command == "compare" else build_analysis)(options.pop("formula"), True, **options)
