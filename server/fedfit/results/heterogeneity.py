"""The sites' own estimates, and how far they disagree: Cochran's Q, I-squared, and DerSimonian-Laird's tau."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
lazy from scipy.special import chdtrc

from fedfit.results.plots import MOST_ACROSS, literal, new_figure
from fedfit.results.provenance import closing_remarks, formula_of, provenance
from fedfit.results.tabular import Cells, Record, Tabular, interval, json_record, number, p_value
from fedfit_common.columns import Floats
from fedfit_common.maths.families import family_for
from fedfit_common.wire import Result, decode

MOST_FORESTS = 24

MOST_SITE_COLUMNS = 6


@dataclass(frozen=True)
class Spread:
    """One coefficient over the sites. `fixed` and `random` are its means under those two kinds of effect."""

    term: str
    q: float
    df: int
    p_value: float
    i_squared: float
    tau_squared: float
    fixed: float
    fixed_std_error: float
    random: float
    random_std_error: float


class Heterogeneity(Tabular):
    section, caption = "heterogeneity", "A forest plot of the sites' own estimates"

    def __init__(self, result: Result) -> None:
        fits = result.heterogeneity.fits
        self.result, self.study, self.n, self.terms = result, result.study, result.rows, tuple(result.terms)
        self.sites, self.without_fit = [each.site for each in fits], list(result.heterogeneity.without_fit)
        self.withheld_by = list(result.analysis.heterogeneity.withheld_by)
        # A row for each site, and a column for each term.
        self.estimates = np.stack([decode(each.estimates) for each in fits])
        self.errors = np.stack([decode(each.errors) for each in fits])
        self.ratio = family_for(result.analysis.model).ratio
        self.half_width = NormalDist().inv_cdf((1 + result.analysis.level) / 2)

    @cached_property
    def spreads(self) -> list[Spread]:
        with np.errstate(all="ignore"):
            return [_spread(*each) for each in zip(self.terms, self.estimates.T, self.errors.T, strict=True)]

    def records(self) -> list[Record]:
        """Each term's spread, then each site's estimate and error."""
        records = [asdict(each) for each in self.spreads]
        for site, estimates, errors in zip(self.sites, self.estimates.tolist(), self.errors.tolist(), strict=True):
            for record, estimate, error in zip(records, estimates, errors, strict=True):
                record |= {f"estimate_{site}": estimate, f"std_error_{site}": error}
        return records

    def to_dict(self) -> dict[str, Any]:
        by_site = {
            each.site: {
                "n": each.rows,
                "coefficients": [
                    json_record({"term": term, "estimate": estimate, "std_error": error})
                    for term, estimate, error in zip(self.terms, estimates, errors, strict=True)
                ],
            }
            for each, estimates, errors in zip(
                self.result.heterogeneity.fits, self.estimates.tolist(), self.errors.tolist(), strict=True
            )
        }
        return provenance(self.result) | {
            "fit": self.result.analysis.heterogeneity.fit,
            "n": self.n,
            "se": self.result.se,
            "terms": [json_record(asdict(each)) for each in self.spreads],
            "by_site": by_site,
            "without_fit": self.without_fit,
            "withheld_by": self.withheld_by,
        }

    def heading(self) -> list[str]:
        title = f"Heterogeneity of {self.result.analysis.heterogeneity.fit}: {formula_of(self.result)}"
        return [title, f"{self.n:,} rows at {len(self.sites)} sites, each fitted alone"]

    def tables(self) -> list[Cells]:
        ratio, level = bool(self.ratio), f"{100 * self.result.analysis.level:g}% interval"
        spreads = [["", "Q", "df", "p", "I-squared", "tau", f"random-effects {self.ratio or 'mean'}", level]]
        for each in self.spreads:
            half = self.half_width * each.random_std_error
            share = "NA" if math.isnan(each.i_squared) else f"{each.i_squared:.0%}"
            tests = [number(each.q), str(each.df), p_value(each.p_value), share, number(each.tau_squared**0.5)]
            ends = interval(each.random - half, each.random + half, ratio=ratio)
            spreads.append([each.term, *tests, interval(each.random, ratio=ratio), ends])
        cells = [[f"{number(b)} ({number(e)})" for b, e in zip(*own, strict=True)] for own in self._by_site()]
        tables = [spreads]
        for start in range(0, len(self.sites), MOST_SITE_COLUMNS):
            some = slice(start, start + MOST_SITE_COLUMNS)
            rows = map(list, zip(self.terms, *cells[some], strict=True))
            tables.append([["estimate (std. error)", *self.sites[some]], *rows])
        return tables

    def remarks(self) -> list[str]:
        why = "a level or column does not vary there, the outcomes are separated, or the rows are too few"
        left_out = [f"Left out, with no fit of their own: {', '.join(self.without_fit)} ({why})."]
        withheld = [f"Left out, as their policies do not let them show their own fit: {', '.join(self.withheld_by)}."]
        return left_out * bool(self.without_fit) + withheld * bool(self.withheld_by) + closing_remarks(self.result)

    def _by_site(self) -> list[tuple[Floats, Floats]]:
        return list(zip(self.estimates, self.errors, strict=True))

    def plot(self) -> Figure:
        """A forest plot for each term."""
        shown = [i for i, each in enumerate(self.spreads) if each.term != "(Intercept)" and math.isfinite(each.q)]
        shown, labels = shown[:MOST_FORESTS] or [0], [*self.sites, "random effects"]
        across, places = min(len(shown), MOST_ACROSS), np.arange(len(labels))
        down = math.ceil(len(shown) / across)
        figure, panels = new_figure(len(shown), down * (0.9 + 0.22 * len(labels)) + 0.3, 1.2 + 2.6 * across)
        for panel, (index, axes) in enumerate(zip(shown, panels, strict=True)):
            spread = self.spreads[index]
            middle = np.append(self.estimates[:, index], spread.random)
            half = self.half_width * np.append(self.errors[:, index], spread.random_std_error)
            points = np.stack([middle - half, middle, middle + half])
            low, middle, high = np.exp(points.clip(-30, 30)) if self.ratio else points
            axes.hlines(places, low, high, ["C0"] * len(self.sites) + ["black"])
            axes.plot(middle[:-1], places[:-1], "s", ms=4)
            axes.plot(middle[-1], places[-1], "D", ms=5, color="black")
            axes.axvline(1 if self.ratio else 0, color="grey", lw=0.8)
            if self.ratio and (span := max(high.max(), 1) / min(low.min(), 1)) > 5:
                axes.set_xscale("log")
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 100 else (1,), numticks=7))
                axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axes.xaxis.set_minor_formatter(NullFormatter())
            else:
                axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.set_yticks(places, labels if panel % across == 0 else [""] * len(labels))
            axes.set_ylim(len(labels) - 0.5, -0.5)
            axes.set_title(f"{literal(spread.term)}\nI\u00b2 = {spread.i_squared:.0%}", fontsize="medium")
        level = f"{100 * self.result.analysis.level:g}%"
        figure.supxlabel(f"{self.ratio or 'estimate'}, with its {level} interval", fontsize="medium")
        return figure


def _spread(term: str, estimates: Floats, errors: Floats) -> Spread:
    weights, df = errors**-2, len(estimates) - 1
    fixed = weights @ estimates / weights.sum()
    q = weights @ (estimates - fixed) ** 2
    excess = np.maximum(q - df, 0)
    tau_squared = excess / (weights.sum() - weights @ weights / weights.sum())
    random = 1 / (errors**2 + tau_squared)
    figures = [chdtrc(df, q), excess / np.maximum(q, df), tau_squared, fixed, weights.sum() ** -0.5]
    return Spread(term, float(q), df, *map(float, [*figures, random @ estimates / random.sum(), random.sum() ** -0.5]))
