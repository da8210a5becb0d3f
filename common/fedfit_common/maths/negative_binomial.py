"""The negative binomial loss, with a log link and variance m + m^2 / theta. The scale is theta; zero means Poisson."""

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.loss import Derivatives
from fedfit_common.maths.power_variance import Poisson


class NegativeBinomial(Poisson):
    family = "negative-binomial"
    other_parameters = 1

    def __init__(self) -> None:
        super().__init__("log")
        self.canonical = False

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        theta, mean = self.scale, np.exp(eta)
        if not theta:
            return super().derivatives(y, eta)
        shrink = theta / (theta + mean)
        value = y * np.log(np.where(y > 0, y, 1) / mean) - (y + theta) * np.log1p((y - mean) / (theta + mean))
        return Derivatives(value, (mean - y) * shrink, mean * shrink * (theta + y) / (theta + mean))

    def information(self, y: Floats, eta: Floats) -> Floats:
        mean = np.exp(eta)
        return mean / (1 + mean / self.scale) if self.scale else mean

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        from scipy.special import betaln, xlogy

        theta = self.scale
        ways = -betaln(theta, y + 1) - np.log(theta + y)
        return np.asarray(weight * (ways + xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)))

    def scale_derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Of minus the log-likelihood: the first and second in theta, and the one in theta and eta."""
        from scipy.special import digamma, zeta

        theta, mean = self.scale, np.exp(eta)
        excess = (mean - y) / (theta + mean)
        first = digamma(theta) - digamma(theta + y) + np.log1p(mean / theta) - excess
        second = zeta(2, theta) - zeta(2, theta + y) - mean / (theta * (theta + mean)) + excess / (theta + mean)
        return first, second, excess * mean / (theta + mean)
