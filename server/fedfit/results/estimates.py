"""A fit's numbers: its coefficients, with their tests and intervals."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from fedfit.results.provenance import formula_of
from fedfit.results.tabular import pandas
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, render
from fedfit_common.formula.adaptive import explicit_spline
from fedfit_common.formula.arguments import inputs
from fedfit_common.maths.families import family_for
from fedfit_common.maths.layout import Layout
from fedfit_common.model import Model
from fedfit_common.wire import VARIABLE_KIND_FACTOR, VARIABLE_KIND_TWO_VALUED, Result, decode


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
    # Satterthwaite's, in a linear mixed model.
    df: float = math.nan


class Estimates:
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
            return None if self.layout.levels else variable.levels[-1]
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
    def explicit_terms(self) -> dict[str, str]:
        """Each scale() and ns(df =), written out with the constants that came from the rows."""
        found = {}
        for index, call in self.model.adaptive.items():
            constants = list(self.result.design.variables[index].constants)
            if constants and call.function == "ns":
                found[render(call)] = render(explicit_spline(call, constants))
            elif constants and call.function == "scale":
                centre, spread = constants[:2]
                found[render(call)] = (
                    f"({render(inputs(call)[0])} {'+' if centre < 0 else '-'} {abs(centre):.10g})/{spread:.10g}"
                )
        return found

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
        df = self._own_df()
        p_values, width = two_sided(statistics, df), half_width(df, self.result.analysis.level)
        columns = [estimates, errors, statistics, p_values, estimates - width * errors, estimates + width * errors]
        if self.result.analysis.simultaneous:
            half, adjusted = decode(self.result.band_half_widths), decode(self.result.adjusted_p_values)
            columns += [estimates - half, estimates + half, adjusted]
        if self.has_own_df:
            columns.append(np.asarray(df))
        rows = zip(self.terms, *(each.tolist() for each in columns), strict=True)
        names = self.fields
        return [Coefficient(**dict(zip(names, row, strict=True))) for row in rows]

    @property
    def has_own_df(self) -> bool:
        return self.result.random.HasField("covariance_slopes")

    def df_of(self, weights: Floats) -> Floats | float:
        """For the sums of coefficients in these columns: Satterthwaite's, or else the fit's own, with 0 for z tests."""
        if not self.has_own_df or self.covariance is None:
            return self.result.test_df
        variances = (np.nan_to_num(self.covariance) @ weights * weights).sum(axis=0)
        changes = (decode(self.result.random.covariance_slopes) @ weights * weights).sum(axis=1)
        with np.errstate(all="ignore"):
            return np.asarray(2 * variances**2 / (changes**2).sum(axis=0))

    def _own_df(self) -> Floats | float:
        return self.df_of(np.eye(len(self.terms))) if self.has_own_df else self.result.test_df

    @property
    def trace(self) -> Floats:
        """The estimates after each of the method's own rounds."""
        return decode(self.result.trace) if self.result.HasField("trace") else np.zeros((0, len(self.terms)))

    @property
    def path(self) -> dict[str, Any] | None:
        """Lists by lambda: `lambdas`, `estimates`, and after cross-validation `cv_loss` and `cv_error`."""
        return {each.name: json_array(decode(value)) for each, value in self.result.path.ListFields()} or None

    @property
    def fields(self) -> list[str]:
        """The fields of Coefficient that this fit fills."""
        *usual, low, high, adjusted, df = (each.name for each in fields(Coefficient))
        return (
            usual
            + ([low, high, adjusted] if self.result.analysis.simultaneous else [])
            + ([df] if self.has_own_df else [])
        )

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
        half = half_width(self._own_df(), level) * self.bse
        return pandas().DataFrame({0: self.params - half, 1: self.params + half})

    def cov_params(self) -> Any:
        if self.covariance is None:
            raise BadInput("This fit has no covariance matrix. Fit it with method newton and no penalty.")
        return pandas().DataFrame(self.covariance.copy(), list(self.terms), list(self.terms))

    def _series(self, field: str) -> Any:
        return pandas().Series({each.term: getattr(each, field) for each in self.coefficients}, dtype=float)


def two_sided(statistics: Floats, df: Floats | float) -> Floats:
    if not np.any(df):
        return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in statistics])
    return np.asarray(2 * stdtr(df, -np.abs(statistics)))


def half_width(df: Floats | float, level: float) -> Floats:
    """Of an interval, in standard errors."""
    return np.asarray(stdtrit(df, (1 + level) / 2) if np.any(df) else NormalDist().inv_cdf((1 + level) / 2))


def json_array(values: Floats) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
