"""A fit's performance at the sites, and at each site when fitted without it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from fedfit.results.plots import literal, new_figure
from fedfit.results.provenance import closing_remarks, dropped_rows, formula_of, parts_of, provenance
from fedfit.results.tabular import Cells, Record, Tabular, json_record, number
from fedfit_common.errors import FedfitError
from fedfit_common.model import row_options
from fedfit_common.wire import Result, ValidationTask, decode, encode
from fedfit_common.wire import Validation as Measures

FIGURE_NAMES = {
    "auc": "AUC",
    "auc_bound": "AUC's bound",
    "brier": "Brier score",
    "rmse": "RMSE",
    "r_squared": "R-squared",
    "mean_deviance": "mean deviance",
    "observed": "mean outcome",
    "expected": "mean prediction",
    "calibration_slope": "calibration slope",
}
BOUND = "The AUC comes from smoothed ranks. The exact one differs from it by at most its bound."


def task_for(fit: Result, name: str) -> ValidationTask:
    coefficients = encode(np.nan_to_num(decode(fit.estimates)))
    return ValidationTask(fit=name, coefficients=coefficients, scale=fit.figures.get("theta"), fitted_at=fit.sites)


class Validation(Tabular):
    section, caption = "validation", "Calibration: mean outcomes against mean predictions"

    def __init__(self, result: Result, own: Measures | None = None) -> None:
        """For an outcome of several levels, the figures are in `outcomes`, by event."""
        self.result, self.study, self.n, self._own = result, result.study, result.rows, own or result.validation
        self.figures = {name: self._own.figures[name] for name in FIGURE_NAMES if name in self._own.figures}
        self.outcomes = {each.name: Validation(result, each) for each in self._own.outcomes}

    def by_outcome(self) -> dict[str, Validation]:
        return self.outcomes or {"": self}

    def records(self) -> list[Record]:
        """The calibration groups."""
        groups = [
            {"group": place, "rows": each.rows, "expected": each.expected, "observed": each.observed}
            for place, each in enumerate(self._own.groups, 1)
        ]
        return groups + [{"outcome": name} | group for name, each in self.outcomes.items() for group in each.records()]

    def to_dict(self) -> dict[str, Any]:
        own = {"fit": self.result.analysis.validation.fit, "n": self.n, "n_dropped": dropped_rows(self.result)}
        if self.outcomes:
            own["outcomes"] = {name: json_record(each.figures) for name, each in self.outcomes.items()}
        return provenance(self.result) | own | json_record(self.figures) | {"calibration": self.records()}

    def heading(self) -> list[str]:
        result = self.result
        rows = f"{self.n:,} rows at {', '.join(result.sites)}"
        title = f"Validation of {result.analysis.validation.fit}: {formula_of(result)}"
        return [title, "; ".join([rows, *row_options(result.analysis.model)])]

    def tables(self) -> list[Cells]:
        outcomes = self.by_outcome()
        figures = [
            [FIGURE_NAMES[name], *(number(each.figures[name]) for each in outcomes.values())]
            for name in next(iter(outcomes.values())).figures
        ]
        groups = [
            [f"{name} {each['group']}".strip(), f"{each['rows']:,}", number(each["expected"]), number(each["observed"])]
            for name, validation in outcomes.items()
            for each in validation.records()
        ]
        return [
            [["", *(name or "value" for name in outcomes)], *figures],
            [["group", "rows", "mean prediction", "mean outcome"], *groups],
        ]

    def remarks(self) -> list[str]:
        remarks = [BOUND] if "auc" in self.figures or self.outcomes else []
        if seen := sorted(set(self.result.sites) & set(self.result.analysis.validation.fitted_at)):
            remarks.append(
                f"The fit was made at {', '.join(seen)}. On the rows that it used, these figures flatter it."
            )
        return remarks + closing_remarks(self.result)

    def plot(self) -> Figure:
        """The calibration groups' mean outcomes against their mean predictions."""
        return _calibration_plot(self.by_outcome(), "outcome")


class LeaveOneOut(Tabular):
    section, caption = "validation", "Calibration: mean outcomes against mean predictions"

    def __init__(self, result: Result) -> None:
        self.result, self.study, self.formula = result, result.study, formula_of(result)
        parts = parts_of(result)
        self.validations = {site: Validation(each) for site, each in parts.items() if isinstance(each, Result)}
        self.failures = {site: str(each) for site, each in parts.items() if isinstance(each, FedfitError)}

    def records(self) -> list[Record]:
        return [
            {"site": site, **({"outcome": name} if name else {}), "n": each.n, **each.figures}
            for site, validation in self.validations.items()
            for name, each in validation.by_outcome().items()
        ]

    def _lines(self) -> dict[str, Validation]:
        named = ((site, *pair) for site, each in self.validations.items() for pair in each.by_outcome().items())
        return {f"{site}, {name}" if name else site: each for site, name, each in named}

    def to_dict(self) -> dict[str, Any]:
        held_out = {site: each.to_dict() for site, each in self.validations.items()}
        return provenance(self.result) | {"held_out": held_out, "failures": self.failures}

    def heading(self) -> list[str]:
        return [
            f"Leave-one-site-out validation: {self.formula}",
            "Each site's rows, predicted from the other sites' fit",
        ]

    def tables(self) -> list[Cells]:
        lines = self._lines()
        names = next(iter(lines.values())).figures
        rows = [[line, f"{each.n:,}", *map(number, each.figures.values())] for line, each in lines.items()]
        return [[["held out", "rows", *(FIGURE_NAMES[name] for name in names)], *rows]]

    def remarks(self) -> list[str]:
        binned = any(math.isfinite(each.figures.get("auc", math.nan)) for each in self._lines().values())
        failures = [f"Not validated at {site}: {why}" for site, why in self.failures.items()]
        return [*([BOUND] if binned else []), *failures, *closing_remarks(self.result)]

    def plot(self) -> Figure:
        """Each held-out site's calibration."""
        return _calibration_plot(self._lines(), "held out")


def _calibration_plot(validations: Mapping[str, Validation], title: str) -> Figure:
    figure, (axes,) = new_figure()
    for name, validation in validations.items():
        expected, observed = ([each[key] for each in validation.records()] for key in ("expected", "observed"))
        axes.plot(expected, observed, "o-", ms=4, label=literal(name))
    ends = (*axes.get_xlim(), *axes.get_ylim())
    axes.plot([min(ends), max(ends)], [min(ends), max(ends)], color="grey", ls="--", lw=0.8)
    axes.set(xlabel="mean prediction", ylabel="mean outcome")
    if any(validations):
        axes.legend(frameon=False, title=title)
    return figure
