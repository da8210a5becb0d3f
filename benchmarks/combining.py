"""Each method's squared error against the pooled fit's, and the coverage of its 95% intervals, on unlike sites.

OPENBLAS_NUM_THREADS=1 python benchmarks/combining.py
"""

import argparse
import time
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit

from fedfit.simulation import Simulation
from fedfit_common.errors import FedfitError

METHODS = ("newton", "average", "one-step", "aee", "wald-cd", "rao-cd", "admm", "csl")
OUTCOMES = {
    "gaussian": lambda rng, eta: eta + rng.standard_normal(len(eta)),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
}


def draw_sites(rng, count, truth, family, fewest):
    """Each site has its own size (1 to 4 times the fewest rows), means, scales and correlation."""
    columns, sites = len(truth) - 1, {}
    lags = np.abs(np.subtract.outer(range(columns), range(columns)))
    for index, n in enumerate(np.geomspace(fewest, 4 * fewest, count).round().astype(int)):
        x = rng.standard_normal((n, columns)) @ np.linalg.cholesky(rng.uniform(0, 0.7) ** lags).T
        x = x * rng.uniform(0.7, 1.4, columns) + rng.normal(0, 0.4, columns)
        y = OUTCOMES[family](rng, truth[0] + x @ truth[1:])
        sites[f"s{index:02}"] = pd.DataFrame({"y": y, **{f"x{i}": column for i, column in enumerate(x.T)}})
    return sites


def simulate(count, settings):
    """For each method, a row for each replication: its squared error, and the share of its intervals that cover."""
    rng, columns = np.random.default_rng([settings.seed, count]), settings.columns
    truth = np.array([-0.3, *(0.8 * (-1.0) ** np.arange(columns) / np.sqrt(columns))])
    formula = "y ~ " + " + ".join(f"x{i}" for i in range(columns))
    results = defaultdict(list)
    for _ in range(settings.replications):
        sites = draw_sites(rng, count, truth, settings.family, settings.rows * len(truth))
        simulation = Simulation(sites, formula, family=settings.family)
        for method in settings.methods:
            try:
                fit = simulation.fit(method=method)
            except FedfitError:
                results[method].append([np.nan, np.nan])
                continue
            b, low, high = np.array([[each.estimate, each.ci_low, each.ci_high] for each in fit.coefficients]).T
            results[method].append([((b - truth) ** 2).sum(), np.mean((low < truth) & (truth < high))])
    return {method: np.array(rows) for method, rows in results.items()}


def cell(own, pooled):
    """Over the replications in which both gave a fit."""
    fitted = ~np.isnan(own[:, 0] + pooled[:, 0])
    if not fitted.any():
        return "all failed"
    error, reference = own[fitted, 0], pooled[fitted, 0]
    ratio = error.mean() / reference.mean()
    noise = (error - ratio * reference).std() / reference.mean() / np.sqrt(fitted.sum())
    failed = f", {(~fitted).sum()} failed" * (not fitted.all())
    return f"{ratio:.3f} ± {noise:.3f}, {100 * own[fitted, 1].mean():.1f}%{failed}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=500)
    parser.add_argument("--sites", type=int, nargs="+", default=[4, 16, 64])
    parser.add_argument("--columns", type=int, default=2, help="beside the intercept")
    parser.add_argument("--rows", type=int, default=60, help="for each coefficient, at the smallest site")
    parser.add_argument("--family", choices=OUTCOMES, default="binomial")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--seed", type=int, default=0)
    settings = parser.parse_args()
    began = time.process_time()
    settings.methods = list(dict.fromkeys(["newton", *settings.methods]))
    print("| Sites | " + " | ".join(f"`{method}`" for method in settings.methods) + " |")
    print("|---" * (len(settings.methods) + 1) + "|")
    for count in settings.sites:
        table = simulate(count, settings)
        print(f"| {count} | " + " | ".join(cell(own, table["newton"]) for own in table.values()) + " |", flush=True)
    print(f"\nSquared error over the pooled fit's, and coverage. {time.process_time() - began:.0f} s of CPU.")


if __name__ == "__main__":
    main()
