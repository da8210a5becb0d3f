"""The links that several families share."""

import math
from collections.abc import Callable

import numpy as np

from fedfit_common.columns import Floats

# The mean, and its first two derivatives in the linear predictor.
MEANS: dict[str, Callable[[Floats], tuple[Floats, Floats, Floats]]] = {
    "identity": lambda eta: (eta, np.ones_like(eta), np.zeros_like(eta)),
    "log": lambda eta: ((mean := np.exp(eta)), mean, mean),
    "inverse": lambda eta: (1 / eta, -1 / eta**2, 2 / eta**3),
    "sqrt": lambda eta: (np.where(eta > 0, eta**2, np.nan), 2 * eta, np.full_like(eta, 2)),
}
PREDICTORS: dict[str, Callable[[float], float]] = {
    "identity": float,
    "log": math.log,
    "inverse": lambda mean: 1 / mean,
    "sqrt": math.sqrt,
}
