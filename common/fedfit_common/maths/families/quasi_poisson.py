"""Poisson's estimates, with errors that are widened by the dispersion."""

import math

from fedfit_common.maths.families.power_variance import Poisson


class QuasiPoisson(Poisson):
    title = "quasi-Poisson regression"
    has_dispersion = True

    def log_likelihood(self, terms: float, deviance: float, rows: int, weight: float) -> float:
        return math.nan
