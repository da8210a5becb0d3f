"""What every study's result says of where it came from."""

import time
from typing import Any

from fedfit.results.tabular import JSON_FORMAT
from fedfit_common.errors import FedfitError, error_for
from fedfit_common.formula import formula_from_wire, render
from fedfit_common.rounds import FEWEST_MASKED_SITES
from fedfit_common.text import size_in_words
from fedfit_common.wire import Result


def formula_of(result: Result) -> str:
    return render(formula_from_wire(result.analysis.model.formula))


def parts_of(result: Result) -> dict[str, Result | FedfitError]:
    """Each has the whole study's id and hash."""
    parts: dict[str, Result | FedfitError] = {}
    for each in result.parts:
        if each.HasField("result"):
            parts[each.name] = own = Result(study=result.study, audit_hash=result.audit_hash)
            own.MergeFrom(each.result)
        else:
            parts[each.name] = error_for(each.failure.exit_status, each.failure.message)
    return parts


def provenance(result: Result) -> dict[str, Any]:
    formula = {"formula": formula_of(result)} if result.analysis.model.HasField("formula") else {}
    return {
        "format": JSON_FORMAT,
        "study": result.study,
        "name": result.analysis.name or None,
        **formula,
        "sites": list(result.sites),
        "sites_without_rows": list(result.sites_without_rows),
        "masked": result.masked,
        "frozen": _day(result.frozen) if result.frozen else None,
        "rounds": result.rounds,
        "bytes": result.bytes,
        "seconds": result.seconds,
        "audit_hash": result.audit_hash,
    }


def dropped_rows(result: Result) -> int | None:
    return None if result.dropped_withheld else result.rows_dropped


def closing_remarks(result: Result) -> list[str]:
    remarks = []
    if result.sites_without_rows:
        cause = "incomplete or outside the subset" if result.analysis.model.HasField("subset") else "incomplete"
        remarks.append(f"No usable rows at: {', '.join(result.sites_without_rows)}. Every row there is {cause}.")
    if not result.masked:
        few = len(result.sites) < FEWEST_MASKED_SITES
        why = f"fewer than {FEWEST_MASKED_SITES} sites have rows" if few else "the analysis needs each site's own sums"
        remarks.append(f"Not masked: {why}, so each site was judged alone.")
    return [*remarks, *last_lines(result)]


def last_lines(result: Result) -> list[str]:
    frozen = [f"The rows are those frozen for the plan on {_day(result.frozen)}."] if result.frozen else []
    name = f" ({result.analysis.name})" if result.analysis.name else ""
    rounds = f"{result.rounds} round{'' if result.rounds == 1 else 's'}"
    return [*frozen, f"Study {result.study}{name}: {rounds}, {size_in_words(result.bytes)}, {result.seconds:.2f} s"]


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
