"""Coverage and width of the 95% simultaneous bands, on the design of Yu, Chao and Cheng (2022).

OPENBLAS_NUM_THREADS=1 python benchmarks/bands.py [--size full]

With no options it runs the whole grid. A cell is the converged fits' coverage in percent, then their width over the
oracle's. The oracle is the de-biased lasso on all the rows, with a band of the same shape that covers
exactly 95% of the replications.
"""

import argparse
import copy
import itertools
import operator
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from fedfit.inference import debiasing
from fedfit.inference.bands import BOOTSTRAPS
from fedfit.problem.setup import set_up
from fedfit.results.fit import Fit
from fedfit.simulation import Simulation
from fedfit.solvers.dispatch import estimate_of
from fedfit.studies.fit import to_result
from fedfit.studies.requests import build_analysis
from fedfit_client.design.engines import FewBlocks
from fedfit_client.design.rows import Rows as MatrixRows
from fedfit_client.release.tripwire import compute_safely
from fedfit_client.rules.policy import NAMED
from fedfit_client.served import ServedTable
from fedfit_client.tables import frame_table
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.maths.block import join
from fedfit_common.statistics import bootstrap
from fedfit_common.wire import Design as DesignMessage
from fedfit_common.wire import Rows, decode

SIZES = {"small": (2**12, 2**7), "full": (2**14, 2**10)}
MODELS = {"linear-4": 4, "linear-16": 16, "logistic-2": 2, "logistic-8": 8}
CORRELATIONS = {"toeplitz": 0.9, "equi": 0.8}
LAYOUTS = ("like", "unlike", "binary", "intercepts")
# The unlike sites: shares of the rows, scales of the columns and of the noise, and parts of the design's correlation.
SHARES = np.geomspace(1, 8, 8) / np.geomspace(1, 8, 8).sum()
SCALES = np.geomspace(0.5, 2, 8)[[3, 7, 0, 5, 2, 6, 4, 1]]
PARTS = np.linspace(0.3, 1, 8)[[5, 0, 7, 2, 6, 3, 1, 4]]


class Found(NamedTuple):
    errors: np.ndarray
    half_widths: np.ndarray
    converged: bool

    @property
    def covers(self):
        return (self.errors <= self.half_widths).all()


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
        options = {"family": "gaussian" if self.model.startswith("linear") else "binomial", "debias": True}
        cuts = self.cuts(sites) if sites > 1 else [0, len(table)]
        if self.layout != "intercepts":
            return Quick(table, cuts, "y ~ .", **options, lambda_="cv" if sites > 1 else None)
        frames = {f"s{i}": table[start:end] for i, (start, end) in enumerate(itertools.pairwise(cuts))}
        return Simulation(frames, "y ~ . + site", **options, unpenalised="site", band_terms=table.column_names[1:])


class Quick:
    """A Federation of the sites' own statistics, with no gate and less waiting.

    A sum does not depend on how the rows are split, so all the sites but the lead share one table, which is cut up only
    for replies that are wanted site by site. Fits that differ only in their last steps share their first answers.
    """

    lead, matrices = "lead", True

    def __init__(self, table, cuts, formula, **options):
        lead = np.argmax(np.diff(cuts))
        frames = {"lead": table[cuts[lead] : cuts[lead + 1]]}
        if len(cuts) > 2:
            frames["rest"] = pa.concat_tables([table[: cuts[lead]], table[cuts[lead + 1] :]]).combine_chunks()
        self._whole, self._answers, self._workspaces = list(frames), {}, {}
        self._request = partial(build_analysis, formula, **options)
        chosen, design = Rows(model=self._request().model), None
        for site, frame in frames.items():
            served = ServedTable(site, frame_table(frame), None)
            cohort = served.cohort(model := served.model(chosen, served.dot(chosen)))
            design = design or DesignMessage(dot=model.dot, variables=cohort.variables())
            self._workspaces[site] = served.workspace(cohort, design, chosen, self._whole)
        if "rest" in frames:
            rest, ends = self._workspaces["rest"], np.cumsum([0, *np.delete(np.diff(cuts), lead)])
            rows = join(rest.rows.fold(lambda block: [block], operator.add))
            for site, (start, end) in enumerate(itertools.pairwise(ends)):
                matrix = copy.copy(rest.rows.matrix)
                matrix.blocks = FewBlocks([rows.take(slice(start, end))])
                self._workspaces[f"s{site}"] = replace(rest, rows_in=partial(MatrixRows, matrix), n=end - start)
        self.sites = [site for site in self._workspaces if site != "rest"]
        self._problem = set_up(self, self._request(), model, design)

    def fit(self, **options):
        self._workspaces = {site: replace(each, state={}) for site, each in self._workspaces.items()}
        problem = replace(self._problem, analysis=self._request(**options))
        result = to_result(problem, estimate_of(self, problem), len(self.sites))
        result.analysis.CopyFrom(problem.analysis)
        return Fit(result)

    def rebase(self, basis, moderate):
        self._workspaces = {site: replace(each, basis=basis) for site, each in self._workspaces.items()}

    def sum(self, statistic, wanted):
        replies = [self.ask(site, statistic, wanted) for site in self._whole]
        return {name: np.sum([each[name] for each in replies], axis=0) for name in wanted}

    def each(self, statistic, wanted):
        return {site: self.ask(site, statistic, wanted) for site in self.sites}

    def ask(self, site, statistic, wanted):
        workspace = self._workspaces[site]
        if (key := (site, hash(statistic.SerializeToString()), *wanted)) not in self._answers:
            try:
                self._answers[key] = compute_safely(NAMED["open"], workspace, statistic, wanted, 0)
            except TooFar as far:
                raise NoFit("The fitted means overflow.") from far
        self._workspaces[site] = replace(workspace, state={**workspace.state, **self._answers[key].state})
        return {name: np.array(self._answers[key].values[name], float) for name in wanted}


