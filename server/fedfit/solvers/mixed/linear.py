"""lmer. The sites sum M = W'V^-1 W, with W = [X y], and log det V. With df = n - p under REML, or else n:

b = Mxx^-1 Mxy;  rss = Myy - Mxy'b;  cov(b) = Mxx^-1 rss / df
deviance = log det V + [REML] log det Mxx + df (1 + log(2 pi rss / df))
"""

import math
from functools import partial

import numpy as np

from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.mixed.search import FLAT, Point, minimise
from fedfit.solvers.mixed.variances import random_effects
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.maths.linear import inverse
from fedfit_common.wire import MixedProducts, Quantities, Statistic, encode

FIRST_FACTORS = (0.03, 0.1, 0.3, 0.7, 1.5, 4, 15)
SUMS = [f"{name}{order}" for name in ("products", "log_det") for order in ("", "_slopes", "_bends")]


def fit(federation: Federation, problem: Problem) -> Estimate:
    structure = problem.model.structure(problem.design)
    if (effects := (problem.groups or len(federation.sites)) * len(structure.inner.columns)) >= problem.rows:
        raise BadInput(
            f"There are {effects:,} random effects for {problem.rows:,} rows, so they cannot be told from the "
            "residuals. Drop a random term, or check the group's column."
        )
    if not problem.residual_deviation > 1e-6 * problem.deviation:
        raise NoFit("No fit exists: the fixed terms give the outcome exactly. Check the formula.")
    evaluate = partial(_points, federation, problem)
    last, step = minimise(evaluate, evaluate(np.outer(FIRST_FACTORS, structure.identity)), 0)
    at = _Profile(problem, _moved(last.totals, step))
    unit = problem.residual_deviation
    sigma = unit * math.sqrt(at.rss / at.df)
    random = random_effects(problem, last, last.x + step, sigma)
    slopes = [problem.original_covariance(unit**2 * each) for each in at.covariance_slopes()]
    random.covariance_slopes.CopyFrom(encode(slopes))
    deviance, parameters = at.deviance + 2 * at.df * math.log(unit), problem.p + structure.size + 1
    if not problem.analysis.ml:  # log det Mxx is of the standardised columns
        deviance -= 2 * float(np.linalg.slogdet(problem.original(np.eye(problem.p))[:, problem.kept])[1])
    figures = {
        "sigma": sigma,
        "log_likelihood": -deviance / 2,
        "aic": deviance + 2 * parameters,
        "null_deviance": math.nan,
    }
    figures["deviance" if problem.analysis.ml else "reml_criterion"] = deviance
    b = problem.start + unit * at.b
    return Estimate(b, sigma**2 * at.A, figures, trace=[b], random=random)


def _points(federation: Federation, problem: Problem, thetas: Floats) -> list[Point]:
    request = MixedProducts(points=encode(thetas), start=encode(problem.start), unit=problem.residual_deviation)
    sums, points = federation.sum(Statistic(mixed_products=request), SUMS), []
    for index, theta in enumerate(thetas):
        totals = {name: each[index] for name, each in sums.items()}
        totals |= {name: _unfolded(totals[name], len(theta)) for name in ("products_bends", "log_det_bends")}
        at = _Profile(problem, totals)
        points.append(Point(theta, at.deviance, at.gradient, at.hessian, totals))
    return points


def _unfolded(pairs: Floats, k: int) -> Floats:
    full, (i, j) = np.empty((k, k, *pairs.shape[1:])), np.triu_indices(k)
    full[i, j] = full[j, i] = pairs
    return full


def _moved(totals: Quantities, step: Floats) -> Quantities:
    """The totals after the last short step, by Taylor's series, which saves a round."""
    moved = dict(totals)
    for name in ("products", "log_det"):
        slopes, change = totals[f"{name}_slopes"], np.tensordot(step, totals[f"{name}_bends"], 1)
        moved[name], moved[f"{name}_slopes"] = (
            totals[name] + np.tensordot(step, slopes + change / 2, 1),
            slopes + change,
        )
    return moved


class _Profile:
    """The deviance at one theta, with b and sigma at their best. A name's 1 or 2 marks a derivative in theta."""

    def __init__(self, problem: Problem, totals: Quantities) -> None:
        M, M1, M2, p = totals["products"], totals["products_slopes"], totals["products_bends"], problem.p
        reml = not problem.analysis.ml
        self.df = df = problem.rows - p * reml
        self.A = A = inverse(M[:p, :p])
        self.b = A @ M[:p, p]
        r = np.append(-self.b, 1)
        self.rss, self._rss1, pulls = max(float(r @ M @ r), 1e-300), M1 @ r @ r, (M1 @ r)[:, :p]
        rss2 = M2 @ r @ r - 2 * pulls @ A @ pulls.T

        self._AM1 = AM1 = A @ M1[:, :p, :p]
        logs = totals["log_det"] + reml * np.linalg.slogdet(M[:p, :p])[1]
        logs1 = totals["log_det_slopes"] + reml * np.trace(AM1, axis1=1, axis2=2)
        logs2 = totals["log_det_bends"] + reml * (np.tensordot(M2[..., :p, :p], A) - np.einsum("jab,kba->jk", AM1, AM1))

        self.deviance = float(logs) + df * (1 + math.log(2 * math.pi * self.rss / df))
        self.gradient = logs1 + df * self._rss1 / self.rss
        self.hessian = logs2 + df * (rss2 / self.rss - np.outer(self._rss1, self._rss1) / self.rss**2)

    def covariance_slopes(self) -> Floats:
        """For Satterthwaite's df: cov(b)'s change over one standard error of each independent variance parameter.

        Those are the Hessian's eigenvectors, along which sigma follows theta, and then log sigma^2 on its own.
        """
        covariance = self.rss / self.df * self.A
        by_theta = (self._rss1 / self.rss)[:, None, None] * covariance - self._AM1 @ covariance
        sizes, directions = np.linalg.eigh(self.hessian)
        errors = directions[:, sizes > FLAT**2] * np.sqrt(2 / sizes[sizes > FLAT**2])
        return np.concatenate([np.tensordot(errors.T, by_theta, 1), [math.sqrt(2 / self.df) * covariance]])
