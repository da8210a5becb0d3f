"""Every family and method, and each dimension of size, through Python and the command: python -m benchmarks.wide

Each row changes one thing from the first. Memory is the command's peak, with all its sites in the one process.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fedfit
from benchmarks import workloads
from benchmarks.scale import measured
from fedfit_common.text import size_in_words

LOGISTIC = {"family": "binomial"}
# Sites, rows at each, columns, and whether they are one factor's.
BASE = (3, 2_000, 10, False)
CASES = [
    ("logistic", BASE, "event", LOGISTIC),
    ("10 times the rows", (3, 20_000, 10, False), "event", LOGISTIC),
    ("100 times the rows", (3, 200_000, 10, False), "event", LOGISTIC),
    ("10 sites", (10, 2_000, 10, False), "event", LOGISTIC),
    ("100 sites", (100, 2_000, 10, False), "event", LOGISTIC),
    ("1,000 columns, 5,000 rows a site", (3, 5_000, 1000, False), "event", LOGISTIC),
    ("a factor of 1,000 levels, 20,000 rows a site", (3, 20_000, 1000, True), "event", LOGISTIC),
    *(
        (family, BASE, outcome, {"family": family})
        for family, outcome in [
            ("gaussian", "real"),
            ("poisson", "count"),
            ("negative-binomial", "count"),
            ("huber", "real"),
            ("quantile", "real"),
        ]
    ),
    ("gamma", BASE, "time", {"family": "gamma", "link": "log"}),
    ("cox", BASE, "Surv(time, event)", {"family": "cox"}),
    *(
        (method, BASE, "event", LOGISTIC | {"method": method})
        for method in ["one-step", "aee", "rao-cd", "admm", "csl", "hydra"]
    ),
    ("lasso, cross-validated", BASE, "event", LOGISTIC | {"penalty": "lasso", "lambda_": "cv"}),
]


def write(folder, sites, rows, count, factor):
    for site in range(sites):
        rng = np.random.default_rng([9, site])
        x = workloads.columns(rng, rows, 1 if factor else count)
        eta = x[:3].sum(axis=0) / 4
        table = {
            "real": eta + rng.standard_t(5, rows),
            "event": 1.0 * (rng.logistic(size=rows) < eta),
            "count": rng.poisson(np.exp(eta) * rng.gamma(4, 0.5, rows)),
            "time": rng.exponential(np.exp(-eta)),
        }
        table |= (
            {"x0": np.char.add("v", (np.arange(rows) % count).astype(str))}
            if factor
            else {f"x{j}": each for j, each in enumerate(x)}
        )
        pq.write_table(pa.table(table), folder / f"site{site:03}.parquet")
    return " + ".join(name for name in table if name[0] == "x")


def main():
    print("| case | rounds | bytes | Python, s | command, s | peak GB |\n|---|---|---|---|---|---|")
    for name, shape, outcome, options in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            formula = f"{outcome} ~ {write(Path(scratch), *shape)}" + " + strata(site)" * (name == "cox")
            with fedfit.rehearse(scratch) as sites:
                began = time.perf_counter()
                fit = sites.fit(formula, **options)
                in_python = time.perf_counter() - began
            flags = [word for key, value in options.items() for word in (f"--{key.rstrip('_')}", value)]
            _, seconds, memory = measured(formula, "--data", scratch, *flags)
        print(
            f"| {name} | {fit.rounds} | {size_in_words(fit.bytes)} | {in_python:.2f} | {seconds:.2f} | {memory:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
