"""The example of Yu, Lin and Wang (2017): quantile regression with SCAD, over 1, 10 and 100 sites.

Y = X6 + X12 + X15 + X20 + 0.7 X1 e, so X1 matters at tau = 0.3 but not to the mean. Rounds include the set-up.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import ndtr, ndtri

from fedfit.results.fit import Fit
from fedfit.results.plots import new_figure
from fedfit.simulation import Simulation
from fedfit_common.columns import Floats

ROWS, COLUMNS, TAU = 30_000, 100, 0.3
TRUTH = np.zeros(COLUMNS)
TRUTH[[5, 11, 14, 19]], TRUTH[0] = 1, 0.7 * ndtri(TAU)


def simulation(sites: int, seed: int) -> Simulation:
    random = np.random.default_rng(seed)
    x = random.standard_normal((COLUMNS, ROWS))
    for j in range(1, COLUMNS):
        x[j] = 0.5 * x[j - 1] + 0.75**0.5 * x[j]
    x[0] = ndtr(x[0])
    y = x[[5, 11, 14, 19]].sum(axis=0) + 0.7 * x[0] * random.standard_normal(ROWS)
    table, each = pa.table({"y": y} | {f"x{j + 1}": column for j, column in enumerate(x)}), ROWS // sites
    frames = {f"site{k:03}": table.slice(k * each, each) for k in range(sites)}
    return Simulation(frames, "y ~ .", family="quantile", tau=TAU, penalty="scad")


def l1_errors(fit: Fit) -> Floats:
    """Of the slopes, after each of the method's steps."""
    return np.asarray(np.abs(fit.trace[:, 1:] - TRUTH).sum(axis=1))


def plot(fits: dict[str, Fit], path: Path) -> None:
    figure, (axes,) = new_figure(height=3.6)
    for method, fit in fits.items():
        errors = l1_errors(fit)
        # A step of CSL takes two rounds, so spread each method's steps over its rounds.
        axes.loglog(np.linspace(0, fit.rounds, len(errors) + 1)[1:], errors, label=f"{method}: {fit.rounds} rounds")
    axes.set(xlabel="rounds", ylabel="l1 error of the slopes")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="data sets for newton")
    parser.add_argument("--admm-repeats", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="where to draw the first data set over 10 sites")
    args = parser.parse_args()

    print("sites  method  data sets  exact selection  mean l1 error  most rounds")
    for sites in (1, 10, 100):
        repeats = {"newton": args.repeats, "admm": args.admm_repeats, "csl": int(sites == 10)}
        fits: dict[str, list[Fit]] = {method: [] for method, count in repeats.items() if count}
        for seed in range(max(repeats.values())):
            consortium = simulation(sites, seed)
            for method in (each for each in fits if seed < repeats[each]):
                fits[method].append(consortium.fit(method=method))
        for method, each in fits.items():
            exact = sum(np.array_equal(fit.trace[-1, 1:] != 0, TRUTH != 0) for fit in each)
            error, rounds = np.mean([l1_errors(fit)[-1] for fit in each]), max(fit.rounds for fit in each)
            print(f"{sites:5}  {method:6}  {len(each):9}  {exact:15}  {error:13.4f}  {rounds:11}", flush=True)
        if args.plot and sites == 10:
            plot({method: each[0] for method, each in fits.items()}, args.plot)


if __name__ == "__main__":
    main()
