"""Every family, method and command at each size, through Python and the command line: python -m benchmarks.wide

A cell is: rounds, bytes; seconds in Python / seconds for the command; the command's peak memory. Python's time is of
the first call in a rehearsal that has started, so it includes reading the tables. The command's includes starting the
sites, and its memory holds them all.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fedfit
from benchmarks import workloads
from benchmarks.peers import byte_compile
from benchmarks.scale import measured
from fedfit_common.text import size_in_words


class Shape(NamedTuple):
    sites: int
    rows: int
    columns: int
    # Whether the columns are the levels of one factor.
    factor: bool = False


SHAPES = {
    "small": Shape(3, 2_000, 10),
    "long": Shape(3, 200_000, 10),
    "100 sites": Shape(100, 2_000, 10),
    "1,000 columns": Shape(3, 5_000, 1000),
    "1,000 levels": Shape(3, 20_000, 1000, True),
}
LOGISTIC = {"family": "binomial"}
LASSO = LOGISTIC | {"penalty": "lasso"}
# The outcome and the options of each fit.
FITS = {
    "binomial": ("event", LOGISTIC),
    **{family: ("real", {"family": family}) for family in ["gaussian", "huber", "quantile"]},
    **{family: ("count", {"family": family}) for family in ["poisson", "negative-binomial"]},
    "gamma": ("time", {"family": "gamma", "link": "log"}),
    "cox": ("Surv(time, event)", {"family": "cox"}),
    **{
        method: ("event", LOGISTIC | {"method": method})
        for method in ["average", "one-step", "aee", "wald-cd", "rao-cd", "admm", "csl", "hydra", "block-admm"]
    },
    "lasso": ("event", LASSO),
    "lasso, cv": ("event", LASSO | {"lambda_": "cv"}),
    "vote": ("event", LASSO | {"method": "vote"}),
    "cocoa": ("event", LOGISTIC | {"penalty": "elastic-net", "method": "cocoa"}),
    "debias": ("event", LOGISTIC | {"debias": True, "simultaneous": "pooled"}),
    "debias, csl": ("event", LOGISTIC | {"debias": True, "simultaneous": "pooled", "method": "csl"}),
    "debiased-average": ("event", LOGISTIC | {"method": "debiased-average"}),
}
AFTER_A_FIT = ["test", "predict", "report", "heterogeneity", "validate"]
WORK = [*FITS, "describe", "compare", *AFTER_A_FIT]


def write(folder, shape):
    """Gives the predictors' names."""
    for site in range(shape.sites):
        rng = np.random.default_rng([9, site])
        if shape.factor:
            level = np.arange(shape.rows) % shape.columns
            eta, predictors = np.sin(level) / 2, {"x0": np.char.add("v", level.astype(str))}
        else:
            x = workloads.columns(rng, shape.rows, shape.columns)
            eta, predictors = x[:3].sum(axis=0) / 4, {f"x{j}": each for j, each in enumerate(x)}
        outcomes = {
            "real": eta + rng.standard_t(5, shape.rows),
            "event": 1.0 * (rng.logistic(size=shape.rows) < eta),
            "count": rng.poisson(np.exp(eta) * rng.gamma(4, 0.5, shape.rows)),
            "time": rng.exponential(np.exp(-eta)),
        }
        pq.write_table(pa.table(outcomes | predictors), folder / f"site{site:03}.parquet")
    return list(predictors)


def in_python(work, data, names, home):
    """Seconds, the rounds and bytes if any, and the same work as a command."""
    outcome, options = FITS.get(work, FITS["binomial"])
    formula, first = f"{outcome} ~ {' + '.join(names)}" + " + strata(site)" * (work == "cox"), data / "site000.parquet"
    flags = [f"--{key.rstrip('_')}" + f"={value}" * (value is not True) for key, value in options.items()]
    with fedfit.rehearse(data, home=home) as sites:
        fit = sites.fit(formula, **options) if work in AFTER_A_FIT else None
        stored, rehearsed = [fit and fit.study, "--home", home], ["--data", data]
        call, words = {
            "describe": (lambda: sites.describe(names), [*names, *rehearsed]),
            "compare": (
                lambda: sites.compare(formula, "one-step,aee,admm,csl", **options),
                [formula, *flags, *rehearsed],
            ),
            "test": (lambda: sites.test(fit, terms="x0"), [*stored, "--terms", "x0"]),
            "predict": (lambda: fit.predict(first), [*stored, first, "--csv", home / "predictions.csv"]),
            "report": (lambda: sites.report(fit), [*stored, "--out", home / "report.html"]),
            "heterogeneity": (lambda: sites.heterogeneity(fit), [*stored, *rehearsed]),
            "validate": (lambda: sites.validate(fit), [*stored, *rehearsed]),
        }.get(work, (lambda: sites.fit(formula, **options), [formula, *flags, *rehearsed]))
        earlier, began = len(sites.studies()), time.perf_counter()
        call()
        seconds = time.perf_counter() - began
        results = [sites.wait(each.name) for each in sites.studies()[earlier:] if each.state == "done"]
    rounds, size = (sum(getattr(each, name) for each in results) for name in ("rounds", "bytes"))
    return seconds, f"{rounds}, {size_in_words(size)}; " * bool(rounds), ["fit" if work in FITS else work, *words]


def cell(work, data, names, arguments):
    with tempfile.TemporaryDirectory() as home, multiprocessing.get_context("spawn").Pool(1) as child:
        try:
            seconds, traffic, words = child.apply_async(in_python, (work, data, names, Path(home))).get(arguments.limit)
        except multiprocessing.TimeoutError:
            return f"over {arguments.limit} s"
        except fedfit.FedfitError as error:
            return f"{type(error).__name__}: {error}" if arguments.python_only else type(error).__name__
        if arguments.python_only:
            return f"{traffic}{seconds:.2f} s"
        _, whole, memory = measured(*words)
    return f"{traffic}{seconds:.2f} / {whole:.1f} s; {memory:.2f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--limit", type=int, default=60, help="seconds for one cell")
    parser.add_argument("--python-only", action="store_true")
    arguments = parser.parse_args()
    byte_compile()
    with tempfile.TemporaryDirectory() as scratch:
        tables = {}
        for name in arguments.shapes:
            (folder := Path(scratch) / name).mkdir()
            tables[folder] = write(folder, SHAPES[name])
        print("| work |", " | ".join(arguments.shapes), "|\n" + "|---" * (1 + len(tables)) + "|")
        for work in arguments.work:
            print(f"| {work} |", " | ".join(cell(work, *each, arguments) for each in tables.items()), "|", flush=True)


if __name__ == "__main__":
    main()
