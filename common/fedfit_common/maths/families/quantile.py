"""The check loss r (tau - [r < 0]), smoothed by a normal kernel whose bandwidth is the scale (He et al. 2023)."""

import math
from statistics import NormalDist
from typing import Self

import numpy as np
lazy from scipy.special import ndtr

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import BANDWIDTH, Capability, Hazards
from fedfit_common.maths.loss import Derivatives, Loss, Offered
from fedfit_common.maths.site_data import Cross, Gram, Total
from fedfit_common.wire import Model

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
    offers = Capability.LOSS | Capability.ONE_PREDICTOR | Capability.SEPARATE_ROWS | Capability.WEIGHTS
    nuisance = BANDWIDTH
    link = "identity"
    has_likelihood = False
    starts_linear = True
    errors = ("robust", "cluster")

    def __init__(self, model: Model) -> None:
        if not 0 < (tau := model.tau or 0.5) < 1:
            raise BadInput("--tau must be between 0 and 1, as in 0.5 for the median.")
        self.tau, self.options = tau, {"tau": tau}
        self.normal_quantile = NormalDist().inv_cdf(tau)
        # With normal errors of deviation sigma, the density at the quantile is this over sigma, and the mean check
        # loss is this times sigma.
        self.normal_density = NormalDist().pdf(self.normal_quantile)
        self.hazards = Hazards(tail=min(tau, 1 - tau), kernel=self.normal_density)
        self.slope_square = 1.5**2 * 2 * tau * (1 - tau)

    @property
    def title(self) -> str:
        return f"regression of the {self.tau:g} quantile"

    @property
    def setting(self) -> str:
        return f"tau {self.tau:g}"

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        r, h = y - eta, self.scale
        slope = (r < 0).astype(np.float64) - self.tau
        if not h:
            return Derivatives(-r * slope, slope, np.zeros_like(r))
        near, density = _kernel(z := r / h)
        slope[near] = ndtr(-z[near]) - self.tau
        # Less a constant, so that it never exceeds the check loss, which the tripwire knows.
        return Derivatives(h * (density - PEAK) - r * slope, slope, density / h)

    def more_summands(self, block: Block, eta: Floats) -> Offered:
        y, w, h = block.y, block.weight, self.scale
        if not h > 0:
            return {}

        def drift() -> Cross:
            """The gradient's derivative in the bandwidth."""
            z = (y - eta) / h
            return Cross(w * (z * _kernel(z)[1] / h))

        def closeness() -> Gram:
            """One over the distance between two fits, or 0 where they cross, and no sharper than the kernel."""
            distance = np.maximum(eta[-1] - eta[0], 0)
            return Gram(w * (distance / (distance**2 + h**2)))

        return {
            "drift": drift,
            "closeness": closeness,
            "likelihood": lambda: Total(self.likelihood_terms(y, eta, w, None)),
            "column_sums": lambda: Cross(w),
            "weight_squares": lambda: Gram(w * w),
        }

    def for_one_site(self, deviation: float) -> Self:
        """The pooled bandwidth spans too few of one site's rows for Newton's method."""
        return self.at(max(self.scale, deviation / 4))

    def predictor(self, mean: float) -> float:
        return mean

    def information(self, y: Floats, eta: Floats) -> Floats:
        return self.at(WIDER * self.scale).derivatives(y, eta).curvature

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """The unsmoothed objective."""
        return weight * np.maximum(self.tau * (r := y - eta), (self.tau - 1) * r)

    def unit(self, mean: float, deviation: float) -> float:
        return deviation or 1.0
