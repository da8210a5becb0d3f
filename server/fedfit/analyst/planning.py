"""A home's studies as a plan, and a plan as a proposal."""

import os
from collections.abc import Sequence
from pathlib import Path

from fedfit.analyst.archive import MOST_LISTED, Archive
from fedfit.plans.writing import can_be_planned, plan_text
from fedfit_common.errors import BadInput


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
