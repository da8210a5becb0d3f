"""The usual kind of family: each row has a loss, which is a function of its one linear predictor."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.formula import Terms
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import Capability, Family, Measured, Null, Outcome, Points
from fedfit_common.maths.grouped import group_sums, linear_predictor
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.site_data import Cross, Gram, SiteData, Summand, Summands, Total
from fedfit_common.wire import Quantities

# Points are taken a few at a time, so that their rows' derivatives stay in the cache.
CELLS_AT_ONCE = 2**16
# Each is worked out only if it is wanted.
Offered = Mapping[str, Callable[[], Summand]]


class Derivatives(NamedTuple):
    """For each row, at unit weight. For a GLM the value is half the deviance."""

    value: Floats
    slope: Floats
    curvature: Floats


@runtime_checkable
class Validated(Protocol):
    """A family that offers VALIDATION."""

    def validated(self, layout: Layout) -> tuple[Loss, list[str]]: ...

    def sweep_outcome(self, data: SiteData, theta: Floats, outcome: int, summands: Summands) -> Quantities: ...


class Loss(Family):
    offers = ~(Capability.CONVEX | Capability.WORKING_CORRELATION | Capability.RANDOM_EFFECTS | Capability.FIRTH)

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        """The value is not finite where eta is outside the link's range."""

    @abstractmethod
    def predictor(self, mean: float) -> float:
        """The link function."""

    @abstractmethod
    def information(self, y: Floats, eta: Floats) -> Floats:
        """The expected curvature."""

    @abstractmethod
    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """For each row, what `log_likelihood` needs beyond the deviance."""

    def curvature_slope(self, y: Floats, at: Derivatives) -> Floats:
        """The loss's third derivative, in a family that offers RANDOM_EFFECTS or FIRTH."""
        raise NotImplementedError

    def more_summands(self, block: Block, eta: Floats) -> Offered:
        """Those that only its nuisance's solver asks for."""
        return {}

    def for_one_site(self, deviation: float) -> Self:
        """The loss for a site's own penalised fit, given its outcome's deviation."""
        return self

    def validated(self, layout: Layout) -> tuple[Loss, list[str]]:
        """The loss by which predictions are judged, and a name for each outcome that is."""
        return self, [""]

    def sweep_outcome(self, data: SiteData, theta: Floats, outcome: int, summands: Summands) -> Quantities:
        """One pass, in which blocks hold one of those outcomes, and the predictor is on that loss's scale."""
        return data.sweep(theta, summands)

    def unit(self, mean: float, deviation: float) -> float:
        """A change in the linear predictor that would matter, given the outcome's moments."""
        return 1.0

    def null_predictor(self, mean: float) -> float:
        """NaN if the mean is at the edge of its range."""
        try:
            return self.predictor(float(mean))
        except ValueError, ZeroDivisionError:
            return math.nan

    def null_model(self, outcome: Outcome, terms: Terms) -> Null:
        predictor = np.array([self.null_predictor(outcome.mean)])
        unit = self.unit(outcome.mean, outcome.deviation)
        with np.errstate(all="ignore"):
            curvature = float(self.information(np.array([outcome.mean]), predictor)[0])
            ridge = 1e-6 if self.quadratic else float(np.fmin(4 * curvature, np.float64(unit) ** -2))
        return Null(predictor, unit, curvature, ridge)

    def totals(self, data: SiteData, theta: Floats, wanted: Collection[str]) -> Quantities:
        def summands(block: Block, eta: Floats) -> dict[str, Summand]:
            y, w = block.y, block.weight
            value, slope, curvature = self.derivatives(y, eta)
            offered: Offered = {
                "loss": lambda: Total(w * value),
                "gradient": lambda: Cross(w * slope),
                "hessian": lambda: Gram(w * curvature),
                "information": lambda: Gram(w * self.information(y, eta)),
                "meat": lambda: Gram((w * slope) ** 2),
                "gram": lambda: Gram(w),
                "pearson": lambda: Total(w * slope**2 / self.information(y, eta)),
                "likelihood": lambda: Total(self.likelihood_terms(y, eta, w, block.trials)),
                "total_curvature": lambda: Total(w * curvature),
                "slope_squares": lambda: Total(w * slope**2),
                **self.more_summands(block, eta),
            }
            return {name: summand() for name, summand in offered.items() if name in wanted}

        return data.sweep(theta, summands)

    def group_scores(self, data: SiteData, theta: Floats) -> Floats:
        def scores(block: Block) -> Floats:
            Z = data.columns(block)
            return Z * (block.weight * self.derivatives(block.y, linear_predictor(block, Z, theta)).slope)

        return group_sums(data, scores)

    def null_totals(self, data: SiteData, intercept: float) -> Floats:
        def summed(block: Block) -> Floats:
            eta = intercept + block.offset_or_zeros
            return np.asarray(np.stack(self.derivatives(block.y, eta)) @ block.weight)

        return data.fold(summed, operator.add)

    def batch(self, data: SiteData, points: Points, wanted: Collection[str]) -> Quantities:
        left_out, folds = np.array(points.left_out)[:, None], points.folds

        def summands(block: Block, eta: Floats) -> dict[str, Summand]:
            totals, slopes = np.empty((len(eta), 5)), np.empty_like(eta)
            curvatures: dict[int, Floats] = {}
            at_once = max(CELLS_AT_ONCE // len(block.y), 1)
            for start in range(0, len(eta), at_once):
                some = slice(start, start + at_once)
                value, slope, curvature = self.derivatives(block.y, eta[some])
                w = np.broadcast_to(block.weight, value.shape)
                if folds is not None:
                    w = w * (folds[block.span] != left_out[some])
                np.multiply(w, slope, out=slopes[some])
                losses = np.vecdot(w, value), value @ block.weight
                totals[some].T[:] = *losses, w.sum(axis=1), np.vecdot(w, curvature), np.vecdot(slopes[some], slope)
                curvatures |= {i: w[i - start] * curvature[i - start] for i in points.curved if start <= i < some.stop}
            found: dict[str, Summand] = {"totals": Total(totals[..., None]), "gradient": Cross(slopes)}
            if points.curved:
                found["hessian"] = Gram(np.stack([curvatures[i] for i in points.curved]))
            if folds is None:
                found |= {name: each() for name, each in self.more_summands(block, eta).items() if name in wanted}
            return found

        found = data.sweep(points.coefficients, summands)
        names = ("loss", "whole_loss", "weight", "total_curvature", "slope_squares")
        totals = dict(zip(names, found.pop("totals").T, strict=True))
        return found | totals

    def measure(self, data: SiteData, own: Outcome) -> Measured:
        if math.isnan(predictor := self.null_predictor(own.mean)):
            return Measured(0.0)

        def deviance(block: Block) -> float:
            return 2 * float(block.weight @ self.derivatives(block.y, np.full_like(block.y, predictor)).value)

        return Measured(data.fold(deviance, operator.add))

    def usual_deviance(self, own: Outcome, own_deviance: float, pooled: Outcome) -> float:
        """A deviance about any mean is the deviance about the site's own, plus that of its own mean.

        It is at least that of typical rows, or a site whose outcomes all lie near the mean would refuse an honest fit.
        """
        typical = pooled.mean if self.outcome_kind == "share" else pooled.mean + pooled.deviation
        with np.errstate(all="ignore"):
            losses = self.derivatives(np.array([own.mean, typical]), np.full(2, self.null_predictor(pooled.mean))).value
        # Where every outcome is the same, a mean is at the edge of its range and fits exactly.
        within, between, usual = np.nan_to_num([own_deviance, *(2 * own.weight * losses)])
        return float(max(within + between, usual))
