"""A fit as text."""

import math

from fedfit.results.fit import Coefficient, Fit
from fedfit_common.files import printable
from fedfit_common.model import row_options
from fedfit_common.text import aligned, size_in_words
from fedfit_common.wire.rounds import FEWEST_MASKED_SITES

FIGURE_NAMES = {
    "deviance": "Deviance",
    "null_deviance": "null deviance",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "dispersion": "dispersion",
}
LONGEST_FULL_TABLE = 40
ERROR_NAMES = {"model": "model-based", "robust": "robust (HC0)", "cluster": "clustered by site"}


def summarise(fit: Fit) -> str:
    result, model = fit.result, fit.result.analysis.model
    sites = f"{len(result.sites)} site{'s' * (len(result.sites) > 1)}"
    lines = [fit.formula, describe_options(fit)]
    if result.analysis.dry_run:
        lines += ["", f"Dry run: {sites} would accept this model of {len(fit.terms)} columns. No sum was released."]
    else:
        dropped = f"; {result.rows_dropped:,} dropped as incomplete" if result.rows_dropped else ""
        dropped += " before the subset" * bool(dropped and model.HasField("subset"))
        lines.append(f"{fit.n:,} rows at {sites}{dropped}")
        if not fit.converged:
            lines.append(f"NOT CONVERGED: stopped after the {result.analysis.rounds} rounds asked for.")
        lines += ["", *_table(fit), "", *filter(None, [_figures(fit)])]
    lines += _remarks(fit)
    lines.append(f"Study {fit.study}: {fit.rounds} rounds, {size_in_words(fit.bytes)}, {result.seconds:.2f} s")
    return printable("\n".join(lines))


def describe_options(fit: Fit) -> str:
    model, loss = fit.result.analysis.model, fit.loss
    words = [f"{loss.family} family", f"{loss.link} link", f"method {fit.result.analysis.method}"]
    words[-1] += " as published" * fit.result.analysis.published + f" led by {fit.result.lead}" * bool(fit.result.lead)
    if model.tau:
        words[1] = f"tau {model.tau:g}"
    if (tuning := fit.result.analysis.penalty).kind:
        words.append(f"{tuning.kind} penalty" + f" with alpha {tuning.alpha:g}" * (tuning.kind == "elastic-net"))
    if fit.result.se:
        words.append(f"{ERROR_NAMES[fit.result.se]} errors")
    return ", ".join([*words, *row_options(model)])


def _table(fit: Fit) -> list[str]:
    ratio, tested = fit.loss.ratio, bool(fit.result.se)
    header = ["", "estimate"]
    if tested:
        header += ["std. error", "t" if fit.result.test_df else "z", "p"]
    header += [ratio] * bool(ratio) + [f"{100 * fit.result.analysis.level:g}% interval"] * tested
    banded = bool(fit.result.analysis.simultaneous)
    header += ["simultaneous band", "adjusted p"] * banded

    def interval(*ends: float) -> str:
        return "NA" if math.isnan(ends[0]) else " to ".join(_number(_exp(x) if ratio else x) for x in ends)

    def row(each: Coefficient) -> list[str]:
        if math.isnan(each.estimate):
            return [each.term, *["NA"] * (len(header) - 1)]
        cells = [each.term, _number(each.estimate)]
        if tested:
            cells += [_number(each.std_error), f"{each.statistic:.2f}", _p_value(each.p_value)]
        cells += [interval(each.estimate)] * bool(ratio) + [interval(each.ci_low, each.ci_high)] * tested
        return cells + [interval(each.band_low, each.band_high), _p_value(each.p_adjusted)] * banded

    shown, rest = fit.coefficients, ""
    if len(shown) > LONGEST_FULL_TABLE and banded:
        selected = set(fit.selected)
        shown, rest = [each for each in shown if each.term in selected], "are not selected"
    elif len(shown) > LONGEST_FULL_TABLE:
        shown, rest = [each for each in shown if each.estimate], "are zero"
    hidden = len(fit.terms) - len(shown)
    return aligned([header, *map(row, shown)], left=1) + [f"({hidden:,} more {rest}; --json has all)"] * bool(hidden)


def _figures(fit: Fit) -> str:
    figures = {name: value for name, value in fit.figures.items() if math.isfinite(value)}
    df = figures.pop("df_residual", None)
    if not fit.loss.has_dispersion:
        figures.pop("dispersion", None)
    words = []
    for name in [*(each for each in FIGURE_NAMES if each in figures), *sorted(figures.keys() - FIGURE_NAMES.keys())]:
        suffix = f" on {df:,.0f} df" if name == "deviance" and df is not None else ""
        words.append(f"{FIGURE_NAMES.get(name, name.replace('_', ' '))} {figures[name]:.6g}{suffix}")
    line = ", ".join(words)
    return line[:1].upper() + line[1:]


def _remarks(fit: Fit) -> list[str]:
    result = fit.result
    remarks = [f"Approximate: {result.analysis.method} does not give the pooled fit exactly."] * result.approximate
    remarks += result.notes
    if result.analysis.simultaneous:
        rate = f"{100 * (1 - result.analysis.level):g}%"
        remarks.append(f"Selected, at a family-wise error rate of {rate}: {', '.join(fit.selected) or 'none'}.")
    if fit.aliased:
        remarks.append(f"Not defined because of singularities: {', '.join(fit.aliased)}.")
    if result.sites_without_rows:
        remarks.append(f"No usable rows at: {', '.join(result.sites_without_rows)}.")
    if not fit.masked:
        few = len(result.sites) < FEWEST_MASKED_SITES
        why = f"fewer than {FEWEST_MASKED_SITES} sites have rows" if few else "the analysis needs each site's own sums"
        remarks.append(f"Not masked: {why}, so each site was judged alone.")
    verb = "would" if result.analysis.dry_run else "will"
    for each in result.bindings:
        remarks.append(f"Binding: {', '.join(each.sites)} {verb} release {', '.join(each.columns)} only all together.")
    return remarks


def _number(value: float) -> str:
    if math.isnan(value):
        return "NA"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:#.4g}" if value else "0"


def _p_value(p: float) -> str:
    return "NA" if math.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:.4f}"


def _exp(value: float) -> float:
    return math.inf if value > 709 else math.exp(value)
