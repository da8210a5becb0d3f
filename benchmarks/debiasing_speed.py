"""The whole linear analysis, against a pooled de-biased lasso that calls scikit-learn's Lasso once for each column.

OPENBLAS_NUM_THREADS=1 python benchmarks/debiasing_speed.py [--sample 1024]

The peer is timed on a random sample of the columns, and scaled. It is handed each penalty, so it pays for no tuning.
"""

import argparse
import time
from contextlib import contextmanager

import numpy as np
from bands import Design
from sklearn.linear_model import Lasso

import fedfit
from fedfit_common.maths.nodewise import nodewise_inverse


@contextmanager
def timed(times):
    start = np.array([time.perf_counter(), time.process_time()])
    yield
    times += [time.perf_counter(), time.process_time()] - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sample", type=int, default=16, help="how many columns the peer is timed on")
    parser.add_argument("--sites", type=int, default=4)
    arguments = parser.parse_args()
    table = Design("full", "toeplitz", "linear-4", "like").draw(0)
    n, d, each = len(table), table.num_columns - 1, len(table) // arguments.sites
    ours, inverse, lasso, columns = np.zeros((4, 2))

    sites = {f"s{i}": table[i * each : (i + 1) * each] for i in range(arguments.sites)}
    with timed(ours), fedfit.rehearse(sites) as consortium:
        fit = consortium.fit("y ~ .", debias=True, simultaneous="pooled")
    print(f"{n:,} rows, {d:,} columns, {len(sites)} sites, {fit.rounds} rounds. Selected: {', '.join(fit.selected)}")

    y, X = np.array(table["y"]), np.array(table.columns[1:]).T
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    H = X.T @ X / n
    with timed(inverse):
        theta = nodewise_inverse(H, n, np.ones(d))
    with timed(lasso):
        Lasso(fit.figures["lambda"]).fit(X, y)
    furthest = 0.0
    for column in np.random.default_rng(0).choice(d, arguments.sample, replace=False):
        row = theta[column] / theta[column, column]
        others, penalty = np.asfortranarray(np.delete(X, column, axis=1)), np.sqrt(row @ H @ row * np.log(d) / n)
        with timed(columns):
            peer = Lasso(penalty, fit_intercept=False, copy_X=False).fit(others, X[:, column])
        furthest = max(furthest, np.abs(peer.coef_ + np.delete(row, column)).max())
    theirs = lasso + columns * d / arguments.sample

    print("| | wall, s | processor, s |\n|---|---|---|")
    for label, (wall, processor) in {
        "fedfit over gRPC, from starting the sites to the band": ours,
        "the nodewise inverse alone": inverse,
        f"scikit-learn, scaled from {arguments.sample} columns": theirs,
        "ratio": theirs / ours,
    }.items():
        print(f"| {label} | {wall:.2f} | {processor:.2f} |")
    print(f"The largest difference in a nodewise coefficient is {furthest:.1e}.")


if __name__ == "__main__":
    main()
