"""The check loss r (tau - [r < 0]), smoothed by a normal kernel whose bandwidth is the scale (He et al. 2023)."""

import math
from statistics import NormalDist

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.loss import Derivatives, Loss

PEAK = 1 / math.sqrt(2 * math.pi)
# Errors need the density at the quantile, which a kernel this much wider estimates more steadily.
WIDER = 8
# Past this many bandwidths the kernel is lost in rounding. Most rows are there, and are spared the work.
REACH = 8.3


def _kernel(z: Floats) -> tuple[Flags, Floats]:
    """The rows within its reach, and the normal density."""
    near, density = np.abs(z) < REACH, np.zeros_like(z)
    density[near] = PEAK * np.exp(-(z[near] ** 2) / 2)
    return near, density


class Quantile(Loss):
    family = "quantile"
    link = "identity"
    has_likelihood = False
    starts_linear = True
    errors = ("robust", "cluster")

    def __init__(self, tau: float) -> None:
        if not 0 < tau < 1:
            raise BadInput("--tau must be between 0 and 1, as in 0.5 for the median.")
        self.tau = tau
        self.normal_quantile = NormalDist().inv_cdf(tau)
        # With normal errors of deviation sigma, the density at the quantile is this over sigma, and the mean check
        # loss is this times sigma.
        self.normal_density = NormalDist().pdf(self.normal_quantile)

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        r, h = y - eta, self.scale
        slope = (r < 0).astype(np.float64) - self.tau
        if not h:
            return Derivatives(-r * slope, slope, np.zeros_like(r))
        from scipy.special import ndtr

        near, density = _kernel(z := r / h)
        slope[near] = ndtr(-z[near]) - self.tau
        # Less a constant, so that it never exceeds the check loss, which the tripwire knows.
        return Derivatives(h * (density - PEAK) - r * slope, slope, density / h)

    def drift(self, y: Floats, eta: Floats) -> Floats:
        """The slope's derivative in the bandwidth."""
        z = (y - eta) / self.scale
        return np.asarray(z * _kernel(z)[1] / self.scale)

    def closeness(self, below: Floats, above: Floats) -> Floats:
        """1 / (above - below), or 0 where they cross. It is rounded off so as to be no sharper than the kernel."""
        distance = np.maximum(above - below, 0)
        return np.asarray(distance / (distance**2 + self.scale**2))

    def predictor(self, mean: float) -> float:
        return mean

    def information(self, y: Floats, eta: Floats) -> Floats:
        return self.at(WIDER * self.scale).derivatives(y, eta).curvature

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """The unsmoothed objective."""
        return weight * np.maximum(self.tau * (r := y - eta), (self.tau - 1) * r)

    def unit(self, mean: float, deviation: float) -> float:
        return deviation or 1.0
