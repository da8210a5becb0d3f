"""A fit, and a comparison of several methods' fits."""

from collections.abc import Collection

from fedfit_common.formula import formula_from_wire, render
from fedfit_common.model import row_options
from fedfit_common.studies.budgets import fit_needs, solver_of
from fedfit_common.studies.needs import Kind, Needs, not_a_stage
from fedfit_common.studies.options import FITTING, chosen, key_of, word
from fedfit_common.wire import Analysis, Stage

# `row_options` has its own words for some of these.
_SAID_APART = ("family", "weights", "subset", "complete", "dictionary", "table", "sites", "most_rows", "fewest_rows")


def fit_words(analysis: Analysis, left_open: Collection[str]) -> list[str]:
    among = [name for name in FITTING if name not in _SAID_APART and (name != "method" or analysis.method)]
    options = {key_of(name): value for name, value in chosen(analysis, among).items()} | dict.fromkeys(left_open, "?")
    words = [render(formula_from_wire(analysis.model.formula, in_plan=True)), f"{analysis.model.family} family"]
    for name, value in options.items():
        spelt = ",".join(map(str, value)) if isinstance(value, list) else value
        words.append(word(name) if value is True else f"{word(name)} {spelt}")
    return [*words, *row_options(analysis.model)]


def compared(analysis: Analysis, method: str) -> Analysis:
    """One method's fit in a comparison. The others take the lambda that newton chose, which is not yet filled in."""
    fit = Analysis()
    fit.CopyFrom(analysis)
    fit.ClearField("compare")
    fit.method = method
    if method != "newton" and fit.HasField("penalty"):
        fit.penalty.choice, fit.penalty.lambdas[:], fit.model.folds = "given", [0.0], 0
    return fit


def _compare(analysis: Analysis, stage: Stage) -> Needs:
    if (method := stage.method or "newton") not in ("newton", *analysis.compare.methods):
        raise not_a_stage()
    return fit_needs(compared(analysis, method))


def _comparison_words(analysis: Analysis, left_open: Collection[str]) -> list[str]:
    formula, *options = fit_words(analysis, left_open)
    return [f"compare newton, {', '.join(analysis.compare.methods)} on {formula}", *options]


FIT = Kind(
    "fit", fit_words, lambda analysis, stage: fit_needs(analysis), methods=lambda analysis, stage: [solver_of(analysis)]
)
COMPARISON = Kind(
    "compare",
    _comparison_words,
    _compare,
    most_stages=lambda analysis: 1 + len(analysis.compare.methods),
    sample_stages=lambda analysis: [Stage(method=method) for method in ("", *analysis.compare.methods)],
    methods=lambda analysis, stage: [solver_of(compared(analysis, stage.method or "newton"))],
)
