"""The cumulative link model: P(y <= k) = F(zeta_k - x'b). Under the logit link, the odds are proportional."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, Terms
from fedfit_common.maths.families.binomial import LINKS
from fedfit_common.maths.families.categorical import Categorical, Places, Slopes
from fedfit_common.maths.family import Levels
from fedfit_common.maths.layout import Layout
from fedfit_common.wire import Model


class Ordinal(Categorical):
    links = ("logit", "probit", "cloglog")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.ratio = "odds ratio" if self.link == "logit" else ""

    @property
    def title(self) -> str:
        return "proportional odds model" if self.ratio else f"cumulative {self.link} model"

    def terms(self, terms: Terms) -> Terms:
        """The thresholds stand in for the intercept."""
        if not terms.terms:
            raise BadInput("An ordinal model needs at least one term. For the levels' shares, use `fedfit describe`.")
        return super().terms(replace(terms, intercept=True))

    def layout(self, columns: Sequence[ModelColumn], levels: Sequence[str]) -> Layout:
        return Layout(columns, True, thresholds=[f"{low}|{high}" for low, high in pairwise(levels)], levels=levels)

    def outcome_words(self, levels: Sequence[str]) -> str:
        return " < ".join(levels)

    def check_levels(self, outcome: Levels) -> None:
        """The alphabet does not say which level is higher. Codes do, or numbers, or an order that the analyst gave."""
        super().check_levels(outcome)
        numbers = [float(found[0]) for each in outcome.levels if (found := re.match(r"-?\d+(\.\d+)?(e[-+]\d+)?", each))]
        is_numbered = len(numbers) == len(outcome.levels) and all(low < high for low, high in pairwise(numbers))
        if not (outcome.is_stated or None not in outcome.codes or is_numbered):
            raise BadInput(
                f"The outcome {outcome.column} is text, which does not say which of {', '.join(outcome.levels)} is "
                f'higher. List them from the lowest, as in factor({outcome.column}, levels = c("low", "high")), or in '
                "the dictionary."
            )

    def slopes(self, y: Places, eta: Floats, thresholds: Floats) -> Slopes:
        value, (upper, _), (lower, _) = self._ends(y, eta[0], thresholds)
        is_upper, is_lower = _sides(y, len(thresholds))
        return Slopes(value, (upper - lower)[None], lower * is_lower - upper * is_upper)

    def curvatures(self, y: Places, eta: Floats, thresholds: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
        _, (upper, upper_bend), (lower, lower_bend) = self._ends(y, eta[0], thresholds)
        uu, ll, ul = weight * (upper**2 - upper_bend), weight * (lower**2 + lower_bend), -weight * upper * lower
        U, L = _sides(y, len(thresholds))
        by_upper, by_lower = U * uu + L * ul, L * ll + U * ul
        return (uu + ll + 2 * ul)[None], -(by_upper + by_lower), by_upper @ U.T + by_lower @ L.T

    def intercepts(self, shares: Floats) -> Floats:
        return np.array([LINKS[self.link][1](each) for each in np.cumsum(shares)[:-1].tolist()])

    def events(self, levels: Sequence[str]) -> dict[str, list[int]]:
        return {f"above {level}": list(range(place, len(levels))) for place, level in enumerate(levels[:-1], 1)}

    def _ends(self, y: Places, eta: Floats, thresholds: Floats) -> tuple[Floats, Floats, Floats]:
        """With P = F(u) - F(l) at the two ends of the row's level: -log P, and F' / P and F'' / P at each end."""
        edges, is_inner = np.concatenate([[0], thresholds, [0]]), np.array([y < len(thresholds), y > 0])
        below, above = LINKS[self.link][0](np.array([edges[y + 1], edges[y]]) - eta)
        log_F = np.where(is_inner, -below.value, [[0.0], [-np.inf]])
        log_S = np.where(is_inner, -above.value, [[-np.inf], [0.0]])
        # The smaller tail keeps more digits.
        larger, smaller = np.where(log_F[0] < log_S[1], log_F, log_S[::-1])
        log_P = larger + np.log(-np.expm1(smaller - larger))
        first = np.where(is_inner, np.where(log_F < log_S, -below.slope, above.slope), 0)
        first = first * np.exp(np.minimum(log_F, log_S) - log_P)
        # F'' / F', from the derivatives of -log F or of -log(1 - F).
        growth = np.where(
            log_F < log_S, below.curvature / below.slope - below.slope, above.curvature / above.slope - above.slope
        )
        upper, lower = np.stack([first, np.where(first > 0, first * growth, 0)], axis=1)
        return -log_P, upper, lower


def _sides(y: Places, thresholds: int) -> tuple[Floats, Floats]:
    """For each threshold and row, whether it is the upper end of the row's level, and whether the lower."""
    places = np.arange(thresholds)[:, None]
    return (y == places).astype(np.float64), (y == places + 1).astype(np.float64)
