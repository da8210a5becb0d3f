"""Quantile regression: the check loss, smoothed with a bandwidth h.

Most methods run at h = sigma ((p + log N) / N)^0.4 / 4, or less if the smoothing still moves the fit. Sigma is the
deviation of normal errors with the residuals' density at the quantile, so outliers do not sway it. Unpenalised Newton
goes further: it follows the optimum b(h) while h shrinks, as an interior-point method does, and extrapolates to h = 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fedfit.inference.tuning import penalty_at
from fedfit.inference.variance import conclude_at, sandwich
from fedfit.problem import Estimate, Federation, Fitter, Problem, Scaled, evaluate
from fedfit.problem.batch import sum_batch
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.maths.families.quantile import PEAK, WIDER, Quantile
from fedfit_common.maths.linear import pivots, solve

MOST_REFITS, MOST_ROUNDS, MOST_REFUSED_STEPS = 16, 150, 30
# A kernel must span several rows, or its Hessian would show single ones. Sites refuse fewer than 2.5.
KERNEL_ROWS, FEWEST_KERNEL_ROWS = 12, 3
# Narrowing stops once the objective is shown to be within this share of its minimum.
GAP = 1e-4
NARROWING = 3
# How far the smoothing may move a fit, in standard errors: if a narrower kernel is to be had, and at the very most.
SMOOTHING, MOST_SMOOTHING = 0.15, 1.0
# Multiples of a step that one round tries. Large problems take steadier steps, and pay more for each point.
RUNGS, FEW_RUNGS, SMALL_WORK = (0, 0.1, 0.35, 1, 2.2), (0, 0.4, 1), 2e7
LEAST_DAMPING = 1e-4
# A gap below this many bandwidths for each row in the kernel shows that those rows are tied.
TIED = 0.05
# A heap of more of the rows than this may only look tied, beside a few outliers.
MOST_TIED = 0.75
MOST_NID_COLUMNS = 30
ADMM = "--method admm, which sites refuse unless their policy sets `quantile_admm = true`"


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    loss, sigma = problem.family, problem.residual_deviation
    assert isinstance(loss, Quantile)
    if not sigma > 0:
        raise NoFit("No fit exists: the outcome does not vary.")
    start, origin = problem.start.copy(), problem.origin.copy()
    if problem.model.terms.intercept and problem.basis.rotation is None:
        start[0] += sigma * loss.normal_quantile
        origin[0] += problem.deviation * loss.normal_quantile
    problem = replace(problem, start=start, origin=origin)
    if problem.analysis.method == "newton" and not problem.analysis.HasField("penalty"):
        return _narrowed(federation, problem, loss)
    return _at_usual_bandwidth(federation, problem, loss, method)


def _share(problem: Problem) -> float:
    """The usual bandwidth over sigma."""
    return float(min((problem.p + math.log(problem.rows)) / problem.rows, 1) ** 0.4 / 4)


def _at_usual_bandwidth(federation: Federation, problem: Problem, loss: Quantile, method: Fitter) -> Estimate:
    """It starts from least squares' sigma, and fits again for as long as a narrower kernel is called for."""
    analysis, share, sigma = problem.analysis, _share(problem), problem.residual_deviation
    # A penalty can shrink the fit to the null model, whose residuals are wider.
    widest = problem.deviation if analysis.HasField("penalty") else sigma
    h, floor = max(sigma * share, KERNEL_ROWS * widest / problem.rows), _rounding(problem)
    last: _Smoothed | None = None
    trace: list[Floats] = []
    for _ in range(MOST_REFITS):
        try:
            last = _smoothed(federation, replace(problem, start=last.b) if last else problem, loss, method, h, sigma)
        except TooFar:  # a site with few rows, or with wide residuals, needs a wider kernel
            if not last and h > widest:
                raise
            floor = h = 2 * h
        else:
            trace += last.estimate.trace
            sigma, is_moved = last.sigma, last.shift > SMOOTHING and analysis.method != "admm"
            wanted = max(sigma * share, KERNEL_ROWS * sigma / problem.rows)
            if analysis.HasField("penalty"):  # the fit passes through a row for each coefficient, and may through all
                is_moved = is_moved and h > (KERNEL_ROWS + int(np.count_nonzero(last.b))) * sigma / problem.rows
            h = max(wanted if wanted < h / NARROWING else h / NARROWING if is_moved else h, floor)
        if last and (h > last.h / 1.4 or analysis.rounds):
            break
    if last is None:
        raise NoFit("No site would answer at any bandwidth. Use --method newton, or add `site` as a term.")
    estimate = _concluded(federation, problem, last)
    return replace(estimate, trace=trace)


