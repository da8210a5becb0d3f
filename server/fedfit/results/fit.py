"""A finished study: its coefficients with their tests and intervals, and its JSON."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from fedfit.results.provenance import dropped_rows, formula_of, provenance
from fedfit.results.tabular import Cells, Record, Tabular, json_record, pandas
from fedfit.results.tabular import json_value as json_value
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, render
from fedfit_common.maths.families import family_for
from fedfit_common.maths.layout import Layout
from fedfit_common.model import Model
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_FACTOR, VARIABLE_KIND_TWO_VALUED
from fedfit_common.wire.v1.result_pb2 import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fedfit.results.predictions import Predictions

FIGURES = ("deviance", "null_deviance", "log_likelihood", "aic", "dispersion")


@dataclass(frozen=True)
class Coefficient:
    """NaN marks what is aliased or does not apply."""

    term: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    ci_low: float
    ci_high: float
    # With --simultaneous.
    band_low: float = math.nan
    band_high: float = math.nan
    p_adjusted: float = math.nan


class Fit(Tabular):
    """The members that statsmodels also has give pandas objects, as they do there."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.study, self.n, self.rounds, self.bytes = result.study, result.rows, result.rounds, result.bytes
        self.converged, self.masked, self.terms = result.converged, result.masked, tuple(result.terms)
        self.figures = dict(sorted(result.figures.items()))
        self.formula = formula_of(result)
        self.family = family_for(result.analysis.model)

    @cached_property
    def model(self) -> Model:
        return Model.from_wire(self.result.analysis.model, self.result.design.dot)

    @cached_property
    def layout(self) -> Layout:
        return self.model.layout(self.result.design)

    @cached_property
    def columns(self) -> tuple[ModelColumn, ...]:
        """One for each coefficient."""
        return tuple(self.layout.parameters)

    @property
    def outcome_level(self) -> str | None:
        """What a two-level outcome's 1 stands for. In a Cox model, that is the event."""
        variable, form = self.result.design.variables[-1], self.model.terms.response_form
        if variable.kind == VARIABLE_KIND_FACTOR:
            return variable.levels[-1]
        if form == "Surv":
            return "2" if "2.0" in variable.levels else "1"
        is_binary = variable.kind == VARIABLE_KIND_TWO_VALUED and set(variable.levels) <= {"0.0", "1.0"}
        return "1" if is_binary and form == "single" else None

    @property
    def references(self) -> dict[str, str]:
        """Each factor's reference level. In a model without an intercept, the first factor has none."""
        own_columns = {column.parts for column in self.columns}
        variables = enumerate(zip(self.model.terms.variables, self.result.design.variables, strict=False))
        return {
            render(expression): variable.levels[0]
            for index, (expression, variable) in variables
            if variable.kind == VARIABLE_KIND_FACTOR and ((index, 0),) not in own_columns
        }

    @property
    def estimates(self) -> Floats:
        return np.array([each.estimate for each in self.coefficients])

    @cached_property
    def covariance(self) -> Floats | None:
        return decode(self.result.covariance) if self.result.HasField("covariance") else None

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        """Wald tests and intervals: t where the dispersion is estimated, otherwise z. Empty for a dry run."""
        if not self.result.HasField("estimates"):
            return []
        estimates = decode(self.result.estimates)
        errors = decode(self.result.errors) if self.result.HasField("errors") else np.full_like(estimates, np.nan)
        with np.errstate(all="ignore"):
            errors = errors if self.covariance is None else np.sqrt(np.diag(self.covariance))
            statistics = estimates / errors
        p_values, width = reference(statistics, self.result.test_df, self.result.analysis.level)
        columns = np.stack(
            [estimates, errors, statistics, p_values, estimates - width * errors, estimates + width * errors]
        )
        if self.result.analysis.simultaneous:
            half, adjusted = decode(self.result.band_half_widths), decode(self.result.adjusted_p_values)
            columns = np.vstack([columns, estimates - half, estimates + half, adjusted])
        return [Coefficient(term, *row) for term, row in zip(self.terms, columns.T.tolist(), strict=True)]

    @property
    def trace(self) -> Floats:
        """The estimates after each of the method's own rounds."""
        return decode(self.result.trace) if self.result.HasField("trace") else np.zeros((0, len(self.terms)))

    @property
    def path(self) -> dict[str, Any] | None:
        """Lists by lambda: `lambdas`, `estimates`, and after cross-validation `cv_loss` and `cv_error`."""
        return {each.name: json_array(decode(value)) for each, value in self.result.path.ListFields()} or None

    def plot(self) -> "Figure":
        """The path and cross-validation curve if there are any, otherwise the estimates with their intervals."""
        from fedfit.results.plots import fit_plot

        return fit_plot(self)

    @property
    def fields(self) -> list[str]:
        """The fields of Coefficient that this fit fills."""
        return [each.name for each in fields(Coefficient)][: None if self.result.analysis.simultaneous else -3]

    @property
    def selected(self) -> list[str]:
        """The terms whose simultaneous band leaves out zero."""
        return [each.term for each in self.coefficients if each.band_low > 0 or each.band_high < 0]

    @property
    def aliased(self) -> list[str]:
        return [each.term for each in self.coefficients if math.isnan(each.estimate)]

    @property
    def params(self) -> Any:
        return self._series("estimate")

    @property
    def bse(self) -> Any:
        return self._series("std_error")

    @property
    def tvalues(self) -> Any:
        return self._series("statistic")

    @property
    def pvalues(self) -> Any:
        return self._series("p_value")

    @property
    def nobs(self) -> int:
        return self.n

    @property
    def llf(self) -> float:
        return self.figures.get("log_likelihood", math.nan)

    @property
    def aic(self) -> float:
        return self.figures.get("aic", math.nan)

    @property
    def deviance(self) -> float:
        return self.figures.get("deviance", math.nan)

    def conf_int(self, alpha: float | None = None) -> Any:
        """Columns 0 and 1 hold the ends. Without `alpha`, the level is the fit's own."""
        if alpha is not None and not 0 < alpha < 1:
            raise BadInput("`alpha` must be between 0 and 1, as in 0.05.")
        level = self.result.analysis.level if alpha is None else 1 - alpha
        half = reference(np.zeros(0), self.result.test_df, level)[1] * self.bse
        return pandas().DataFrame({0: self.params - half, 1: self.params + half})

    def cov_params(self) -> Any:
        if self.covariance is None:
            raise BadInput("This fit has no covariance matrix. Fit it with method newton and no penalty.")
        return pandas().DataFrame(self.covariance.copy(), list(self.terms), list(self.terms))

    def predict(self, data: object, site: str | None = None) -> "Predictions":
        """For each row of a table's file or a frame. `site` stands in for a column of that name."""
        from fedfit.results.predicting import predict

        return predict(self, data, site)

    def _series(self, field: str) -> Any:
        return pandas().Series({each.term: getattr(each, field) for each in self.coefficients}, dtype=float)

    def records(self) -> list[Record]:
        names = self.fields
        return [{name: getattr(each, name) for name in names} for each in self.coefficients]

    def heading(self) -> list[str]:
        from fedfit.results.summary import heading

        return heading(self)

    def tables(self) -> list[Cells]:
        from fedfit.results.summary import table

        return [table(self)] if self.coefficients else []

    def remarks(self) -> list[str]:
        from fedfit.results.summary import remarks

        return remarks(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        result, analysis = self.result, self.result.analysis
        document = provenance(result) | {
            "family": self.family.name,
            "link": self.family.link,
            "method": analysis.method,
        }
        document |= {"outcome_level": self.outcome_level, "references": self.references}
        if analysis.dry_run:
            return document | {"dry_run": True, "accepted": True, "terms": list(self.terms)}
        document |= {
            "converged": self.converged,
            "approximate": result.approximate,
            "published": analysis.published,
            "method_rounds": len(self.trace),
            "lead": result.lead or None,
            "n": self.n,
            "n_dropped": dropped_rows(result),
            "se": result.se or None,
            "level": analysis.level,
            "coefficients": [json_record(each) for each in self.records()],
            "aliased": self.aliased,
            "covariance": None if self.covariance is None else json_array(self.covariance),
            "notes": list(result.notes),
        }
        if analysis.HasField("penalty"):
            document |= {
                "debiased": analysis.debias,
                "penalty": analysis.penalty.kind,
                "alpha": analysis.penalty.alpha,
                "path": self.path,
            }
        if analysis.simultaneous:
            document |= {"simultaneous": analysis.simultaneous, "selected": self.selected}
        document |= self.family.options
        return document | dict.fromkeys(FIGURES) | {name: json_value(value) for name, value in self.figures.items()}


def reference(statistics: Floats, df: float, level: float) -> tuple[Floats, float]:
    """Two-sided p-values, and the half-width of an interval in standard errors."""
    if not df:
        return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in statistics]), NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtr, stdtrit

    return 2 * stdtr(df, -np.abs(statistics)), float(stdtrit(df, (1 + level) / 2))


def json_array(values: Floats) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
