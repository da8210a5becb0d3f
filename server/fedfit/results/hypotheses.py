"""Tests of hypotheses, as a table."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

lazy from scipy.special import chdtrc, fdtrc

from fedfit.results.tabular import JSON_FORMAT, Cells, Record, Tabular, interval, json_record, number, p_value


@dataclass(frozen=True)
class Outcome:
    hypothesis: str
    # Chi-squared, or F if there is a `df_denominator`.
    statistic: float
    df: int
    df_denominator: float
    p_value: float
    # Of a single contrast's left side.
    estimate: float = math.nan
    std_error: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan


@dataclass(repr=False)
class Tests(Tabular):
    section = "tests"

    # "likelihood-ratio" or "wald".
    kind: str
    # Each study's formula.
    studies: dict[str, str]
    outcomes: Sequence[Outcome]
    level: float
    notes: Sequence[str] = ()

    def records(self) -> list[Record]:
        return [asdict(each) for each in self.outcomes]

    def to_dict(self) -> dict[str, Any]:
        tests = [json_record(each) for each in self.records()]
        document = {"format": JSON_FORMAT, "test": self.kind, "studies": list(self.studies), "tests": tests}
        return document | {"notes": list(self.notes)}

    def heading(self) -> list[str]:
        title = f"{self.kind.capitalize()} test{'s' * (len(self.outcomes) > 1)}"
        return [title, *(f"{study}: {formula}" for study, formula in self.studies.items())]

    def tables(self) -> list[Cells]:
        scaled = any(math.isfinite(each.df_denominator) for each in self.outcomes)
        estimated = any(math.isfinite(each.estimate) for each in self.outcomes)
        rows = [["", "F" if scaled else "chi-squared", "df", "p"]]
        rows[0] += ["estimate", f"{100 * self.level:g}% interval"] if estimated else []
        for each in self.outcomes:
            df = f"{each.df}, {round(each.df_denominator, 1):.12g}" if scaled else str(each.df)
            size = (
                ["", ""] if math.isnan(each.estimate) else [number(each.estimate), interval(each.ci_low, each.ci_high)]
            )
            rows.append([each.hypothesis, number(each.statistic), df, p_value(each.p_value), *size * estimated])
        return [rows]

    def remarks(self) -> list[str]:
        return list(self.notes)


def tail(chi_squared: float, df: int, df_denominator: float) -> tuple[float, int, float, float]:
    """The statistic, both degrees of freedom and the p-value: of an F test if there is a denominator."""
    if df_denominator:
        return chi_squared / df, df, df_denominator, float(fdtrc(df, df_denominator, chi_squared / df))
    return chi_squared, df, math.nan, float(chdtrc(df, chi_squared))