class _Smoothed(NamedTuple):
    estimate: Estimate
    h: float
    sigma: float
    # The unsmoothed loss, and about how far the smoothing has moved a coefficient, in standard errors.
    objective: float
    shift: float

    @property
    def b(self) -> Floats:
        return self.estimate.coefficients


def _smoothed(
    federation: Federation, problem: Problem, loss: Quantile, method: Fitter, h: float, sigma: float
) -> _Smoothed:
    estimate = method(Scaled(federation, h), replace(problem.at(h), unit=sigma, curvature=loss.normal_density / sigma))
    b = estimate.coefficients
    wide = evaluate(Scaled(federation, WIDER / 2 * h), b, ["likelihood", "total_curvature"])
    sigma = loss.normal_density * problem.weight / max(float(wide["total_curvature"]), 1e-300)
    if problem.analysis.method == "admm":  # it does not smooth
        return _Smoothed(estimate, h, sigma, float(wide["likelihood"]), 0.0)
    drift = sum_batch(Scaled(federation, h), b[None], ["drift"])["drift"][0, b != 0] / problem.weight
    noise = math.sqrt(loss.tau * (1 - loss.tau) / problem.rows * (1 + math.log(max(len(drift), 1))))
    return _Smoothed(estimate, h, sigma, float(wide["likelihood"]), h * float(np.abs(drift).max(initial=0)) / noise)


def _concluded(federation: Federation, problem: Problem, last: _Smoothed) -> Estimate:
    estimate, objective, analysis = last.estimate, last.objective, problem.analysis
    if "lambda" in estimate.figures:
        objective = objective / problem.weight + penalty_at(problem, estimate.figures["lambda"]).value(last.b)
    estimate = replace(estimate, figures=estimate.figures | {"objective": objective})
    if analysis.method == "admm":
        return estimate
    if not analysis.HasField("penalty"):
        if last.shift > MOST_SMOOTHING and not analysis.rounds:
            raise NoFit(
                f"{analysis.method} has to smooth the check loss, which here moves the fit by over a standard error, "
                "as it does when many outcomes are tied. Use --method newton."
            )
        if last.h < (usual := last.sigma * _share(problem)) / 2:  # too narrow a kernel for a steady density
            kernel = conclude_at(Scaled(federation, usual), problem, last.b, True)
            estimate = replace(estimate, covariance=kernel.covariance, errors=kernel.errors)
    note = f"The check loss was smoothed, with bandwidth {last.h:.3g}. The unsmoothed optimum needs {ADMM}."
    converged = estimate.converged and (analysis.HasField("penalty") or last.shift <= MOST_SMOOTHING)
    figures = estimate.figures | {"bandwidth": last.h}
    return replace(estimate, figures=figures, notes=[note, *estimate.notes], converged=converged)


def _rounding(problem: Problem) -> float:
    """Where the fit is exact, a kernel must stay wider than the residuals' rounding."""
    return 1e-11 * problem.deviation + 1e-13 * abs(problem.mean)


@dataclass
class _Track:
    """The optimum at the quantile tau + tilt. The tilt only adds tilt * mean(r) to the loss, which is linear in b."""

    tilt: float
    b: Floats
    step: Floats
    damping: float = 0.01
    # H^-1 g, and H^-1 dg/dh, which is -db/dh.
    newton: Floats | float = 0.0
    drift: Floats | float = 0.0
    # The undamped step's root mean square in the kernel's rows, in bandwidths.
    distance: float = math.inf
    # Means over the rows: the kernel, the unsmoothed loss, and how far that can be above its minimum.
    density: float = 0.0
    objective: float = 0.0
    gap: float = 0.0


