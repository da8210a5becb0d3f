"""Figures. Matplotlib is an extra, so only this module imports it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fedfit.results.fit import Fit
from fedfit_common.errors import BadInput
from fedfit_common.files import printable
from fedfit_common.wire.arrays import decode

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
except ImportError:
    raise BadInput("Plots need the `plot` extra. In fedfit's folder: pip install '.[plot]'") from None

if TYPE_CHECKING:
    from fedfit.results.comparison import Comparison
    from fedfit.results.heterogeneity import Heterogeneity
    from fedfit.results.validation import Validation

FORMATS = (".png", ".svg", ".pdf")
MOST_LABELS = 8
MOST_FORESTS = 24


def check_destination(path: Path) -> None:
    """Before the study, so that a slip does not waste it."""
    if path.suffix.lower() not in FORMATS or not path.parent.is_dir():
        raise BadInput(f"--plot needs a {', '.join(FORMATS)} file in a folder that exists, not {path}.")


def new_figure(panels: int = 1, height: float = 4.2) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(6.4 if panels == 1 else 5.2 * panels, height), layout="constrained", dpi=130)
    axes = [figure.add_subplot(1, panels, index + 1) for index in range(panels)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return printable(text).replace("$", r"\$")


def comparison_plot(comparison: "Comparison") -> Figure:
    figure, (axes,) = new_figure()
    longest = 1
    for method, fit in comparison.fits.items():
        if isinstance(fit, Fit) and len(fit.trace):
            distances = np.maximum(comparison.distances(fit.trace), 1e-10)
            axes.semilogy(
                range(1, len(distances) + 1),
                distances,
                marker="D" if len(distances) == 1 else "o" * (len(distances) < 60),
                ms=8 if len(distances) == 1 else 4,
                label=method,
            )
            longest = max(longest, len(distances))
    axes.set(xlabel="the method's own rounds", ylabel=f"distance from newton, in {comparison.unit}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if longest > 100:
        axes.set_xscale("log")
    axes.legend(frameon=False)
    return figure


def fit_plot(fit: Fit) -> Figure:
    if fit.result.analysis.simultaneous:
        return _band_plot(fit)
    return _path_plot(fit) if fit.result.HasField("path") else _interval_plot(fit)


def _band_plot(fit: Fit) -> Figure:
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


def _interval_plot(fit: Fit) -> Figure:
    rows = [each for each in fit.coefficients if each.term != "(Intercept)"] or fit.coefficients
    figure, (axes,) = new_figure(height=min(1.2 + 0.28 * len(rows), 9))
    places = np.arange(len(rows))
    axes.hlines(places, [each.ci_low for each in rows], [each.ci_high for each in rows])
    axes.plot([each.estimate for each in rows], places, "o", ms=4)
    axes.axvline(0, color="grey", lw=0.8)
    if len(rows) <= 40:
        axes.set_yticks(places, [literal(each.term) for each in rows])
    axes.invert_yaxis()
    axes.set_xlabel("estimate" + f", with its {100 * fit.result.analysis.level:g}% interval" * bool(fit.result.se))
    return figure


def _path_plot(fit: Fit) -> Figure:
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


def calibration_plot(validations: Mapping[str, "Validation"]) -> Figure:
    figure, (axes,) = new_figure()
    for name, validation in validations.items():
        groups = validation.result.validation.groups
        axes.plot([each.expected for each in groups], [each.observed for each in groups], "o-", ms=4, label=name)
    ends = (*axes.get_xlim(), *axes.get_ylim())
    axes.plot([min(ends), max(ends)], [min(ends), max(ends)], color="grey", ls="--", lw=0.8)
    axes.set(xlabel="mean prediction", ylabel="mean outcome")
    if any(validations):
        axes.legend(frameon=False, title="held out")
    return figure


def forest_plot(found: "Heterogeneity") -> Figure:
    shown = [i for i, each in enumerate(found.spreads) if each.term != "(Intercept)" and math.isfinite(each.q)]
    shown, labels = shown[:MOST_FORESTS] or [0], [*found.sites, "random effects"]
    across, places = min(len(shown), 3), np.arange(len(labels))
    down = math.ceil(len(shown) / across)
    figure = Figure(
        figsize=(1.2 + 2.6 * across, down * (0.9 + 0.22 * len(labels)) + 0.3), layout="constrained", dpi=130
    )
    for panel, index in enumerate(shown):
        spread, axes = found.spreads[index], figure.add_subplot(down, across, panel + 1)
        middle = np.append(found.estimates[:, index], spread.random)
        half = found.half_width * np.append(found.errors[:, index], spread.random_std_error)
        points = np.stack([middle - half, middle, middle + half])
        low, middle, high = np.exp(points.clip(-30, 30)) if found.ratio else points
        axes.hlines(places, low, high, ["C0"] * len(found.sites) + ["black"])
        axes.plot(middle[:-1], places[:-1], "s", ms=4)
        axes.plot(middle[-1], places[-1], "D", ms=5, color="black")
        axes.axvline(1 if found.ratio else 0, color="grey", lw=0.8)
        if found.ratio and (span := max(high.max(), 1) / min(low.min(), 1)) > 5:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 100 else (1,), numticks=7))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_yticks(places, labels if panel % across == 0 else [""] * len(labels))
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.set_title(f"{literal(spread.term)}\nI\u00b2 = {spread.i_squared:.0%}", fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
    level = f"{100 * found.result.analysis.level:g}%"
    figure.supxlabel(f"{found.ratio or 'estimate'}, with its {level} interval", fontsize="medium")
    return figure
