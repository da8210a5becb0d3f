"""A finished study: its coefficients with their tests and intervals, and its JSON."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.formula import formula_from_wire, render
from fedfit_common.maths.families import loss_for
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.result_pb2 import Result

JSON_FORMAT = 1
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


class Fit:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.study, self.n, self.rounds, self.bytes = result.study, result.rows, result.rounds, result.bytes
        self.converged, self.masked, self.terms = result.converged, result.masked, tuple(result.terms)
        self.figures = dict(sorted(result.figures.items()))
        self.formula = render(formula_from_wire(result.analysis.model.formula))
        self.loss = loss_for(result.analysis.model)

    @cached_property
    def covariance(self) -> Floats | None:
        return decode(self.result.covariance) if self.result.HasField("covariance") else None

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        """Wald tests and intervals: t where the dispersion is estimated, otherwise z. Empty for a dry run."""
        if not self.result.HasField("estimates"):
            return []
        estimates = decode(self.result.estimates)
        with np.errstate(all="ignore"):
            errors = np.full_like(estimates, np.nan) if self.covariance is None else np.sqrt(np.diag(self.covariance))
            statistics = estimates / errors
        p_values, width = _reference(statistics, self.result.test_df, self.result.analysis.level)
        columns = np.stack(
            [estimates, errors, statistics, p_values, estimates - width * errors, estimates + width * errors]
        )
        return [Coefficient(term, *row) for term, row in zip(self.terms, columns.T.tolist(), strict=True)]

    @property
    def aliased(self) -> list[str]:
        return [each.term for each in self.coefficients if math.isnan(each.estimate)]

    def summary(self) -> str:
        from fedfit.results.summary import summarise

        return summarise(self)

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        result, analysis = self.result, self.result.analysis
        document: dict[str, Any] = {
            "format": JSON_FORMAT,
            "study": self.study,
            "formula": self.formula,
            "family": self.loss.family,
            "link": self.loss.link,
            "method": analysis.method,
            "sites": list(result.sites),
            "sites_without_rows": list(result.sites_without_rows),
            "masked": self.masked,
            "bindings": [{"sites": list(each.sites), "columns": list(each.columns)} for each in result.bindings],
            "rounds": self.rounds,
            "bytes": self.bytes,
            "seconds": result.seconds,
            "audit_hash": result.audit_hash,
        }
        if analysis.dry_run:
            return document | {"dry_run": True, "accepted": True, "terms": list(self.terms)}
        document |= {
            "converged": self.converged,
            "n": self.n,
            "n_dropped": result.rows_dropped,
            "se": result.se or None,
            "level": analysis.level,
            "coefficients": [
                {name: _json(value) for name, value in asdict(each).items()} for each in self.coefficients
            ],
            "aliased": self.aliased,
            "covariance": None
            if self.covariance is None
            else np.where(np.isfinite(self.covariance), self.covariance, None).tolist(),  # type: ignore[call-overload]
            "notes": list(result.notes),
        }
        return document | dict.fromkeys(FIGURES) | {name: _json(value) for name, value in self.figures.items()}


def _reference(statistics: Floats, df: float, level: float) -> tuple[Floats, float]:
    """Two-sided p-values, and the half-width of an interval in standard errors."""
    if not df:
        return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in statistics]), NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtr, stdtrit

    return 2 * stdtr(df, -np.abs(statistics)), float(stdtrit(df, (1 + level) / 2))


def _json(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
