"""Methods side by side, each measured from Newton's pooled fit in Newton's standard errors."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from fedfit.results.fit import Fit
from fedfit.results.plots import new_figure
from fedfit.results.provenance import last_lines, parts_of, provenance
from fedfit.results.tabular import Cells, Record, Tabular, json_record
from fedfit_common.columns import Floats
from fedfit_common.errors import FedfitError
from fedfit_common.text import size_in_words
from fedfit_common.wire import Result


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


class Comparison(Tabular):
    section = "comparison"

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

    def records(self) -> list[Record]:
        return [asdict(each) for each in self.entries]

    def to_dict(self) -> dict[str, Any]:
        return provenance(self.result) | {"distance_in": self.unit, "methods": [*map(json_record, self.records())]}

    def heading(self) -> list[str]:
        return [self.reference.formula]

    def tables(self) -> list[Cells]:
        return [[["method", "distance", "rounds", "own rounds", "bytes", "seconds"], *map(_cells, self.entries)]]

    def remarks(self) -> list[str]:
        unit = f"Distance is the largest difference from newton's estimates, in {self.unit}."
        return [
            unit,
            *(f"{each.method}: {each.failure}" for each in self.entries if each.failure),
            *last_lines(self.result),
        ]

    def plot(self) -> Figure:
        """Each method's distance after each of its own rounds."""
        figure, (axes,) = new_figure()
        longest = 1
        for method, fit in self.fits.items():
            if isinstance(fit, Fit) and len(fit.trace):
                distances = np.maximum(self.distances(fit.trace), 1e-10)
                axes.semilogy(
                    range(1, len(distances) + 1),
                    distances,
                    marker="D" if len(distances) == 1 else "o" if len(distances) < 60 else "",
                    ms=8 if len(distances) == 1 else 4,
                    label=method,
                )
                longest = max(longest, len(distances))
        axes.set(xlabel="the method's own rounds", ylabel=f"distance from newton, in {self.unit}")
        axes.locator_params("x", integer=True)
        if longest > 100:
            axes.set_xscale("log")
        axes.legend(frameon=False)
        return figure


def _cells(entry: Entry) -> list[str]:
    if entry.failure:
        return [entry.method, "failed", "", "", "", ""]
    marks = {"published": entry.published, "approximate": entry.approximate, "not converged": not entry.converged}
    name = ", ".join([entry.method, *(mark for mark, holds in marks.items() if holds)])
    figures = [f"{entry.distance:.2g}", str(entry.rounds), str(entry.method_rounds)]
    return [name, *figures, size_in_words(entry.bytes or 0), f"{entry.seconds:.2f}"]
