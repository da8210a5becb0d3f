"""A fit's performance at the sites, and at each site when fitted without it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fedfit.results.plots import new_figure
from fedfit.results.provenance import closing_remarks, dropped_rows, formula_of, parts_of, provenance
from fedfit.results.tabular import Cells, Record, Tabular, json_record, number
from fedfit_common.errors import FedfitError
from fedfit_common.model import row_options
from fedfit_common.wire import Result, ValidationTask, decode, encode

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

    def __init__(self, result: Result) -> None:
        self.result, self.study, self.n = result, result.study, result.rows
        found = result.validation.figures
        self.figures = {name: found[name] for name in FIGURE_NAMES if name in found}

    def records(self) -> list[Record]:
        """The calibration groups."""
        return [
            {"group": place, "rows": each.rows, "expected": each.expected, "observed": each.observed}
            for place, each in enumerate(self.result.validation.groups, 1)
        ]

    def to_dict(self) -> dict[str, Any]:
        own = {"fit": self.result.analysis.validation.fit, "n": self.n, "n_dropped": dropped_rows(self.result)}
        return provenance(self.result) | own | json_record(self.figures) | {"calibration": self.records()}

    def heading(self) -> list[str]:
        result = self.result
        rows = f"{self.n:,} rows at {', '.join(result.sites)}"
        title = f"Validation of {result.analysis.validation.fit}: {formula_of(result)}"
        return [title, "; ".join([rows, *row_options(result.analysis.model)])]

    def tables(self) -> list[Cells]:
        groups = [
            [str(each["group"]), f"{each['rows']:,}", number(each["expected"]), number(each["observed"])]
            for each in self.records()
        ]
        return [
            [["", "value"], *([FIGURE_NAMES[name], number(value)] for name, value in self.figures.items())],
            [["group", "rows", "mean prediction", "mean outcome"], *groups],
        ]

    def remarks(self) -> list[str]:
        remarks = [BOUND] if "auc" in self.figures else []
        if seen := sorted(set(self.result.sites) & set(self.result.analysis.validation.fitted_at)):
            remarks.append(
                f"The fit was made at {', '.join(seen)}. On the rows that it used, these figures flatter it."
            )
        return remarks + closing_remarks(self.result)

    def plot(self) -> "Figure":
        """The calibration groups' mean outcomes against their mean predictions."""
        return _calibration_plot({"": self})


class LeaveOneOut(Tabular):
    section, caption = "validation", "Calibration: mean outcomes against mean predictions"

    def __init__(self, result: Result) -> None:
        self.result, self.study, self.formula = result, result.study, formula_of(result)
        parts = parts_of(result)
        self.validations = {site: Validation(each) for site, each in parts.items() if isinstance(each, Result)}
        self.failures = {site: str(each) for site, each in parts.items() if isinstance(each, FedfitError)}

    def records(self) -> list[Record]:
        return [{"site": site, "n": each.n, **each.figures} for site, each in self.validations.items()]

    def to_dict(self) -> dict[str, Any]:
        held_out = {site: each.to_dict() for site, each in self.validations.items()}
        return provenance(self.result) | {"held_out": held_out, "failures": self.failures}

    def heading(self) -> list[str]:
        return [
            f"Leave-one-site-out validation: {self.formula}",
            "Each site's rows, predicted from the other sites' fit",
        ]

    def tables(self) -> list[Cells]:
        records = self.records()
        names = list(records[0])[2:]
        rows = [[each["site"], f"{each['n']:,}", *(number(each[name]) for name in names)] for each in records]
        return [[["held out", "rows", *(FIGURE_NAMES[name] for name in names)], *rows]]

    def remarks(self) -> list[str]:
        binned = any(math.isfinite(each.figures.get("auc", math.nan)) for each in self.validations.values())
        failures = [f"Not validated at {site}: {why}" for site, why in self.failures.items()]
        return [*([BOUND] if binned else []), *failures, *closing_remarks(self.result)]

    def plot(self) -> "Figure":
        """Each held-out site's calibration."""
        return _calibration_plot(self.validations)


def _calibration_plot(validations: Mapping[str, Validation]) -> "Figure":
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
