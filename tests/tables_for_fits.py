"""Made-up sites that differ in size, mean, scale and correlation, and helpers to compare fits."""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit

# The opening, and the summary.
SET_UP_ROUNDS = 2


def open_policy(matrices):
    return {"base": "open", "matrices": matrices}


def unlike_sites(seed=0, sizes=(300, 150, 90), columns=3):
    rng = np.random.default_rng(seed)
    slopes = 0.8 * (-1.0) ** np.arange(columns) / np.sqrt(columns)
    sites = {}
    for index, n in enumerate(sizes):
        correlation = rng.uniform(0, 0.7) ** np.abs(np.subtract.outer(range(columns), range(columns)))
        x = rng.standard_normal((n, columns)) @ np.linalg.cholesky(correlation).T
        x = x * rng.uniform(0.7, 1.4, columns) + rng.normal(0, 0.4, columns)
        eta = x @ slopes
        frame = pd.DataFrame(x, columns=[f"x{i + 1}" for i in range(columns)])
        trials, exposure = rng.integers(2, 9, n), rng.uniform(0.5, 3, n)
        sites[f"s{index:02}"] = frame.assign(
            g=rng.choice(["a", "b", "c"], n),
            w=rng.uniform(0.5, 2, n),
            exposure=exposure,
            trials=trials,
            real=5 + eta + rng.standard_normal(n),
            binary=(rng.random(n) < expit(eta - 0.3)).astype(int),
            hits=rng.binomial(trials, expit(eta)),
            count=rng.poisson(exposure * np.exp(0.5 + eta / 2)),
            positive=rng.gamma(5, np.exp(1 + eta / 8) / 5),
        )
    return sites


def pooled(sites):
    return pd.concat([frame.assign(site=name) for name, frame in sites.items()], ignore_index=True)


def write_sites(sites, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in sites.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return folder


def estimates(fit):
    return np.array([each.estimate for each in fit.coefficients])


def errors(fit):
    return np.array([each.std_error for each in fit.coefficients])


def command(*words, module="fedfit"):
    return subprocess.run([sys.executable, "-m", module, *map(str, words)], capture_output=True, text=True, timeout=120)
