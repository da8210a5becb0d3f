"""Sites with many correlated columns, of which x0 and x1 matter."""

import numpy as np
import pandas as pd
from scipy.special import expit

REAL = ["x0", "x1"]


def sparse_sites(seed=0, sizes=(400, 300, 300, 300), columns=12, family="gaussian", unlike=False):
    rng, sites = np.random.default_rng(seed), {}
    lags = np.abs(np.subtract.outer(range(columns), range(columns)))
    for index, n in enumerate(sizes):
        scale, correlation = (0.6 * 1.5**index, 0.8 - 0.2 * index) if unlike else (1.0, 0.5)
        x = scale * rng.standard_normal((n, columns)) @ np.linalg.cholesky(correlation**lags).T
        eta = 0.3 + 0.8 * x[:, 0] - 0.8 * x[:, 1]
        if family == "gaussian":
            y = eta + scale * rng.standard_normal(n)
        else:
            y = rng.binomial(1, expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta / 2))
        sites[f"s{index}"] = pd.DataFrame(x, columns=[f"x{i}" for i in range(columns)]).assign(y=y)
    return sites


def design(frame):
    return np.column_stack([np.ones(len(frame)), frame.drop(columns="y")]), frame.y.to_numpy()


def half_widths(fit):
    return np.array([each.band_high - each.estimate for each in fit.coefficients])
