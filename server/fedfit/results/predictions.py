"""A fit's predictions, one for each row of the analyst's table."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from fedfit.results.estimates import Estimates
from fedfit.results.tabular import JSON_FORMAT, Cells, Record, Tabular, interval, json_record, listing, number
from fedfit_common.columns import Floats

MOST_SHOWN = 20


@dataclass(repr=False, eq=False)
class Predictions(Tabular):
    """NaN marks an incomplete row. The interval is the mean's, and `std_error` the linear predictor's.

    For an outcome of several levels, each array has a column for each level, and holds its probability.
    """

    fit: Estimates
    prediction: Floats
    ci_low: Floats
    ci_high: Floats
    linear_predictor: Floats
    std_error: Floats

    def records(self) -> list[Record]:
        names = ("prediction", "ci_low", "ci_high", "linear_predictor", "std_error")
        rows = np.column_stack([getattr(self, name).ravel() for name in names]).tolist()
        levels = [{"level": each} for each in self.fit.layout.levels] or [{}]
        places = product(range(1, len(self.prediction) + 1), levels)
        return [
            {"row": row, **level, **dict(zip(names, each, strict=True))}
            for (row, level), each in zip(places, rows, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, "fit": self.fit.study, "predictions": [*map(json_record, self.records())]}

    def heading(self) -> list[str]:
        return [f"Predictions of {self.fit.study}: {self.fit.formula}"]

    def tables(self) -> list[Cells]:
        if levels := self.fit.layout.levels:
            shown = enumerate(self.prediction[:MOST_SHOWN], 1)
            return [[["row", *levels], *([str(place), *map(number, each)] for place, each in shown)]]
        first = zip(self.prediction[:MOST_SHOWN], self.ci_low, self.ci_high, strict=False)
        rows = [[str(place), number(mean), interval(*ends)] for place, (mean, *ends) in enumerate(first, 1)]
        return [[["row", "prediction", f"{100 * self.fit.result.analysis.level:g}% interval"], *rows]]

    @property
    def warning(self) -> str:
        """Which rows have no prediction, if any."""
        rows = (np.flatnonzero(np.isnan(np.column_stack([self.linear_predictor])[:, 0])) + 1).tolist()
        listed = listing(rows, MOST_SHOWN)
        return f"Blank or incomplete, so without a prediction: {len(rows):,} of the rows ({listed})." if rows else ""

    def remarks(self) -> list[str]:
        hidden = len(self.prediction) - MOST_SHOWN
        remarks = {
            f"({hidden:,} more rows; --csv and --json have all)": hidden > 0,
            self.warning: self.warning,
            "Random effects are taken as zero, as for a typical new group.": self.fit.model.terms.random,
            self.fit.family.prediction_note: self.fit.family.prediction_note,
            f"Taken as zero, since the fit leaves them undefined: {', '.join(self.fit.aliased)}.": self.fit.aliased,
        }
        return [remark for remark, holds in remarks.items() if holds]
