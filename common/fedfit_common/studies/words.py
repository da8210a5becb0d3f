"""A study on one line, for people."""

from collections.abc import Collection

from fedfit_common.formula import formula_from_wire, from_wire, render
from fedfit_common.model import named_columns, row_options
from fedfit_common.wire.v1.analysis_pb2 import Analysis


def in_words(analysis: Analysis, left_open: Collection[str] = ()) -> str:
    """`left_open` names the options to which a plan's entry allows any number."""
    match analysis.WhichOneof("task"):
        case "describe":
            words = [_description(analysis), *row_options(analysis.model)]
        case "compare":
            words = [f"compare newton, {', '.join(analysis.compare.methods)} on {_fit(analysis, left_open)}"]
        case "validation" | "heterogeneity" | "leave_one_out" as task:
            verb = {"validation": "validate", "heterogeneity": "fit at each site alone"}.get(task)
            fit = _fit(analysis.fitted if analysis.HasField("fitted") else analysis, left_open)
            words = [f"{verb or 'validate, leaving out each site in turn'}: {fit}"]
            if analysis.HasField("fitted") and analysis.model.HasField("subset"):
                words.append(f"but on the subset {render(from_wire(analysis.model.subset, in_plan=True))}")
            if analysis.HasField("fitted") and analysis.model.table != analysis.fitted.model.table:
                words.append(f"but on the table {analysis.model.table}")
        case "proposal":
            count = len({each.name for each in analysis.proposal.entries})
            words = [f"a plan of {count} {'study' if count == 1 else 'studies'}"]
        case "catalogue":
            words = ["list the served columns and any published dictionary"]
        case "description_step":
            words = [f"a step of a description of {', '.join(named_columns(analysis.model)) or 'the columns'}"]
        case _:
            words = [_fit(analysis, left_open)]
    return "; ".join(words)


def _description(analysis: Analysis) -> str:
    task = analysis.describe
    words = f"{'list' if task.list_only else 'describe'} {', '.join(task.columns or analysis.model.complete)}".strip()
    if not (task.columns or analysis.model.complete):
        words += " every served column"
    if task.HasField("by"):
        words += f", by {render(from_wire(task.by, in_plan=True))}"
    if task.by_site:
        words += ", also at each site alone"
    if task.own_rows:
        words += ", each on all its own rows"
    return words


def _fit(analysis: Analysis, left_open: Collection[str]) -> str:
    """Options at their defaults are left out."""
    model, tuning = analysis.model, analysis.penalty
    options = {
        "link": model.link,
        "tau": model.tau,
        "method": "" if analysis.method == "newton" else analysis.method,
        "lead": analysis.lead,
        "rounds": analysis.rounds,
        "rho": analysis.rho,
        "penalty": tuning.kind,
        "lambda": ",".join(f"{each:g}" for each in tuning.lambdas) or tuning.choice,
        "alpha": tuning.alpha if tuning.kind == "elastic-net" else 0,
        "unpenalised": ",".join(tuning.exempt),
        "folds": model.folds,
        "se": analysis.se,
        "simultaneous": analysis.simultaneous,
        "draws": analysis.draws,
        "seed": analysis.seed,
    } | dict.fromkeys(left_open, "?")
    switches = {"as published": analysis.published, "de-biased": analysis.debias, "a dry run": analysis.dry_run}
    return "; ".join(
        [
            render(formula_from_wire(model.formula, in_plan=True)),
            f"{model.family} family",
            *(f"{name} {value}" for name, value in options.items() if value),
            *(name for name, holds in switches.items() if holds),
            *row_options(model),
        ]
    )
