"""Screening 1,000 columns for a binary outcome: an intercept, 4 real binary predictors, and correlated noise.

OPENBLAS_NUM_THREADS=1 python benchmarks/screening.py

The shape is that of the screening experiment of Yu, Chao and Cheng (2022). The rows are generated.
"""

import argparse
from collections import defaultdict

import numpy as np
import pyarrow as pa
from scipy.special import expit

from fedfit.simulation import Simulation
from fedfit_common.errors import NoFit

EFFECTS = {"real1": 0.8, "real2": -0.8, "real3": 0.7, "real4": -0.7}
NOISE, CORRELATION = 995, 0.5
ANALYSES = {
    "newton": {"simultaneous": "pooled", "lambda_": None},
    "csl": {"method": "csl", "simultaneous": "n+k-1-grad"},
}


def draw(rng, rows):
    real = 1.0 * (rng.random((4, rows)) < [[0.5], [0.4], [0.3], [0.5]])
    noise = rng.standard_normal((NOISE, rows))
    for column in range(1, NOISE):
        noise[column] = CORRELATION * noise[column - 1] + np.sqrt(1 - CORRELATION**2) * noise[column]
    y = 1.0 * (rng.random(rows) < expit(list(EFFECTS.values()) @ real - 0.3))
    return pa.table({"y": y} | dict(zip(EFFECTS, real, strict=True)) | {f"z{i}": z for i, z in enumerate(noise)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2400)
    parser.add_argument("--sites", type=int, default=4)
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--methods", nargs="+", choices=ANALYSES, default=list(ANALYSES))
    arguments = parser.parse_args()
    each, found = arguments.rows // arguments.sites, defaultdict(list)
    print("| method | replications | no fit | found all 4 | selected any noise |\n" + "|---" * 5 + "|")
    for seed in range(arguments.replications):
        table = draw(np.random.default_rng(seed), arguments.rows)
        sites = {f"s{i:02}": table[i * each : (i + 1) * each] for i in range(arguments.sites)}
        simulation = Simulation(sites, "y ~ .", family="binomial", debias=True, lambda_="cv")
        for method in arguments.methods:
            try:
                selected = set(simulation.fit(**ANALYSES[method], seed=seed).selected)
                found[method].append((False, selected >= set(EFFECTS), bool(selected - set(EFFECTS))))
            except NoFit:
                found[method].append((True, False, False))
            if (seed + 1) % 10 == 0 or seed + 1 == arguments.replications:  # the tally so far
                print("|", " | ".join(map(str, (method, seed + 1, *np.sum(found[method], axis=0)))), "|", flush=True)


if __name__ == "__main__":
    main()
