"""Studies as a plan's file. docs/plans.md gives the format."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from fedfit.archive import MOST_LISTED, Archive
from fedfit.plans.reading import FORMAT
from fedfit_common.dictionary import as_settings
from fedfit_common.errors import BadInput
from fedfit_common.formula import formula_from_wire, from_wire, render
from fedfit_common.studies import kind_of
from fedfit_common.studies.entries import content_of
from fedfit_common.wire.arrays import digest
from fedfit_common.wire.v1.analysis_pb2 import Analysis, Tuning

Settings = dict[str, Any]

PREFACE = """\
# A plan for fedfit. Send it with: fedfit propose FILE --purpose TEXT
# Each study has its command's options, and runs at all the sites unless it has `sites`. You can allow more:
#   family = { any_of = ["poisson", "negative-binomial"] }   alternatives, for any option
#   optional = ["bmi", "age:sex"]                            terms that the formula may also have
#   lambda = "?"                                             any number; in a formula or a subset, write ?50

"""


def write_plan(archive: Archive, studies: Sequence[str], out: str | os.PathLike[str] | None) -> str:
    """Of these studies or, with none named, of all. Those that failed are in it too."""
    listed = archive.studies(MOST_LISTED)
    by_name = {key: each.analysis for each in listed for key in (each.analysis.name, each.name) if key}
    for name in studies:
        if name not in by_name:
            raise BadInput(f"There is no study `{name}` of yours. `fedfit studies` lists them.")
        if not can_be_planned(by_name[name]):
            raise BadInput(f"The study {name} is not of a kind that a plan can hold. Leave it out.")
    chosen = [by_name[name] for name in studies] or [each.analysis for each in listed if can_be_planned(each.analysis)]
    text = plan_text(chosen)
    if out is not None:
        Path(out).write_text(text, "utf-8")
    return text


def can_be_planned(analysis: Analysis) -> bool:
    """Release 0.1.0 stored descriptions and follow-ups in forms that no study has now."""
    task = analysis.WhichOneof("task")
    return task in (None, "compare", "describe") or analysis.HasField("fitted")


def plan_text(studies: Sequence[Analysis]) -> str:
    """A study that was asked for twice is listed once. A follow-up brings its fit with it."""
    if not studies:
        raise BadInput("There is no study to plan. Run the script on stand-in tables first, with this --home.")
    plan = _Plan()
    for each in studies:
        plan.add(each)
    document: Settings = {"format": FORMAT, "study": plan.entries}
    if plan.dictionaries:
        document["dictionaries"] = plan.dictionaries
    return PREFACE + tomlkit.dumps(document)


class _Plan:
    def __init__(self) -> None:
        self.entries: list[Settings] = []
        self.dictionaries: dict[str, Settings] = {}
        self._names: dict[bytes, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, analysis: Analysis) -> str:
        """Gives the entry's name."""
        if (key := digest(content_of(analysis))) not in self._names:
            settings = self._settings(analysis)
            self._names[key] = name = self._new_name(analysis)
            self.entries.append({"name": name, **{name: value for name, value in settings.items() if _is_given(value)}})
        return self._names[key]

    def _new_name(self, analysis: Analysis) -> str:
        name, stem = analysis.name, analysis.name[:56] or kind_of(analysis).name
        while not name or name in self._names.values():
            self._counts[stem] += 1
            name = f"{stem}-{self._counts[stem]}"
        return name

    def _settings(self, analysis: Analysis) -> Settings:
        model, task = analysis.model, analysis.describe
        settings: Settings = {"command": "validate" if analysis.HasField("leave_one_out") else kind_of(analysis).name}
        if analysis.HasField("fitted"):
            settings |= {"fit": self.add(analysis.fitted), "leave_one_out": analysis.HasField("leave_one_out")}
        elif analysis.HasField("describe"):
            settings |= {"columns": list(task.columns), "by": task.HasField("by") and render(from_wire(task.by))}
            settings |= {"by_site": task.by_site, "own_rows": task.own_rows, "list": task.list_only}
        else:
            settings |= _fit_settings(analysis)
        usual_table = analysis.fitted.model.table or "default"
        return settings | {
            "subset": model.HasField("subset") and render(from_wire(model.subset)),
            "complete": list(model.complete),
            "dictionary": model.HasField("dictionary") and self._dictionary(as_settings(model.dictionary)),
            "table": None if model.table == usual_table else model.table,
            "sites": None if analysis.default_sites else list(analysis.sites),
        }

    def _dictionary(self, settings: Settings) -> str:
        if settings not in self.dictionaries.values():
            self.dictionaries[f"other-{len(self.dictionaries)}" if self.dictionaries else "main"] = settings
        return next(name for name, each in self.dictionaries.items() if each == settings)


def _fit_settings(analysis: Analysis) -> Settings:
    model = analysis.model
    return {
        "formula": render(formula_from_wire(model.formula)),
        "methods": ["newton", *analysis.compare.methods] if analysis.HasField("compare") else None,
        "family": None if model.family == "gaussian" else model.family,
        "link": model.link,
        "tau": model.tau or None,
        "ties": model.ties,
        "weights": model.weights,
        "method": None if analysis.method == "newton" else analysis.method,
        "published": analysis.published,
        "rounds": analysis.rounds or None,
        "rho": analysis.rho or None,
        "lead": analysis.lead,
        **(_penalty_settings(analysis.penalty) if analysis.HasField("penalty") else {}),
        "folds": model.folds or None,
        "debias": analysis.debias,
        "simultaneous": analysis.simultaneous,
        "band_terms": list(analysis.band_terms),
        "draws": analysis.draws or None,
        "se": analysis.se,
        "seed": analysis.seed or None,
        "dry_run": analysis.dry_run,
    }


def _penalty_settings(tuning: Tuning) -> Settings:
    return {
        "penalty": tuning.kind,
        "lambda": tuning.lambdas[0] if len(tuning.lambdas) == 1 else list(tuning.lambdas) or tuning.choice,
        "alpha": tuning.alpha if tuning.kind == "elastic-net" else None,
        "unpenalised": list(tuning.exempt),
        "path_length": None if tuning.path_length == 50 else tuning.path_length,
    }


def _is_given(value: object) -> bool:
    return value is not None and value is not False and value not in ("", [])
