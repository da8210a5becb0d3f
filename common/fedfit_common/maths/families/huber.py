"""Huber's loss: squared within K scales of zero, and linear beyond. A scale of zero means least squares."""

import math

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.family import RESIDUAL_SCALE, Capability
from fedfit_common.maths.loss import Derivatives, Loss

# 95% efficient when the errors are normal.
K = 1.345
# The exact curvature is 1 or 0, so two Hessians could differ by just one row's cross products. It falls instead along a
# logistic step of this many scales, on which about a quarter of the rows lie. The loss and its slope stay exact.
SOFTNESS = 0.2
# With the step centred here, normal errors keep their mean curvature.
SOFT_BEND = K * (1 + (math.pi * SOFTNESS) ** 2 / 6)


class Huber(Loss):
    title = "robust linear regression with Huber's loss"
    offers = Capability.LOSS | Capability.ONE_PREDICTOR | Capability.SEPARATE_ROWS
    nuisance = RESIDUAL_SCALE
    link = "identity"
    has_likelihood = False
    starts_linear = True
    canonical = True
    exact_curvature = False

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        bend, excess = K * self.scale or math.inf, eta - y
        slope = np.clip(excess, -bend, bend)
        curvature = np.asarray(slope == excess, np.float64)
        if self.scale and not self.exact_curvature:
            t, edge = excess / (2 * SOFTNESS * self.scale), SOFT_BEND / (2 * SOFTNESS)
            curvature = (np.tanh(edge - t) + np.tanh(edge + t)) / (2 * math.tanh(edge))
        return Derivatives(slope * (excess - slope / 2), slope, curvature)

    def predictor(self, mean: float) -> float:
        return mean

    def information(self, y: Floats, eta: Floats) -> Floats:
        return self.derivatives(y, eta).curvature

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """Whether each row lies inside the bend. Huber's errors need their exact number."""
        return np.asarray(np.abs(y - eta) <= K * self.scale, np.float64)

    def unit(self, mean: float, deviation: float) -> float:
        return deviation or 1.0
