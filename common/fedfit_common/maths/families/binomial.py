"""The binomial loss, -y log(m) - (1 - y) log(1 - m), written on the log scale so that it holds far into the tails."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
lazy from scipy.special import gammaln, log_ndtr

from fedfit_common.columns import Flags, Floats
from fedfit_common.maths.family import Capability, Levels
from fedfit_common.maths.loss import Derivatives, Loss
from fedfit_common.wire import Model

# The losses of a success and of a failure: -log(m) and -log(1 - m).
Sides = tuple[Derivatives, Derivatives]


def _logit(eta: Floats) -> Sides:
    return _logistic(np.ones_like(eta), eta), _logistic(np.zeros_like(eta), eta)


def _logistic(y: Floats, eta: Floats) -> Derivatives:
    small = np.exp(-np.abs(eta))
    large = 1 / (1 + small)
    rarer = small * large
    excess = ~np.signbit(eta) - y
    return Derivatives(np.log1p(small) + excess * eta, excess - np.copysign(rarer, eta), rarer * large)


def _probit(eta: Floats) -> Sides:
    def side(sign: int) -> Derivatives:
        log_tail = log_ndtr(sign * eta)
        hazard = np.exp(-(eta**2) / 2 - math.log(2 * math.pi) / 2 - log_tail)
        return Derivatives(-log_tail, -sign * hazard, hazard * (hazard + sign * eta))

    return side(1), side(-1)


def _cloglog(eta: Floats) -> Sides:
    rate = np.exp(np.clip(eta, -700, 700))
    mean = -np.expm1(-rate)
    pull = rate * np.exp(-rate) / mean
    return Derivatives(-np.log(mean), -pull, np.maximum(pull * (pull + rate - 1), 0)), Derivatives(rate, rate, rate)


def _log(eta: Floats) -> Sides:
    odds = 1 / np.expm1(-eta)
    success = Derivatives(-eta, -np.ones_like(eta), np.zeros_like(eta))
    return success, Derivatives(-np.log(-np.expm1(eta)), odds, odds * (1 + odds))


def _sides(mean: Floats, complement: Floats, rate: Floats, bend: Floats) -> Sides:
    """From the mean and its first two derivatives."""
    success = Derivatives(-np.log(mean), -rate / mean, (rate / mean) ** 2 - bend / mean)
    return success, Derivatives(-np.log(complement), rate / complement, (rate / complement) ** 2 + bend / complement)


def _cauchit(eta: Floats) -> Sides:
    rate = 1 / (np.pi * (1 + eta**2))
    return _sides(np.arctan2(1, -eta) / np.pi, np.arctan2(1, eta) / np.pi, rate, -2 * np.pi * eta * rate**2)


LINKS: dict[str, tuple[Callable[[Floats], Sides], Callable[[float], float]]] = {
    "logit": (_logit, lambda mean: math.log(mean / (1 - mean))),
    "probit": (_probit, NormalDist().inv_cdf),
    "cloglog": (_cloglog, lambda mean: math.log(-math.log1p(-mean))),
    "cauchit": (_cauchit, lambda mean: math.tan(math.pi * (mean - 0.5)) if 0 < mean < 1 else math.nan),
    "log": (_log, math.log),
    "identity": (lambda eta: _sides(eta, 1 - eta, np.ones_like(eta), np.zeros_like(eta)), float),
}


class Binomial(Loss):
    responses = ("single", "cbind")
    outcome_range = "between 0 and 1 (compare it, as in I(y > 0), or use cbind(successes, failures))"
    outcome_kind = "share"
    can_separate = True
    links = tuple(LINKS)

    def __init__(self, model: Model | None = None) -> None:
        super().__init__(model)
        self.canonical = self.link == "logit"
        self.ratio = {"logit": "odds ratio", "log": "risk ratio"}.get(self.link, "")
        if self.link in ("logit", "probit", "cloglog"):
            self.offers |= Capability.CONVEX
        self.offers |= Capability.WORKING_CORRELATION
        if self.canonical and not self.has_dispersion:
            self.offers |= Capability.RANDOM_EFFECTS | Capability.FIRTH

    @property
    def title(self) -> str:
        return "logistic regression" if self.canonical else super().title

    def check_levels(self, outcome: Levels) -> None:
        if len(outcome.levels) != 2:
            super().check_levels(outcome)

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        if self.canonical:
            value, slope, curvature = _logistic(y, eta)
        else:
            value, slope, curvature = (y * a + (1 - y) * b for a, b in zip(*LINKS[self.link][0](eta), strict=True))
        if (y * (1 - y)).any():
            value = value + sum(share * np.log(np.where(share > 0, share, 1)) for share in (y, 1 - y))
        return Derivatives(value, slope, curvature)

    def curvature_slope(self, y: Floats, at: Derivatives) -> Floats:
        return at.curvature * (1 - 2 * (y + at.slope))

    def predictor(self, mean: float) -> float:
        return LINKS[self.link][1](mean)

    def mean(self, eta: Floats) -> Floats:
        if self.link == "log":  # a prediction may pass 1, where the loss is undefined
            return super().mean(eta)
        return np.exp(-self.derivatives(np.ones_like(eta), eta).value)

    def information(self, y: Floats, eta: Floats) -> Floats:
        success, failure = LINKS[self.link][0](eta)
        return -success.slope * failure.slope

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        if (weight == 1).all() and not (y * (1 - y)).any():
            return np.zeros_like(y)
        # As R does, read weights as numbers of trials unless cbind() gave those, and round the counts.
        size = weight if trials is None else trials
        n, k = np.round(size), np.round(size * y)
        success, failure = LINKS[self.link][0](eta)
        ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        likelihood = weight / size * (ways - k * success.value - (n - k) * failure.value)
        return np.asarray(likelihood + weight * self.derivatives(y, eta).value)

    def allows(self, y: Floats) -> Flags:
        return (y >= 0) & (y <= 1)

    def classes(self, y: Floats) -> tuple[Flags, ...]:
        return y > 0, y < 1
