"""The binomial estimates, with errors that are widened by the dispersion. The outcome may be any share."""

import math

from fedfit_common.maths.families.binomial import Binomial


class QuasiBinomial(Binomial):
    title = "quasi-binomial regression"
    has_dispersion = True

    def log_likelihood(self, terms: float, deviance: float, rows: int, weight: float) -> float:
        return math.nan
