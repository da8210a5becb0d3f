"""Prints the time that masks and judging add to a logistic fit, as ratios to the same fit with neither.

All sites share this process, so a ratio compares the work of all sites together, not a deployment's waiting. The plain
fit still agrees keys, so their cost is in every column.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pyarrow as pa

import fedfit

COLUMNS = 10
SMALL_ROWS = 6
FORMULA = "y ~ " + " + ".join(f"x{i}" for i in range(COLUMNS))
# Each setting's policy, and whether its sums are masked.
SETTINGS = {"plain": ("open", False), "masks": ("open", True), "masks and judging": ("standard", True)}


def table(rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    x = random.normal(size=(COLUMNS, rows))
    y = random.random(rows) < 1 / (1 + np.exp(-0.2 * x.sum(axis=0)))
    return pa.table({"y": y.astype(float)} | {f"x{i}": column for i, column in enumerate(x)})


def seconds(sites: fedfit.Consortium, masked: bool) -> float:
    with ExitStack() as stack:
        if not masked:  # no option turns masks off, so both ends are told that these sites are too few for them
            for module in ("fedfit.rounds.summing", "fedfit_client.release.stages.model"):
                stack.enter_context(mock.patch(f"{module}.FEWEST_MASKED_SITES", 10**6))
        began = time.perf_counter()
        fit = sites.fit(FORMULA, family="binomial")
        took = time.perf_counter() - began
    assert fit.masked == masked
    return took


def measure(count: int, small: int, rows: int, repeats: int) -> dict[str, float]:
    """Median seconds. The settings take turns, so that a change in the machine's load falls on all alike."""
    tables = {f"site{i:02}": table(SMALL_ROWS if i < small else rows, i) for i in range(count)}
    with ExitStack() as stack:
        sites = {name: stack.enter_context(fedfit.rehearse(tables, policy=SETTINGS[name][0])) for name in SETTINGS}
        turns = [{name: seconds(sites[name], SETTINGS[name][1]) for name in SETTINGS} for _ in range(1 + repeats)]
    return {name: statistics.median(turn[name] for turn in turns[1:]) for name in SETTINGS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[4, 50])
    parser.add_argument("--rows", type=int, default=2000, help="at each site that is not small")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print(f"{COLUMNS + 1} columns; {options.rows} rows a site, or {SMALL_ROWS} at a small one; tables already read\n")
    print("| sites | small sites | plain, ms | masks | masks and judging |\n|---|---|---|---|---|")
    for count in options.sites:
        for small in (0, max(count // 4, 1)):
            plain, masks, both = measure(count, small, options.rows, options.repeats).values()
            print(
                f"| {count} | {small} | {1000 * plain:.0f} | {masks / plain:.2f}x | {both / plain:.2f}x |", flush=True
            )


if __name__ == "__main__":
    main()
