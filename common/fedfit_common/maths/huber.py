"""Huber's loss: squared within K scales of zero, and linear beyond. A scale of zero means least squares."""

import math

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.loss import Derivatives, Loss

# 95% efficient when the errors are normal.
K = 1.345


class Huber(Loss):
    family = "huber"
    link = "identity"
    has_likelihood = False
    starts_linear = True
    canonical = True

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        bend, excess = K * self.scale or math.inf, eta - y
        slope = np.clip(excess, -bend, bend)
        return Derivatives(slope * (excess - slope / 2), slope, np.asarray(slope == excess, np.float64))

    def predictor(self, mean: float) -> float:
        return mean

    def information(self, y: Floats, eta: Floats) -> Floats:
        return self.derivatives(y, eta).curvature

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return np.zeros_like(y)

    def unit(self, mean: float, deviation: float) -> float:
        return deviation or 1.0
