"""Large tables: python -m benchmarks.scale airline ROWS [--glum], or python -m benchmarks.scale budget

Memory is the peak resident size of the whole rehearsal, less pages that only cache files.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import workloads
from benchmarks.peers import WORK, gap, peer

# Like the US airline on-time data: 8 factors, making 230 columns with the intercept.
LEVELS = {"year": 22, "month": 12, "day": 31, "weekday": 7, "hour": 24, "carrier": 29, "origin": 56, "dest": 56}
PART_ROWS = 2**20
BUDGET_GB = 0.5


def measured(*words):
    """What the command printed, its seconds, and its peak anonymous memory in GB."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, "-m", "fedfit", *words], stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            status = dict(line.split(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
            peak = max(peak, int(status.get("RssAnon", "0").split()[0]))
            time.sleep(0.02)
        if process.returncode:
            raise SystemExit(f"fedfit {words[0]} ended with status {process.returncode}")
        output.seek(0)
        return output.read(), time.perf_counter() - began, peak * 1024 / 1e9


def logistic(formula, folder):
    printed, seconds, memory = measured("fit", formula, "--family", "binomial", "--data", folder, "--json")
    return json.loads(printed), seconds, memory


def airline(rows, glum):
    rng = np.random.default_rng(1987)
    effects = {name: np.r_[0, rng.normal(0, 0.2, count - 1)] for name, count in LEVELS.items()}
    folder = WORK / f"airline-{rows}"
    for site in range(4 * (not folder.exists())):
        folder.mkdir(parents=True, exist_ok=True)
        schema = pa.schema({"late": pa.int8()} | dict.fromkeys(LEVELS, pa.dictionary(pa.int8(), pa.string())))
        with pq.ParquetWriter(folder / f"site{site}.parquet", schema) as writer:
            for start in range(0, rows // 4, PART_ROWS):
                n = min(PART_ROWS, rows // 4 - start)
                codes = {name: rng.integers(count, size=n, dtype=np.int8) for name, count in LEVELS.items()}
                late = rng.logistic(size=n) < sum(effects[name][each] for name, each in codes.items()) - 1.4
                labels = [
                    pa.DictionaryArray.from_arrays(codes[name], [f"v{i:02}" for i in range(count)])
                    for name, count in LEVELS.items()
                ]
                writer.write_table(pa.table([late.astype(np.int8), *labels], schema=schema))
    fit, seconds, memory = logistic("late ~ .", folder)
    found, errors = np.array([[each["estimate"], each["std_error"]] for each in fit["coefficients"]]).T
    z = np.abs(found - np.concatenate([[-1.4], *(each[1:] for each in effects.values())])) / errors
    print(f"{fit['n']:,} rows, {len(z)} columns: {seconds:.1f} s, {memory:.2f} GB, {fit['rounds']} rounds")
    print(f"{np.mean(z < 1.96):.0%} of intervals cover the truth; the largest miss is {z.max():.1f} standard errors")
    if glum:
        theirs = peer(WORK, "peers", "glum_factors", folder, threads=2)
        print(
            f"glum, from memory: {theirs['seconds']:.1f} s, {theirs['seconds'] / seconds:.2f} times ours;",
            gap(found, theirs),
        )


def budget():
    """One site with a dense table of four times its budget, then the same with room for all of it."""
    folder, rng, p = WORK / "dense", np.random.default_rng(4), 50
    if not folder.exists():
        (folder / "site.parquet").mkdir(parents=True)
        for part in range(int(4 * BUDGET_GB * 2**30 / 8 / (p + 1) / 2**18) + 1):
            x = workloads.columns(rng, 2**18, p)
            table = pa.table({"y": workloads.outcome("L", x, rng)} | {f"x{j}": each for j, each in enumerate(x)})
            pq.write_table(table, folder / f"site.parquet/{part:03}.parquet", use_dictionary=False, compression=None)
    fits = []
    for gigabytes in (BUDGET_GB, 8):
        (folder / "site.toml").write_text(f"memory_gb = {gigabytes}\n")
        fit, seconds, memory = logistic("y ~ .", folder)
        fits.append([each["estimate"] for each in fit["coefficients"]])
        print(f"{fit['n']:,} rows, memory_gb = {gigabytes}: {seconds:.1f} s, {memory:.2f} GB")
    print(f"The two fits are {np.abs(np.subtract(*fits)).max():.0e} apart")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["airline", "budget"])
    parser.add_argument("rows", type=int, nargs="?", default=113_900_000)
    parser.add_argument("--glum", action="store_true")
    arguments = parser.parse_args()
    budget() if arguments.table == "budget" else airline(arguments.rows, arguments.glum)
