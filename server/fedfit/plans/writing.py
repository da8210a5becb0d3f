"""Studies as a plan's file. docs/plans.md gives the format."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from fedfit.archive import MOST_LISTED, Archive
from fedfit.plans.reading import COMMANDS, FORMAT
from fedfit_common.errors import BadInput
from fedfit_common.formula import formula_from_wire, render
from fedfit_common.studies import kind_of
from fedfit_common.studies.entries import content_of
from fedfit_common.studies.options import chosen, key_of
from fedfit_common.wire import Analysis, digest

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
            self.entries.append({"name": name, **settings})
        return self._names[key]

    def _new_name(self, analysis: Analysis) -> str:
        name, stem = analysis.name, analysis.name[:56] or kind_of(analysis).name
        while not name or name in self._names.values():
            self._counts[stem] += 1
            name = f"{stem}-{self._counts[stem]}"
        return name

    def _settings(self, analysis: Analysis) -> Settings:
        command, head = kind_of(analysis).name, dict[str, Any]()
        if analysis.HasField("leave_one_out"):
            command, head = "validate", {"leave_one_out": True}
        if analysis.HasField("fitted"):
            head = {"fit": self.add(analysis.fitted), **head}
        elif analysis.model.HasField("formula"):
            head = {"formula": render(formula_from_wire(analysis.model.formula))}
        options = chosen(analysis, COMMANDS[command])
        if analysis.HasField("fitted"):  # its usual table is the fit's
            options["table"] = None if analysis.model.table == analysis.fitted.model.table else analysis.model.table
        if analysis.default_sites:
            options["sites"] = None
        if "dictionary" in options:
            options["dictionary"] = self._dictionary(options["dictionary"])
        return {
            "command": command,
            **head,
            **{key_of(name): each for name, each in options.items() if each is not None},
        }

    def _dictionary(self, settings: Settings) -> str:
        if settings not in self.dictionaries.values():
            self.dictionaries[f"other-{len(self.dictionaries)}" if self.dictionaries else "main"] = settings
        return next(name for name, each in self.dictionaries.items() if each == settings)