class _Continuation:
    def __init__(self, federation: Federation, problem: Problem, loss: Quantile, tilts: Sequence[float]) -> None:
        self._federation, self._problem, self._loss = federation, problem, loss
        self._small = problem.rows * problem.p**2 < SMALL_WORK
        self.tracks = [_Track(tilt, problem.start, np.zeros(problem.p)) for tilt in tilts]
        self.trace: list[Floats] = []
        self.h = problem.residual_deviation * max(0.4, KERNEL_ROWS / problem.rows)
        # The deviation of normal errors with the density that the residuals have at the quantile. Ties have none.
        self.sigma = 0.0
        # From the first round: the columns' means, and the metric that damps steps.
        self._means, self._metric = np.zeros(0), np.zeros(0)

    def follow(self, expect_ties: bool) -> None:
        problem, loss, main = self._problem, self._loss, self.tracks[0]
        floor, refused, in_a_row = _rounding(problem), 0, 0
        for _ in range(MOST_ROUNDS):
            try:
                self._look()
            except TooFar:
                refused, in_a_row = refused + 1, in_a_row + 1
                if refused > MOST_REFUSED_STEPS:
                    raise
                if not self.trace:
                    self.h, self.tracks = 1.4 * self.h, [replace(each, b=problem.origin) for each in self.tracks]
                    main = self.tracks[0]
                elif in_a_row > 2:  # the points are those that were answered before, so the kernel is at fault
                    floor = self.h = 1.4 * self.h
                for each in self.tracks:
                    each.step = each.step / 4 * (in_a_row < 2)
                continue
            h, in_a_row = self.h, 0
            distance, seen = max(each.distance for each in self.tracks), loss.normal_density / main.density
            if distance < 1:
                self.sigma = self.sigma or seen * (h < WIDER / 2 * _share(problem) * seen)
                # The objective's own spread says what sites will allow, unless outliers have swollen it.
                spread = max(each.objective for each in self.tracks) / loss.normal_density
                if self.sigma or not expect_ties or self._heaped_share() > MOST_TIED:
                    spread = min(spread, 3 * self.sigma)
                narrowest = max(floor, FEWEST_KERNEL_ROWS * spread / problem.rows)
                close = main.gap < GAP * min(main.objective, spread * loss.normal_density)
                if not (close and h < 2 * _share(problem) * seen) and h > 1.15 * narrowest:
                    self.h = max(h / NARROWING, narrowest)
                elif distance < 0.02:
                    return
            for each in self.tracks:
                each.step = self._bounded(each, each.newton + (self.h - h) * each.drift, h)
        raise NoFit(f"The quantile fit did not converge in {MOST_ROUNDS} rounds. Try fewer terms, or {ADMM}.")

    def extrapolate(self) -> None:
        """Once the kernel holds only the rows that the exact fit passes through, b(h) is a straight line."""
        for each in self.tracks:
            each.step = self._bounded(each, each.newton - self.h * each.drift, self.h)
        points = self._points((0, 0.25, 0.5, 0.75, 1, 1.3, 1.7))
        try:
            at = sum_batch(Scaled(self._federation, 2 * self.h), points, ["likelihood"])
        except TooFar:
            return
        objectives = at["likelihood"] / self._problem.weight
        for each, index in zip(self.tracks, self._best(points, objectives), strict=True):
            each.gap += objectives[index] - each.objective
            each.b, each.objective = points[index], objectives[index]
        self.trace.append(self.tracks[0].b)

    def is_tied(self) -> bool:
        """Tied rows have no density and no error, but once extrapolated they leave next to no gap."""
        main = self.tracks[0]
        return main.gap <= TIED * self.h**2 * main.density / PEAK

    def check_optimal(self) -> None:
        """The duality gap is about (h / error)^2, and the smoothing's bias, in errors, about that over sqrt(N)."""
        main, tau, rows = self.tracks[0], self._loss.tau, self._problem.rows
        gap = 2 * rows * main.density * main.gap / (tau * (1 - tau))
        if gap > math.sqrt(rows) / 3 and not self.is_tied():
            raise NoFit(
                "No fit was reached: the narrowest kernel that the sites allow is too wide for the rows near this "
                f"quantile. Take the log of a skewed outcome, check each site's units, or use {ADMM}."
            )

    def _look(self) -> None:
        """One round: each track moves to its best rung, and finds its next step there."""
        first, h, p = not self.trace, self.h, self._problem.p
        rungs = (0,) if first else RUNGS if self._small else FEW_RUNGS
        points = self._points(rungs)
        m, each_hessian = len(points), 1 if self._small else len(rungs)
        curved = range(each_hessian - 1, m, each_hessian)
        wanted = ["loss", "likelihood", "total_curvature", "gradient", "drift", "hessian"]
        if first:
            wanted.append("column_sums")
        totals = sum_batch(Scaled(self._federation, h), points, wanted, curved=curved)
        at = {name: total / self._problem.weight for name, total in totals.items()}
        densities = np.maximum(at["total_curvature"], 1e-9 / h)
        if first:
            self._means, self._metric = at["column_sums"], at["hessian"][0] / densities[0] + 1e-9 * np.eye(p)
        for each, i in zip(self.tracks, self._best(points, at["loss"]), strict=True):
            if not first:
                rung = rungs[i % len(rungs)]
                each.damping = max(each.damping * (20 if not rung else 0.2 if rung >= 1 else 3), LEAST_DAMPING)
            each.b, each.density, each.objective = points[i], densities[i], at["likelihood"][i]
            g, H = at["gradient"][i] - each.tilt * self._means, at["hessian"][i // each_hessian]
            metric = each.density * self._metric
            each.newton, each.drift = solve(H + each.damping * metric, np.stack([g, at["drift"][i]], 1)).T
            each.distance = math.sqrt(abs(g @ solve(H + LEAST_DAMPING * metric, g)) / each.density) / h
            # The slopes are feasible in the linear programme's dual, whose value is -mean(r * slope).
            each.gap = each.objective - (at["loss"][i] + h * PEAK - h * h * each.density)
        self.trace.append(self.tracks[0].b - self.tracks[0].newton)

    def _heaped_share(self) -> float:
        """The share of the rows in the kernel, if they are all at one place, from which b(h) moves as h grows."""
        main = self.tracks[0]
        bandwidths_away = min(abs(float(np.sum(self._means * main.drift))), 5)
        return main.density * self.h / NormalDist().pdf(bandwidths_away)

    def _points(self, rungs: Sequence[float]) -> Floats:
        return np.array([each.b + rung * each.step for each in self.tracks for rung in rungs])

    def _best(self, points: Floats, losses: Floats) -> list[int]:
        groups = np.arange(len(points)).reshape(len(self.tracks), -1)
        return [
            int(group[np.argmin(losses[group] - each.tilt * (points[group] - each.b) @ self._means)])
            for each, group in zip(self.tracks, groups, strict=True)
        ]

    def _bounded(self, track: _Track, uphill: Floats | float, h: float) -> Floats:
        """A step that moves rows by many bandwidths has left the quadratic behind."""
        step = -np.broadcast_to(uphill, track.b.shape)
        length, longest = math.sqrt(step @ self._metric @ step), max(10 * h, self.sigma / 25)
        return np.asarray(step * longest / max(length, longest))


def _narrowed(federation: Federation, problem: Problem, loss: Quantile) -> Estimate:
    nid = problem.se == "robust" and not problem.groups and problem.p <= MOST_NID_COLUMNS
    reach = _hall_sheather(loss, problem.rows)
    path = _Continuation(federation, problem, loss, (0, -reach, reach) if nid else (0,))
    path.follow(expect_ties=True)
    path.extrapolate()
    if not path.sigma and not path.is_tied():
        path.follow(expect_ties=False)
        path.extrapolate()
    path.check_optimal()
    main = path.tracks[0]
    covariance = _nid_covariance(federation, problem, loss, path) if nid else None
    notes = [f"The check loss was smoothed, with a bandwidth narrowed to {path.h:.3g} and extrapolated towards 0."]
    if covariance is None:
        sigma = path.sigma or main.objective / loss.normal_density
        h = max(sigma * _share(problem), path.h)
        kernel = conclude_at(Scaled(federation, h), problem, main.b, True)
        covariance = kernel.covariance
        notes += [f"The errors take the density from a kernel of bandwidth {WIDER * h:.3g}.", *kernel.notes]
    else:
        notes.append(f'The errors take the density from fits at tau +/- {reach:.2g}, as R\'s se = "nid" does.')
    figures = {"objective": main.objective * problem.weight, "bandwidth": path.h}
    return Estimate(main.b, covariance, figures, notes, path.trace)


def _hall_sheather(loss: Quantile, rows: int) -> float:
    z = loss.normal_quantile
    reach = float((1.5 * (NormalDist().inv_cdf(0.975) * loss.normal_density) ** 2 / (2 * z * z + 1) / rows) ** (1 / 3))
    while reach >= min(loss.tau, 1 - loss.tau):
        reach /= 2
    return reach


def _nid_covariance(federation: Federation, problem: Problem, loss: Quantile, path: _Continuation) -> Floats | None:
    """A row's density is 2 reach / x'(b_above - b_below) (Hendricks and Koenker). None if ties close that distance."""
    _, below, above = path.tracks
    try:
        at = sum_batch(Scaled(federation, path.h), np.array([below.b, above.b]), ["closeness", "weight_squares"])
    except TooFar:
        return None
    H = 2 * above.tilt * at["closeness"]
    if np.linalg.norm(above.b - below.b) < 2 * path.h or not np.all(pivots(H) > 1e-9 * H.diagonal()):
        return None
    return sandwich(H, loss.tau * (1 - loss.tau) * at["weight_squares"])
