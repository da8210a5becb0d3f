"""Coverage and width of the 95% simultaneous bands, on the design of Yu, Chao and Cheng (2022).

OPENBLAS_NUM_THREADS=1 python benchmarks/bands.py [--size full]

With no options it runs the whole grid, and prints each design's rows as they end. The oracle is the de-biased lasso
on all the rows, with a band of the same shape that covers exactly 95% of the replications.
"""

import argparse
import itertools
import time
import zlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from fedfit.methods.bands import BOOTSTRAPS
from fedfit.simulation import Simulation
from fedfit_common.errors import NoFit
from fedfit_common.wire.arrays import decode

SIZES = {"small": (2**12, 2**7), "full": (2**14, 2**10)}
MODELS = {"linear-4": 4, "linear-16": 16, "logistic-2": 2, "logistic-8": 8}
CORRELATIONS = {"toeplitz": 0.9, "equi": 0.8}
LAYOUTS = ("like", "unlike", "binary", "intercepts")
# The unlike sites: shares of the rows, scales of the columns and of the noise, and parts of the design's correlation.
SHARES = np.geomspace(1, 8, 8) / np.geomspace(1, 8, 8).sum()
SCALES = np.geomspace(0.5, 2, 8)[[3, 7, 0, 5, 2, 6, 4, 1]]
PARTS = np.linspace(0.3, 1, 8)[[5, 0, 7, 2, 6, 3, 1, 4]]


class Design(NamedTuple):
    size: str
    covariance: str
    model: str
    layout: str

    @property
    def truth(self):
        return 1.0 * (np.arange(SIZES[self.size][1]) < MODELS[self.model])

    def cuts(self, sites):
        shares = SHARES if self.layout == "unlike" else np.full(sites, 1 / sites)
        return np.round(np.cumsum([0, *shares]) * SIZES[self.size][0]).astype(int)

    def draw(self, replication):
        """One table. Its rows are in the order of the sites."""
        rng, (n, d) = np.random.default_rng([zlib.crc32(" ".join(self).encode()), replication]), SIZES[self.size]
        scale, rho, shift = 1.0, CORRELATIONS[self.covariance], 0.0
        if self.layout == "unlike":
            scale, rho = (np.repeat(each, np.diff(self.cuts(8))) for each in (SCALES, rho * PARTS))
        if self.layout == "intercepts":
            shift = np.repeat(np.linspace(-1, 1, 8), np.diff(self.cuts(8)))
        x = rng.standard_normal((d, n))
        if self.covariance == "toeplitz":
            for column in range(1, d):
                x[column] = rho * x[column - 1] + np.sqrt(1 - rho**2) * x[column]
        else:
            x = np.sqrt(rho) * rng.standard_normal(n) + np.sqrt(1 - rho) * x
        x = 1.0 * (x > 0.5) if self.layout == "binary" else x * scale
        eta = self.truth @ x + shift
        if self.layout == "binary":
            eta -= eta.mean()
        linear = self.model.startswith("linear")
        y = eta + scale * rng.standard_normal(n) if linear else 1.0 * (rng.random(n) < expit(eta))
        return pa.table({"y": y} | {f"x{i}": column for i, column in enumerate(x)})

    def federate(self, table, sites):
        cuts = self.cuts(sites) if sites > 1 else [0, len(table)]
        frames = {f"s{i:02}": table[start:end] for i, (start, end) in enumerate(itertools.pairwise(cuts))}
        options = {"family": "gaussian" if self.model.startswith("linear") else "binomial", "debias": True}
        if self.layout != "intercepts":
            return Remembering(frames, "y ~ .", **options, lambda_="cv")
        terms = table.column_names[1:]
        return Remembering(frames, "y ~ . + site", **options, lambda_="cv", unpenalised="site", band_terms=terms)


