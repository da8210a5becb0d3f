"""Methods side by side, each measured from Newton's pooled fit in Newton's standard errors."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fedfit.results.fit import Fit
from fedfit.results.provenance import last_lines, parts_of, provenance
from fedfit.results.tabular import json_value
from fedfit_common.columns import Floats
from fedfit_common.errors import FedfitError
from fedfit_common.files import printable
from fedfit_common.text import aligned, csv_text, size_in_words
from fedfit_common.wire.v1.result_pb2 import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Entry:
    method: str
    # The largest over the coefficients.
    distance: float = math.nan
    rounds: int | None = None
    method_rounds: int | None = None
    bytes: int | None = None
    seconds: float | None = None
    converged: bool = False
    approximate: bool = False
    published: bool = False
    failure: str | None = None


class Comparison:
    def __init__(self, result: Result) -> None:
        self.result, self.study = result, result.study
        # Newton's comes first.
        fits = {method: Fit(each) if isinstance(each, Result) else each for method, each in parts_of(result).items()}
        reference = fits["newton"]
        assert isinstance(reference, Fit)
        self.fits, self.reference = fits, reference
        # A penalised fit has no standard errors, so its distances are on the coefficients' own scale.
        self.unit = "standard errors" if reference.result.se else "units"

    def distances(self, estimates: Floats) -> Floats:
        target = np.array([[each.estimate, each.std_error] for each in self.reference.coefficients])
        return np.asarray(np.nanmax(np.abs(estimates - target[:, 0]) / np.nan_to_num(target[:, 1], nan=1), axis=-1))

    @property
    def entries(self) -> list[Entry]:
        return [
            Entry(method, failure=str(fit))
            if isinstance(fit, FedfitError)
            else Entry(
                method,
                float(self.distances(np.array([each.estimate for each in fit.coefficients]))),
                fit.rounds,
                len(fit.trace),
                fit.bytes,
                fit.result.seconds,
                fit.converged,
                fit.result.approximate,
                fit.result.analysis.published,
            )
            for method, fit in self.fits.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        methods = [{name: json_value(value) for name, value in asdict(each).items()} for each in self.entries]
        return provenance(self.result) | {"distance_in": self.unit, "methods": methods}

    def summary(self) -> str:
        rows = [["method", "distance", "rounds", "own rounds", "bytes", "seconds"]]
        remarks = [f"Distance is the largest difference from newton's estimates, in {self.unit}."]
        for each in self.entries:
            if each.failure:
                rows.append([each.method, "failed", "", "", "", ""])
                remarks.append(f"{each.method}: {each.failure}")
            else:
                figures = [f"{each.distance:.2g}", str(each.rounds), str(each.method_rounds)]
                marks = {
                    "published": each.published,
                    "approximate": each.approximate,
                    "not converged": not each.converged,
                }
                name = each.method + "".join(f", {mark}" for mark, holds in marks.items() if holds)
                rows.append([name, *figures, size_in_words(each.bytes or 0), f"{each.seconds:.2f}"])
        return printable(
            "\n".join([self.reference.formula, "", *aligned(rows, left=1), "", *remarks, *last_lines(self.result)])
        )

    def to_csv(self) -> str:
        rows = [asdict(each) for each in self.entries]
        return csv_text([list(rows[0]), *(list(each.values()) for each in rows)])

    def __repr__(self) -> str:
        return self.summary()

    def plot(self) -> "Figure":
        """Each method's distance after each of its own rounds."""
        from fedfit.results.plots import comparison_plot

        return comparison_plot(self)
