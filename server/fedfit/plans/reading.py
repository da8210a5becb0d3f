"""A plan's file as typed entries. docs/plans.md gives the format."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, Unpack

from fedfit.studies.requests import (
    DEFAULT_METHODS,
    Options,
    build_analysis,
    build_comparison,
    build_description,
    build_follow_up,
    build_proposal,
    term_names,
)
from fedfit_common.errors import BadInput
from fedfit_common.files import read_toml
from fedfit_common.formula import parse_formula, suggest, to_wire
from fedfit_common.studies.entries import MOST_ENTRIES, OPEN_OPTIONS
from fedfit_common.wire.v1.analysis_pb2 import Analysis, PlanEntry

FORMAT = 1
KEYS = ("format", "purpose", "study", "dictionaries")
COMMANDS = ("fit", "compare", "describe", "validate", "heterogeneity")
# Stands in for an open option's number. Every such option allows it.
EXAMPLE = {"seed": 1} | dict.fromkeys(("lambda", "alpha", "tau", "rho"), 0.5)

Settings = dict[str, Any]


def proposal_from(path: Path, *, fresh: bool = False, **options: Unpack[Options]) -> Analysis:
    entries, purpose = read_plan(path)
    return build_proposal(entries, fresh, **(options | Options(purpose=options.get("purpose") or purpose)))


def read_plan(path: Path) -> tuple[list[PlanEntry], str]:
    """Its entries, and its purpose."""
    document = read_toml(path)
    for key in document.keys() - set(KEYS):
        raise BadInput(f"In {path}, `{key}` is not a setting.{suggest(key, KEYS)} Each study begins with [[study]].")
    if document.get("format") != FORMAT:
        raise BadInput(f"{path} needs `format = {FORMAT}` on its first line. If it has a later format, upgrade fedfit.")
    studies, dictionaries = document.get("study"), document.get("dictionaries", {})
    if not (studies and isinstance(studies, list) and all(isinstance(each, dict) for each in studies)):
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
        except (TypeError, ValueError, AttributeError) as error:
            advice = "Put text in quotes, and numbers, true and false without."
            raise BadInput(
                f"In {path}, in the study `{name}`, a value has the wrong type ({error}). {advice}"
            ) from None
        if sum(map(len, by_name.values())) > MOST_ENTRIES:
            raise BadInput(f"{path} has more than {MOST_ENTRIES:,} studies, with all their alternatives. Use fewer.")
    return [entry for entries in by_name.values() for entry in entries], str(document.get("purpose", ""))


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
    if (command := settings.pop("command", "fit")) not in COMMANDS:
        raise BadInput(f"`command` must be one of {', '.join(COMMANDS)}.{suggest(str(command), COMMANDS)}")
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
    optional = [parse_formula(f"y ~ {each}", in_plan=True).right for each in term_names(settings.pop("optional", None))]
    left_open = [key for key in OPEN_OPTIONS if settings.get(key) == "?"]
    settings |= {key: EXAMPLE[key] for key in left_open}
    study = _study(
        command, {{"lambda": "lambda_", "list": "list_only"}.get(key, key): v for key, v in settings.items()}
    )
    return [PlanEntry(name=name, study=study, optional=map(to_wire, optional), open=left_open)]


def _study(command: str, options: Settings) -> Analysis:
    if command == "describe":
        return build_description(options.pop("columns", None), True, **options)
    if "formula" not in options:
        raise BadInput('It needs a formula, as in formula = "died ~ age + sex".')
    if command == "compare":
        return build_comparison(options.pop("formula"), options.pop("methods", DEFAULT_METHODS), True, **options)
    return build_analysis(options.pop("formula"), True, **options)
