"""Multinomial logistic regression: log(P(y = k) / P(y = the first level)) = x'b_k."""

from collections.abc import Sequence

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, Terms
from fedfit_common.maths.families.categorical import Categorical, Places, Slopes
from fedfit_common.maths.layout import Layout


class Multinomial(Categorical):
    title = "multinomial logistic regression"
    link = "logit"
    ratio = "odds ratio"

    def terms(self, terms: Terms) -> Terms:
        if terms.offsets:
            raise BadInput("The multinomial family takes no offset, since it has several predictors. Drop it.")
        return super().terms(terms)

    def layout(self, columns: Sequence[ModelColumn], levels: Sequence[str]) -> Layout:
        return Layout(columns, blocks=[f"{level}:" for level in levels[1:]] or [""], levels=levels)

    def outcome_words(self, levels: Sequence[str]) -> str:
        return f"{' or '.join(levels[1:])}, each against {levels[0]}"

    def slopes(self, y: Places, eta: Floats, thresholds: Floats) -> Slopes:
        logs = _log_probabilities(eta)
        is_level = y == np.arange(1, len(logs))[:, None]
        return Slopes(-logs[y, np.arange(len(y))], np.exp(logs[1:]) - is_level, np.zeros((0, len(y))))

    def curvatures(self, y: Places, eta: Floats, thresholds: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
        P, (j, k) = np.exp(_log_probabilities(eta)[1:]), np.triu_indices(len(eta))
        return weight * P[j] * ((j == k)[:, None] - P[k]), np.zeros(0), np.zeros((0, 0))

    def intercepts(self, shares: Floats) -> Floats:
        return np.asarray(np.log(shares[1:] / shares[0]))

    def events(self, levels: Sequence[str]) -> dict[str, list[int]]:
        return {level: [place] for place, level in enumerate(levels)}


def _log_probabilities(eta: Floats) -> Floats:
    logits = np.vstack([np.zeros_like(eta[0]), eta])
    logits -= logits.max(axis=0)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))
