"""The gaussian, Poisson and gamma losses, whose variances are the mean to the power 0, 1 and 2."""

import math
from abc import abstractmethod

import numpy as np
lazy from scipy.special import gammaln, xlogy

from fedfit_common.columns import Flags, Floats
from fedfit_common.maths.family import Capability
from fedfit_common.maths.links import MEANS, PREDICTORS
from fedfit_common.maths.loss import Derivatives, Loss
from fedfit_common.wire import Model


class PowerVariance(Loss):
    power: int
    # The first of its links is the canonical one. Under this one, the loss is convex whatever the predictor.
    convex_link = "log"
    log_ratio = "mean ratio"

    def __init__(self, model: Model | None = None) -> None:
        super().__init__(model)
        self.canonical = self.link == self.links[0]
        self.quadratic = self.canonical and self.power == 0
        self.ratio = self.log_ratio if self.link == "log" else ""
        if self.link == self.convex_link and self.nuisance is None:
            self.offers |= Capability.CONVEX
        if self.nuisance is None:
            self.offers |= Capability.WORKING_CORRELATION
        if self.quadratic or (self.canonical and self.nuisance is None and not self.has_dispersion):
            self.offers |= Capability.RANDOM_EFFECTS

    @abstractmethod
    def half_deviance(self, y: Floats, mean: Floats) -> Floats: ...

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        mean, rate, bend = MEANS[self.link](eta)
        gain = rate / mean**self.power
        curvature = gain * rate
        if not self.canonical:
            curvature = curvature + (mean - y) * (bend / mean**self.power - self.power * curvature / mean)
        return Derivatives(self.half_deviance(y, mean), (mean - y) * gain, curvature)

    def predictor(self, mean: float) -> float:
        return PREDICTORS[self.link](mean)

    def information(self, y: Floats, eta: Floats) -> Floats:
        mean, rate, _ = MEANS[self.link](eta)
        return rate / mean**self.power * rate

    def unit(self, mean: float, deviation: float) -> float:
        if self.link == "identity":
            return max(deviation, 1e-6 * abs(mean)) or 1.0
        return 1.0 if self.link == "log" else abs(self.null_predictor(mean))


class Gaussian(PowerVariance):
    power = 0
    links = ("identity", "log", "inverse")
    convex_link = "identity"
    has_dispersion = True

    @property
    def title(self) -> str:
        return "linear regression" if self.canonical else super().title

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2 / 2

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return np.log(weight) / 2

    def log_likelihood(self, terms: float, deviance: float, rows: int, weight: float) -> float:
        return terms - rows / 2 * (math.log(2 * math.pi * deviance / rows) + 1) if deviance > 0 else math.inf


class Poisson(PowerVariance):
    power = 1
    links: tuple[str, ...] = ("log", "identity", "sqrt")
    outcome_range = "zero or more"
    can_separate = True
    outcome_kind = "count"
    log_ratio = "rate ratio"

    @property
    def title(self) -> str:
        return "Poisson regression" if self.canonical else super().title

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        return np.asarray(y * np.log(np.where(y > 0, y, 1) / mean) + (mean - y))

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        # The log-gamma function carries the likelihood over to counts that are not whole, where R gives -Inf.
        return np.asarray(weight * (xlogy(y, y) - y - gammaln(y + 1)))

    def curvature_slope(self, y: Floats, at: Derivatives) -> Floats:
        return at.curvature

    def allows(self, y: Floats) -> Flags:
        return y >= 0


class Gamma(PowerVariance):
    power = 2
    links = ("inverse", "log", "identity")
    outcome_range = "above zero"
    has_dispersion = True

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) / mean - np.log(y / mean)

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return -weight * np.log(y)

    def log_likelihood(self, terms: float, deviance: float, rows: int, weight: float) -> float:
        if deviance <= 0:
            return math.inf
        shape = weight / deviance  # R's choice for the likelihood, not Pearson's
        return terms + weight * (shape * math.log(shape) - math.lgamma(shape) - shape - 0.5)

    def allows(self, y: Floats) -> Flags:
        return y > 0
