"""A fit's methods, as a paragraph for a paper."""

from fedfit.results.estimates import Estimates
from fedfit.results.summary import error_words, level_lines, variant_words
from fedfit_common import RELEASE
from fedfit_common.model import row_options

CHOICES = {"cv": "chosen by cross-validation", "plug-in": "a plug-in value", "path": "from a path", "given": "given"}


def methods_paragraph(fit: Estimates) -> str:
    result, analysis, model = fit.result, fit.result.analysis, fit.result.analysis.model
    sites = f"{len(result.sites)} site{'s' * (len(result.sites) > 1)} ({', '.join(result.sites)})"
    sentences = [f"We fitted a {fit.family.title}, {fit.formula}, to {fit.n:,} rows held at {sites}."]
    if variant := variant_words(fit):
        sentences.append(f"It used {variant}.")
    sentences += [f"{line}." for line in level_lines(fit)]
    if options := row_options(model):
        sentences.append(f"The settings were: {'; '.join(options)}.")
    if result.dropped_withheld:
        sentences.append("Incomplete rows were left out; their number was withheld.")
    elif result.rows_dropped:
        when = ", before the subset was taken" if model.HasField("subset") else ""
        sentences.append(f"Incomplete rows were left out ({result.rows_dropped:,}{when}).")
    if (tuning := analysis.penalty).kind:
        size = (
            f", with lambda {fit.figures['lambda']:.4g} ({CHOICES[tuning.choice]})" if "lambda" in fit.figures else ""
        )
        debiased = ", and estimates were de-biased" if analysis.debias else ""
        sentences.append(f"The penalty was {tuning.kind}{size}{debiased}.")
    aim = "approximates" if result.approximate else "converges to"
    sentences.append(
        f"We used fedfit {RELEASE} with its {analysis.method} method, which {aim} the fit to the pooled "
        f"rows, in {fit.rounds} rounds of exchange with the sites."
    )
    if not fit.converged:
        sentences.append("It did not converge.")
    seen = "masked, so that only their totals could be read" if fit.masked else "not masked"
    lead = f", apart from those of the lead site, {result.lead}" if result.lead and fit.masked else ""
    sentences.append(f"No row left a site. The sites sent aggregates, which were {seen}{lead}.")
    if result.se:
        law = f"t distribution on {result.test_df:,.0f} degrees of freedom" if result.test_df else "normal distribution"
        law = "t distribution, with Satterthwaite's degrees of freedom" if fit.has_own_df else law
        sentences.append(
            f"Standard errors are {error_words(fit)}. Two-sided Wald tests and {100 * analysis.level:g}% "
            f"confidence intervals use the {law}."
        )
    if analysis.simultaneous:
        sentences.append(f"Simultaneous bands come from the {analysis.simultaneous} bootstrap.")
    return " ".join(sentences)
