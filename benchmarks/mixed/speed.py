"""Mixed models at 4 sites, beside lme4 on the pooled table: python -m benchmarks.mixed.speed [--patients 40000].

Each is timed as a fit of tables in memory, and as a whole command from CSV files. fedfit has TLS, masks and the log on.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import fedfit
from benchmarks.mixed.lme4 import answers

SITES, VISITS = 4, 5
MODELS = {"lmer": ("y", "gaussian"), "glmer": ("event", "binomial")}


def draw(patients):
    rng, sites = np.random.default_rng(1), {}
    for site in range(SITES):
        count = patients // SITES
        frame = pd.DataFrame({"id": np.repeat(range(count), VISITS), "time": np.tile(range(VISITS), count)})
        frame["age"], frame["arm"] = rng.integers(30, 90, count)[frame.id], rng.integers(0, 2, count)[frame.id]
        frame["marker"] = rng.standard_normal(len(frame)).round(3)
        eta = 0.02 * (frame.age - 60) + 0.5 * frame.arm - 0.2 * frame.time + 0.3 * frame.marker
        eta += rng.standard_normal(count)[frame.id] + rng.normal(0, 0.3)
        frame["y"], frame["event"] = (
            (eta + rng.standard_normal(len(eta))).round(3),
            1 * (rng.random(len(eta)) < expit(eta)),
        )
        sites[f"s{site}"] = frame
    return sites


def timed(sites, formula, family):
    """The whole command's seconds, those of Python's `fit` with the daemons running, and the result."""
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in sites.items():
            frame.to_csv(f"{folder}/{name}.csv", index=False)
        command = [sys.executable, "-m", "fedfit", "fit", formula, "--family", family, "--data", folder, "--json"]
        began = time.perf_counter()
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        whole = time.perf_counter() - began
    with fedfit.rehearse(sites) as consortium:
        began = time.perf_counter()
        consortium.fit(formula, family=family)
        return whole, time.perf_counter() - began, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=40_000)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    sites, larger = draw(arguments.patients), draw(10 * arguments.patients)
    print("| model | fit: lme4 / fedfit, s | command | rounds | deviance less lme4's | 10 times the patients |")
    print("|---" * 6 + "|")
    for name in arguments.models:
        outcome, family = MODELS[name]
        formula = f"{outcome} ~ time + age + arm + marker + (1 | id)"
        (theirs,), (whole, fit, result) = answers([(sites, formula, {"family": family})]), timed(sites, formula, family)
        with fedfit.rehearse(larger) as consortium:
            began = time.perf_counter()
            consortium.fit(formula, family=family)
            growth = (time.perf_counter() - began) / fit
        pairs = [f"{a:.3g} / {b:.3g} = {a / b:.1f}" for a, b in ((theirs["seconds"], fit), (theirs["whole"], whole))]
        excess = -2 * result["log_likelihood"] - theirs["deviance"]
        print(
            f"| {name} | {' | '.join(pairs)} | {result['rounds']} | {excess:.1g} | {growth:.1f} times as long |",
            flush=True,
        )


if __name__ == "__main__":
    main()