class Remembering(Simulation):
    """Fits that differ only in their last steps repeat their first requests, whose answers are kept."""

    def __init__(self, *arguments, **options):
        self._answers = {}
        super().__init__(*arguments, **options)

    def each(self, statistic, shapes):
        return self._recall(super().each, statistic, shapes)

    def ask(self, site, statistic, shapes):
        return self._recall(lambda *request: Simulation.ask(self, site, *request), statistic, shapes, site)

    def _recall(self, compute, statistic, shapes, site=None):
        if (key := (site, statistic.SerializeToString(), *shapes)) not in self._answers:
            self._answers[key] = compute(statistic, shapes)
        return self._answers[key]


def measure(design, simulation, **options):
    """Each coefficient's error and its half-width, or None if there is no fit."""
    try:
        result = simulation.fit(**options).result
    except NoFit:
        return None
    columns = slice(1, 1 + len(design.truth))
    return np.abs(decode(result.estimates)[columns] - design.truth), decode(result.band_half_widths)[columns]


def report(design, labels, found, oracle, started):
    fitted = [each for each in found if each is not None]
    coverage = width = "-"
    if fitted:
        coverage = f"{100 * np.mean([(error <= half).all() for error, half in fitted]):.1f}"
        width = f"{np.mean([half for _, half in fitted]) / oracle:.2f}"
    cells = (*design, *labels, len(found), len(found) - len(fitted), coverage, width, round(time.time() - started))
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run(design, arguments):
    started, plain = time.time(), {"method": "newton", "lambda_": None}
    # Sums do not depend on how the rows are split, so one site stands for every split.
    whole = 8 if design.layout == "intercepts" else 1
    pooled = [
        measure(design, design.federate(design.draw(i), whole), **plain, simultaneous="pooled", seed=i)
        for i in range(arguments.replications)
    ]
    errors, halves = np.moveaxis([each for each in pooled if each is not None], 1, 0)
    studentised = np.quantile((errors / halves).max(axis=1), 0.95) * halves.mean()
    one_width = np.quantile(errors.max(axis=1), 0.95)
    report(design, ("any", "newton", "pooled"), pooled, studentised, started)

    # The paper's two bootstraps run as published: with one width, and without the test that the sites are alike.
    cells = {("newton", kind): plain | {"simultaneous": kind, "published": True} for kind in BOOTSTRAPS[1:]}
    cells["newton", "k-grad, tested"] = plain | {"simultaneous": "k-grad"}
    for rounds, kind in itertools.product(arguments.rounds, BOOTSTRAPS):
        options = {"method": "csl", "rounds": rounds, "simultaneous": kind, "published": kind != "pooled"}
        cells[f"csl {rounds}", kind] = options
    for sites in arguments.sites if design.layout in ("like", "binary") else [8] * bool(arguments.sites):
        found, started = defaultdict(list), time.time()
        for i in range(arguments.split_replications or arguments.replications):
            simulation = design.federate(design.draw(i), sites)
            for cell, options in cells.items():
                found[cell].append(measure(design, simulation, **options, seed=i))
        for cell, options in cells.items():
            oracle = studentised if options["simultaneous"] == "pooled" else one_width
            report(design, (sites, *cell), found[cell], oracle, started)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", choices=SIZES, default="small")
    for name, choices in (("covariances", CORRELATIONS), ("models", MODELS), ("layouts", LAYOUTS)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--sites", nargs="*", type=int, default=[4, 8, 16, 32, 64], help="none: only newton's pooled")
    parser.add_argument("--rounds", nargs="*", type=int, default=[1, 2, 3, 4], help="none: no csl")
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--split-replications", type=int, help="fewer, for the cells that depend on the split")
    arguments = parser.parse_args()
    print(
        "| size | covariance | model | layout | sites | method | bootstrap | replications | no fit | coverage, % "
        "| width / oracle | seconds |\n" + "|---" * 12 + "|"
    )
    for layout, covariance, model in itertools.product(arguments.layouts, arguments.covariances, arguments.models):
        run(Design(arguments.size, covariance, model, layout), arguments)


if __name__ == "__main__":
    main()
