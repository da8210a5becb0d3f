"""A fit as text."""

import math
from collections.abc import Callable
from functools import partial

from fedfit.results import random_effects
from fedfit.results.estimates import Coefficient, Estimates
from fedfit.results.provenance import closing_remarks
from fedfit.results.tabular import Cells, interval, number, p_value
from fedfit_common.columns import SITE
from fedfit_common.formula import render
from fedfit_common.model import row_options
from fedfit_common.wire import Result

FIGURE_NAMES = {
    "deviance": "Deviance",
    "reml_criterion": "REML criterion",
    "null_deviance": "null deviance",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "dispersion": "dispersion",
}
LONGEST_FULL_TABLE = 40


def heading(fit: Estimates) -> list[str]:
    result = fit.result
    sites = f"{len(result.sites)} site{'s' * (len(result.sites) > 1)}"
    lines = [fit.formula, describe_options(fit), *level_lines(fit)]
    if result.analysis.dry_run:
        lines += ["", f"Dry run: {sites} would accept this model of {len(fit.terms)} columns. No sum was released."]
    else:
        groups = f" in {fit.figures['n_groups']:,.0f} groups" if "n_groups" in fit.figures else ""
        lines.append(f"{fit.n:,} rows{groups} at {sites}{_dropped(result)}")
        if not fit.converged:
            rounds = result.analysis.rounds
            why = f"stopped after the {rounds} rounds asked for" if rounds else "do not rely on these numbers"
            lines.append(f"NOT CONVERGED: {why}.")
    return lines


def level_lines(fit: Estimates) -> list[str]:
    lines, terms = [], fit.model.terms
    if fit.outcome_level is not None:
        role = "Event" if terms.response_form == "Surv" else "Modelled outcome"
        lines.append(f"{role}: {render(terms.response[-1])} is {fit.outcome_level}")
    if levels := fit.layout.levels:
        lines.append(f"Modelled outcome: {fit.family.outcome_words(levels)}")
    if references := fit.references:
        lines.append(f"References: {', '.join(f'{name} is {level}' for name, level in references.items())}")
    return lines + [f"{term} is {explicit}" for term, explicit in fit.explicit_terms.items()]


def _dropped(result: Result) -> str:
    if result.dropped_withheld:
        return "; the count of incomplete rows is withheld"
    when = " before the subset" if result.analysis.model.HasField("subset") else ""
    return f"; {result.rows_dropped:,} dropped as incomplete{when}" if result.rows_dropped else ""


def describe_options(fit: Estimates) -> str:
    analysis, tuning = fit.result.analysis, fit.result.analysis.penalty
    method = f"method {analysis.method} as published" if analysis.published else f"method {analysis.method}"
    words = [
        f"{fit.family.name} family",
        fit.family.setting,
        f"{method} led by {fit.result.lead}" if fit.result.lead else method,
    ]
    if tuning.kind == "elastic-net":
        words.append(f"elastic-net penalty with alpha {tuning.alpha:g}")
    elif tuning.kind:
        words.append(f"{tuning.kind} penalty")
    words += filter(None, [variant_words(fit)])
    if fit.result.se:
        words.append(f"errors {error_words(fit)}" if fit.result.se == "cluster" else f"{error_words(fit)} errors")
    return ", ".join([*words, *row_options(analysis.model)])


def variant_words(fit: Estimates) -> str:
    if fit.model.terms.random:
        return f"random effects by {random_effects.criterion(fit)}"
    if fit.result.analysis.correlation:
        return "a GEE with an exchangeable correlation"
    return "Firth's penalty" if fit.result.analysis.firth else ""


def error_words(fit: Estimates) -> str:
    if fit.result.se == "cluster":
        return f"clustered by {fit.result.analysis.model.cluster or SITE}"
    return "robust (HC0)" if fit.result.se == "robust" else "model-based"


def table(fit: Estimates) -> Cells:
    ratio, level = fit.family.ratio, f"{100 * fit.result.analysis.level:g}% interval"
    scaled = partial(interval, ratio=bool(ratio))
    columns: dict[str, Callable[[Coefficient], str]] = {"estimate": lambda each: number(each.estimate)}
    if fit.result.se:
        columns["std. error"] = lambda each: number(each.std_error)
        if fit.has_own_df:
            columns["df"] = lambda each: f"{each.df:.1f}".replace("nan", "NA")
        statistic = "t" if fit.result.test_df or fit.has_own_df else "z"
        columns[statistic] = lambda each: f"{each.statistic:.2f}".replace("nan", "NA")
        columns["p"] = lambda each: p_value(each.p_value)
    if ratio:
        columns[ratio] = lambda each: scaled(each.estimate)
    if fit.result.se:
        columns[level] = lambda each: scaled(each.ci_low, each.ci_high)
    if fit.result.analysis.simultaneous:
        columns["simultaneous band"] = lambda each: scaled(each.band_low, each.band_high)
        columns["adjusted p"] = lambda each: p_value(each.p_adjusted)
    return [["", *columns], *([each.term, *(cell(each) for cell in columns.values())] for each in _shown(fit))]


def _shown(fit: Estimates) -> list[Coefficient]:
    if len(fit.coefficients) <= LONGEST_FULL_TABLE:
        return fit.coefficients
    selected, banded = set(fit.selected), fit.result.analysis.simultaneous
    return [each for each in fit.coefficients if (each.term in selected if banded else each.estimate)]


def _figures(fit: Estimates) -> str:
    figures = {name: value for name, value in fit.figures.items() if math.isfinite(value)}
    df = figures.pop("df_residual", None)
    for shown_elsewhere in ("distance", "n_groups", "sigma"):
        figures.pop(shown_elsewhere, None)
    if not (fit.family.has_dispersion or fit.result.analysis.correlation):
        figures.pop("dispersion", None)
    words = []
    for name in [*(each for each in FIGURE_NAMES if each in figures), *sorted(figures.keys() - FIGURE_NAMES.keys())]:
        suffix = f" on {df:,.0f} df" if name == "deviance" and df is not None else ""
        words.append(f"{FIGURE_NAMES.get(name, name.replace('_', ' '))} {figures[name]:.6g}{suffix}")
    line = ", ".join(words)
    return line[:1].upper() + line[1:]


def remarks(fit: Estimates) -> list[str]:
    result, hidden = fit.result, len(fit.coefficients) - len(_shown(fit))
    rest = "are not selected" if result.analysis.simultaneous else "are zero"
    remarks = [f"({hidden:,} more {rest}; --json has all)"] if hidden else []
    if figures := _figures(fit):
        remarks.append(figures)
    if "distance" in fit.figures:
        remarks.append(f"Approximate: up to about {fit.figures['distance']:.2g} standard errors from the pooled fit.")
    elif result.approximate:
        remarks.append(f"Approximate: {result.analysis.method} does not give the pooled fit exactly.")
    if result.HasField("random"):
        remarks += random_effects.remarks(fit)
    remarks += result.notes
    if result.analysis.simultaneous:
        rate = f"{100 * (1 - result.analysis.level):g}%"
        remarks.append(f"Selected, at a family-wise error rate of {rate}: {', '.join(fit.selected) or 'none'}.")
    if fit.aliased:
        remarks.append(f"Not defined because of singularities: {', '.join(fit.aliased)}.")
    return remarks + closing_remarks(result)
