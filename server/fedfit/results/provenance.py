"""What every study's result says of where it came from."""

from typing import Any

from fedfit.results.tabular import JSON_FORMAT
from fedfit_common.formula import formula_from_wire, render
from fedfit_common.text import size_in_words
from fedfit_common.wire.rounds import FEWEST_MASKED_SITES
from fedfit_common.wire.v1.result_pb2 import Result


def formula_of(result: Result) -> str:
    return render(formula_from_wire(result.analysis.model.formula))


def provenance(result: Result) -> dict[str, Any]:
    return {
        "format": JSON_FORMAT,
        "study": result.study,
        "formula": formula_of(result),
        "sites": list(result.sites),
        "sites_without_rows": list(result.sites_without_rows),
        "masked": result.masked,
        "bindings": [{"sites": list(each.sites), "columns": list(each.columns)} for each in result.bindings],
        "rounds": result.rounds,
        "bytes": result.bytes,
        "seconds": result.seconds,
        "audit_hash": result.audit_hash,
    }


def closing_remarks(result: Result) -> list[str]:
    remarks = []
    if result.sites_without_rows:
        remarks.append(f"No usable rows at: {', '.join(result.sites_without_rows)}.")
    if not result.masked:
        few = len(result.sites) < FEWEST_MASKED_SITES
        why = f"fewer than {FEWEST_MASKED_SITES} sites have rows" if few else "the analysis needs each site's own sums"
        remarks.append(f"Not masked: {why}, so each site was judged alone.")
    verb = "would" if result.analysis.dry_run else "will"
    for each in result.bindings:
        columns = ", ".join(each.columns[:8]) + f" and {len(each.columns) - 8:,} more" * (len(each.columns) > 8)
        remarks.append(f"Binding: {', '.join(each.sites)} {verb} release {columns} only all together.")
    cost = f"{result.rounds} rounds, {size_in_words(result.bytes)}, {result.seconds:.2f} s"
    return [*remarks, f"Study {result.study}: {cost}"]
