"""Estimating equations, sum x f(y, x'b) = 0, with no loss behind them."""

from abc import abstractmethod

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.family import Capability
from fedfit_common.maths.loss import Derivatives, Loss


class Equation(Loss):
    offers = Loss.offers & ~(Capability.LOSS | Capability.VALIDATION)
    has_likelihood = False
    canonical = True
    errors = ("robust",)

    @abstractmethod
    def residual(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """f, which must rise with eta, and its derivative in eta."""

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        residual, derivative = self.residual(y, eta)
        return Derivatives(residual**2 / 2, residual, derivative)  # the value serves only the tripwire

    def information(self, y: Floats, eta: Floats) -> Floats:
        return self.residual(y, eta)[1]

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return np.zeros_like(y)
