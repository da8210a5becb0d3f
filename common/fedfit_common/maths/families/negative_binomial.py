"""The negative binomial loss, with a log link and variance m + m^2 / theta. The scale is theta; zero means Poisson."""

import numpy as np
lazy from scipy.special import betaln, digamma, xlogy, zeta

from fedfit_common.columns import Floats
from fedfit_common.maths.block import Block
from fedfit_common.maths.families.power_variance import Poisson
from fedfit_common.maths.family import THETA, Capability
from fedfit_common.maths.loss import Derivatives, Offered
from fedfit_common.maths.site_data import Cross, Total
from fedfit_common.wire import Model


class NegativeBinomial(Poisson):
    title = "negative binomial regression"
    links = ("log",)
    offers = Poisson.offers & ~Capability.PLAIN
    nuisance = THETA
    other_parameters = 1

    def __init__(self, model: Model | None = None) -> None:
        super().__init__(model)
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
        theta = self.scale
        ways = -betaln(theta, y + 1) - np.log(theta + y)
        return np.asarray(weight * (ways + xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)))

    def more_summands(self, block: Block, eta: Floats) -> Offered:
        """Derivatives of minus the log-likelihood: the first and second in theta, and the one in theta and eta."""
        y, w, theta = block.y, block.weight, self.scale

        def in_theta() -> Total:
            mean = np.exp(eta)
            excess = (mean - y) / (theta + mean)
            first = digamma(theta) - digamma(theta + y) + np.log1p(mean / theta) - excess
            second = zeta(2, theta) - zeta(2, theta + y) - mean / (theta * (theta + mean)) + excess / (theta + mean)
            return Total(w * np.stack([first, second]))

        def across() -> Cross:
            mean = np.exp(eta)
            return Cross(w * (mean - y) * mean / (theta + mean) ** 2)

        return {"scale_terms": in_theta, "scale_cross": across}