def remembered(invert):
    """The three bootstraps ask for the same inverse."""
    last = {}

    def recall(hessian, *rest):
        if not np.array_equal(hessian, last.get("hessian")):
            last.update(theta=invert(hessian, *rest), hessian=hessian)
        return last["theta"]

    return recall


def measure(design, simulation, **options):
    """Each coefficient's error and half-width, and whether the fit converged; or None if there is no fit."""
    try:
        result = simulation.fit(**options).result
    except NoFit:
        return None
    columns = slice(1, 1 + len(design.truth))
    errors = np.abs(decode(result.estimates)[columns] - design.truth)
    return Found(errors, decode(result.band_half_widths)[columns], result.converged)


def summary(found, oracle):
    """Of the fits that converged, and how many those are if any did not."""
    if not (fitted := [each for each in found if each and each.converged]):
        return "none"
    coverage, width = np.mean([each.covers for each in fitted]), np.mean([each.half_widths for each in fitted])
    return f"{100 * coverage:.1f}, {width / oracle:.2f}" + f" ({len(fitted)})" * (len(fitted) < len(found))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run(design, arguments):
    newton = {"method": "newton", "lambda_": None}
    whole = 8 if design.layout == "intercepts" else 1
    pooled = [
        measure(design, design.federate(design.draw(i), whole), **newton, simultaneous="pooled", seed=i)
        for i in range(arguments.replications)
    ]
    errors, halves = np.moveaxis([each[:2] for each in pooled if each], 1, 0)
    oracles = dict.fromkeys(BOOTSTRAPS, np.quantile(errors.max(axis=1), 0.95))
    oracles["pooled"] = np.quantile((errors / halves).max(axis=1), 0.95) * halves.mean()
    row(*design[1:], "any", len(pooled), "newton", summary(pooled, oracles["pooled"]), "", "")

    methods = {"newton": newton} | {f"csl {each}": {"method": "csl", "rounds": each} for each in arguments.rounds}
    replications = arguments.split_replications or arguments.replications
    for sites in [8] if design.layout == "unlike" and arguments.sites else arguments.sites:
        found = defaultdict(list)
        for i in range(replications):
            simulation = design.federate(design.draw(i), sites)
            for (method, options), kind in itertools.product(methods.items(), BOOTSTRAPS):
                if (method, kind) != ("newton", "pooled"):
                    shared = {"simultaneous": kind, "draws": 500, "seed": i, "published": arguments.published}
                    found[method, kind].append(measure(design, simulation, **options, **shared))
        for method in methods:
            cells = [summary(each, oracles[kind]) if (each := found[method, kind]) else "" for kind in BOOTSTRAPS]
            row(*design[1:], sites, replications, method, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", choices=SIZES, default="small")
    for name, choices in (("covariances", CORRELATIONS), ("models", MODELS)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=["like"])
    parser.add_argument("--sites", nargs="*", type=int, default=[4, 8, 16, 32, 64], help="none: only newton's pooled")
    parser.add_argument("--rounds", nargs="*", type=int, default=[2, 3, 4], help="none: no csl")
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--split-replications", type=int, help="fewer, for the cells that depend on the split")
    parser.add_argument("--published", action="store_true", help="for those cells; unlike sites refuse them without")
    arguments = parser.parse_args()
    if arguments.sites and "intercepts" in arguments.layouts:
        parser.error("with intercepts only newton's pooled is run: give --sites with no number")
    for module in (debiasing, bootstrap):
        module.nodewise_inverse = remembered(module.nodewise_inverse)
    row("covariance", "model", "layout", "sites", "replications", "method", *BOOTSTRAPS)
    row(*["---"] * 9)
    for layout, covariance, model in itertools.product(arguments.layouts, arguments.covariances, arguments.models):
        run(Design(arguments.size, covariance, model, layout), arguments)


if __name__ == "__main__":
    main()
