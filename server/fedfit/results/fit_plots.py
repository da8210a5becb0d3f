"""A fit's figures: its estimates, its band, or its path."""

import numpy as np
lazy from matplotlib.figure import Figure

from fedfit.results.estimates import Estimates
from fedfit.results.plots import literal, new_figure
from fedfit_common.wire import decode

MOST_LABELS = 8


def fit_plot(fit: Estimates) -> Figure:
    if fit.result.analysis.simultaneous:
        return _band_plot(fit)
    return _path_plot(fit) if fit.result.HasField("path") else _interval_plot(fit)


def _band_plot(fit: Estimates) -> Figure:
    rows = [each for each in fit.coefficients if not np.isnan(each.band_low)]
    figure, (axes,) = new_figure()
    selected = set(fit.selected)
    colours = ["C3" if each.term in selected else "silver" for each in rows]
    width = 2 if len(rows) < 100 else 0.6
    axes.vlines(
        range(len(rows)), [each.band_low for each in rows], [each.band_high for each in rows], colours, lw=width
    )
    axes.scatter(
        range(len(rows)),
        [each.estimate for each in rows],
        s=[14 if each.term in selected else 3 * width for each in rows],
        c=[each.replace("silver", "grey") for each in colours],
        zorder=3,
    )
    axes.axhline(0, color="black", lw=0.6)
    named = [(place, each) for place, each in enumerate(rows) if len(rows) <= 30 or each.term in selected][:30]
    axes.set_xticks([place for place, _ in named], [literal(each.term) for _, each in named], rotation=90)
    axes.set_ylabel(f"coefficient, with its {100 * fit.result.analysis.level:g}% simultaneous band")
    return figure


def _interval_plot(fit: Estimates) -> Figure:
    rows = [
        each for each, column in zip(fit.coefficients, fit.columns, strict=True) if column.term >= 0
    ] or fit.coefficients
    figure, (axes,) = new_figure(height=min(1.2 + 0.28 * len(rows), 9))
    places = np.arange(len(rows))
    axes.hlines(places, [each.ci_low for each in rows], [each.ci_high for each in rows])
    axes.plot([each.estimate for each in rows], places, "o", ms=4)
    axes.axvline(0, color="grey", lw=0.8)
    if len(rows) <= 40:
        axes.set_yticks(places, [literal(each.term) for each in rows])
    axes.invert_yaxis()
    axes.set_xlabel(
        f"estimate, with its {100 * fit.result.analysis.level:g}% interval" if fit.result.se else "estimate"
    )
    return figure


def _path_plot(fit: Estimates) -> Figure:
    path = fit.result.path
    lambdas, validated = decode(path.lambdas), path.HasField("cv_loss")
    figure, axes = new_figure(path.HasField("estimates") + validated)
    if path.HasField("estimates"):
        estimates = decode(path.estimates)
        shown = [i for i in np.argsort(-np.abs(estimates).sum(axis=0)).tolist() if fit.terms[i] != "(Intercept)"]
        lines = axes[0].plot(lambdas, estimates[:, shown], lw=1)
        labels = [literal(fit.terms[i]) for i in shown[:MOST_LABELS]]
        axes[0].legend(lines[:MOST_LABELS], labels, frameon=False, fontsize="small")
        axes[0].set_ylabel("estimate")
    if validated:
        axes[-1].errorbar(lambdas, decode(path.cv_loss), decode(path.cv_error), fmt="o", ms=3, elinewidth=0.6)
        axes[-1].set_ylabel("cross-validated mean loss")
    for each in axes:
        each.axvline(fit.figures["lambda"], color="grey", ls="--", lw=0.8)
        each.set(xscale="log", xlabel="lambda")
    return figure
