"""A family whose outcome is one of several levels. A row's loss is minus the log of its own level's probability."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import Terms
from fedfit_common.formula.factors import FACTOR_FUNCTIONS
from fedfit_common.formula.syntax import Call, unwrap
from fedfit_common.maths.block import Block
from fedfit_common.maths.families.binomial import Binomial
from fedfit_common.maths.family import MOST_LEVELS, Capability, Family, Levels, Measured, Null, Outcome
from fedfit_common.maths.grouped import group_sums, linear_predictor
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.site_data import Cross, Gram, SiteData, Summand, Summands, Total
from fedfit_common.wire import Quantities

Places = NDArray[np.intp]


class Slopes(NamedTuple):
    """Each row's loss, and its derivatives in each linear predictor and in each threshold."""

    value: Floats
    predictors: Floats
    thresholds: Floats


class Categorical(Family):
    offers = (
        Capability.LOSS | Capability.SEPARATE_ROWS | Capability.OWN_FITS | Capability.WEIGHTS | Capability.VALIDATION
    )
    outcome_kind = "level"
    prediction_note = "Predictions are the levels' probabilities. --csv and --json add their intervals."
    canonical = True
    can_separate = True

    @abstractmethod
    def slopes(self, y: Places, eta: Floats, thresholds: Floats) -> Slopes:
        """`eta` has a row for each predictor."""

    @abstractmethod
    def curvatures(self, y: Places, eta: Floats, thresholds: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """Weighted second derivatives. By row: in each pair of predictors, ordered as by triu_indices, and in each
        predictor and threshold. Summed over the rows: in each pair of thresholds.
        """

    @abstractmethod
    def intercepts(self, shares: Floats) -> Floats:
        """Those of the blocks, or the thresholds, that give each level this share."""

    @abstractmethod
    def events(self, levels: Sequence[str]) -> dict[str, list[int]]:
        """The two-level outcomes that a validation looks at, with the levels that count as 1 in each."""

    def terms(self, terms: Terms) -> Terms:
        """A number's values are levels too."""
        (outcome,) = terms.response
        if not (isinstance(inner := unwrap(outcome), Call) and inner.function in FACTOR_FUNCTIONS):
            terms = replace(terms, response=(Call("factor", (outcome,), ("",)),))
        return super().terms(terms)

    def check_levels(self, outcome: Levels) -> None:
        if not 2 <= len(outcome.levels) <= MOST_LEVELS:
            raise BadInput(
                f"The outcome `{outcome.name}` has {len(outcome.levels)} levels in the rows used, and the {self.name} "
                f"family takes 2 to {MOST_LEVELS}. Widen --subset, or group its values with cut()."
            )

    def totals(self, data: SiteData, theta: Floats, wanted: Collection[str]) -> Quantities:
        B, thresholds = data.layout.split(theta)
        matrices = {"hessian", "meat"}.intersection({*wanted, "hessian"} if "information" in wanted else wanted)

        def summands(block: Block, eta: Floats) -> dict[str, Summand]:
            y, w = block.y.astype(np.intp), block.weight
            value, by_predictor, by_threshold = self.slopes(y, eta, thresholds)
            S, T = w * by_predictor, w * by_threshold
            found: dict[str, Summand] = {"loss": Total(w * value), "blocks": Cross(S), "thresholds": Total(T)}
            for name in matrices:
                if name == "hessian":
                    pairs, across, corner = self.curvatures(y, eta, thresholds, w)
                else:
                    j, k = np.triu_indices(len(S))
                    pairs, across, corner = S[j] * S[k], S[:, None] * T, T @ T.T
                found |= {f"{name} pairs": Gram(pairs), f"{name} corner": Total(corner[..., None])}
                if across.size:
                    found[f"{name} across"] = Cross(across.reshape(-1, len(y)))
            return found | {"gram": Gram(w)} if "gram" in wanted else found

        sums = data.sweep(B, summands)
        totals = sums | {name: _assembled(sums, name, *B.shape) for name in matrices}
        totals["gradient"] = np.append(sums["blocks"], sums["thresholds"])
        totals["likelihood"] = totals["pearson"] = np.zeros(())
        return totals | {"information": totals["hessian"]} if "information" in wanted else totals

    def group_scores(self, data: SiteData, theta: Floats) -> Floats:
        B, thresholds = data.layout.split(theta)

        def scores(block: Block) -> Floats:
            Z = data.columns(block)
            _, by_predictor, by_threshold = self.slopes(
                block.y.astype(np.intp), linear_predictor(block, Z, B), thresholds
            )
            return block.weight * np.vstack([*(each * Z for each in by_predictor), by_threshold])

        return group_sums(data, scores)

    def measure(self, data: SiteData, own: Outcome) -> Measured:
        return Measured(_deviance(own, own.shares))

    def usual_deviance(self, own: Outcome, own_deviance: float, pooled: Outcome) -> float:
        """It is at least that of typical rows, or a site with only the commonest level would refuse an honest fit."""
        return max(_deviance(own, pooled.shares), _deviance(pooled._replace(weight=own.weight), pooled.shares))

    def null_model(self, outcome: Outcome, terms: Terms) -> Null:
        shares = outcome.shares if terms.intercept else np.full(len(outcome.shares), 1 / len(outcome.shares))
        curvature = float(1 - shares @ shares) / 2
        deviance = math.nan if terms.offsets else _deviance(outcome, shares)
        return Null(self.intercepts(shares), 1.0, curvature, min(4 * curvature, 1), deviance)

    def mean(self, eta: Floats) -> Floats:
        return Binomial().mean(eta)

    def predictors(
        self, layout: Layout, b: Floats, x: Floats, offset: Floats | float
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each level's probability, on the logit scale."""
        B, thresholds = layout.split(b)
        each_level = self._for_each_level(layout, B @ x + offset, thresholds)
        for level, (_, by_predictor, by_threshold) in enumerate(each_level):
            logit = _logit(each_level, [level])
            gradient = np.vstack([*(each * x for each in by_predictor), by_threshold])
            yield logit, -gradient * (1 + np.exp(logit))

    def validated(self, layout: Layout) -> tuple[Loss, list[str]]:
        return Binomial(), list(self.events(layout.levels))

    def sweep_outcome(self, data: SiteData, theta: Floats, outcome: int, summands: Summands) -> Quantities:
        B, thresholds = data.layout.split(theta)
        levels = list(self.events(data.layout.levels).values())[outcome]

        def as_binary(block: Block, eta: Floats) -> dict[str, Summand]:
            logit = _logit(self._for_each_level(data.layout, eta, thresholds), levels)
            return dict(summands(replace(block, y=np.isin(block.y, levels).astype(np.float64)), logit))

        return data.sweep(B, as_binary)

    def _for_each_level(self, layout: Layout, eta: Floats, thresholds: Floats) -> list[Slopes]:
        return [self.slopes(np.full(eta.shape[1], level), eta, thresholds) for level in range(len(layout.levels))]


def _logit(each_level: Sequence[Slopes], levels: Sequence[int]) -> Floats:
    logs, is_event = -np.array([each.value for each in each_level]), np.isin(range(len(each_level)), levels)
    return np.asarray(np.logaddexp.reduce(logs[is_event]) - np.logaddexp.reduce(logs[~is_event]))


def _deviance(outcome: Outcome, shares: Floats) -> float:
    present = outcome.shares > 0
    return float(-2 * outcome.weight * outcome.shares[present] @ np.log(shares[present]))


def _assembled(sums: Quantities, name: str, blocks: int, width: int) -> Floats:
    """The whole matrix, from its parts in `totals`."""
    inner, (j, k), corner = np.zeros((blocks, blocks, width, width)), np.triu_indices(blocks), sums[f"{name} corner"]
    inner[j, k] = inner[k, j] = sums[f"{name} pairs"]
    by_block = sums.get(f"{name} across", np.zeros(0)).reshape(blocks, len(corner), width)
    across = by_block.transpose(0, 2, 1).reshape(blocks * width, len(corner))
    return np.block([[inner.transpose(0, 2, 1, 3).reshape(blocks * width, -1), across], [across.T, corner]])
