"""Proximal Newton: from b, go to the minimum of g'(c - b) + (c - b)' H (c - b) / 2 + penalty(c).

All of a path's lambdas and folds move together, so they share their rounds. Each has its own gradient, and borrows
the nearest Hessian, corrected along its own last move. A step that fails is tried again with damping added to H.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fedfit.inference.tuning import Solver, Task, tune
from fedfit.inference.variance import conclude_at
from fedfit.problem import Estimate, Federation, OutOfRounds, Problem
from fedfit.problem.batch import Point, evaluate_batch
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.maths.descent import bfgs
from fedfit_common.maths.penalties import NO_PENALTY

MOST_ROUNDS = 150
MOST_REFUSED_STEPS = 20
# The last step is shorter than this, and is taken. With its own Hessian it leaves an error of about its square.
TOLERANCE, PATH_TOLERANCE = 1e-5, 1e-6
# A fold's fit only has to rank the lambdas.
FOLD_TOLERANCE = 1e-4
# Hessians in one round: at most this many, and past the first, at most this many numbers.
MOST_HESSIANS, HESSIAN_NUMBERS = 8, 100_000
# Where Hessians are dear, a new one is asked for only if a step is more than this share of the one before.
SLOW = 0.25
FIRST_DAMPING = 0.1

# A Hessian, and the point that it was taken at.
Anchored = tuple[Floats, Point]


@dataclass
class _Descent:
    task: Task
    trial: Floats
    tolerance: float
    best: Point | None = None
    hessian: Anchored | None = None
    # The last move that was accepted, and the change in the gradient over it.
    secant: tuple[Floats, Floats] | None = None
    damping: float = 0.0
    # The last step's length, and its ratio to the one before.
    length: float = math.inf
    contraction: float = 0.0
    trace: list[Floats] = field(default_factory=list)
    done: bool = False

    def consider(self, point: Point) -> None:
        value = self.task.penalty.value
        if self.best and point.loss + value(point.b) > (old := self.best.loss + value(self.best.b)) + 1e-13 * abs(old):
            self.damp()
            return
        if self.best:
            self.secant = point.b - self.best.b, point.gradient - self.best.gradient
        self.best, self.damping = point, self.damping / 4 if self.damping > 1e-3 else 0.0

    def damp(self) -> None:
        self.damping = max(6 * self.damping, FIRST_DAMPING)

    def borrow(self, hessians: Sequence[Anchored]) -> None:
        assert self.best
        b = self.best.b
        self.hessian = min(
            [*hessians, *filter(None, [self.hessian])], key=lambda each: float(np.sum((each[1].b - b) ** 2))
        )

    def step(self, problem: Problem, guess: Floats | None) -> None:
        assert self.best and self.hessian
        best, (H, where) = self.best, self.hessian
        M = H * (best.curvature / where.curvature if where.curvature > 0 else 1)
        if self.secant and (where is not best or not problem.family.exact_curvature):
            s, q = self.secant
            if 1e-3 * (s @ q) < s @ M @ s < 1e3 * (s @ q):
                bfgs(M, s, q)
        M.flat[:: len(M) + 1] += (self.damping + 1e-12) * problem.curvature
        try:
            self.trial = self.task.penalty.minimise(M, best.gradient, best.b, guess)
        except NoFit:  # with a singular Hessian the quadratic can fall for ever
            if self.damping > 1:
                raise
            self.damp()
            self.step(problem, None)
            return
        self.trace.append(self.trial)
        length = float(np.abs(self.trial - best.b).max()) * (1 + 100 * self.damping)
        self.length, self.contraction = length, length / self.length
        self.done = length < self.tolerance * problem.unit

    def result(self) -> Point:
        assert self.best
        change = float(self.best.gradient @ (self.trial - self.best.b)) if self.done else 0.0
        whole_loss = self.best.whole_loss + change * self.best.weight
        return replace(
            self.best,
            b=self.trial,
            loss=self.best.loss + change,
            whole_loss=whole_loss,
            trace=self.trace,
            converged=self.done,
        )


def descend(
    federation: Federation, problem: Problem, tasks: Sequence[Task], start: Floats, known: list[Anchored] | None = None
) -> list[Point]:
    """`known` holds the last Hessian at a start, from call to call."""
    tolerance = TOLERANCE if len(tasks) == 1 else PATH_TOLERANCE
    descents = [_Descent(task, start, FOLD_TOLERANCE if task.left_out else tolerance) for task in tasks]
    if not _begin(federation, problem, descents, [] if known is None else known):
        return descend(federation, problem, tasks, problem.origin, known)
    refused = 0
    for round_ in range(1, MOST_ROUNDS):
        if not (moving := [each for each in descents if not each.done]):
            break
        try:
            _look(federation, problem, moving, _curved(problem, moving, round_, len(tasks)))
        except OutOfRounds:
            break
        except TooFar:
            if (refused := refused + 1) > MOST_REFUSED_STEPS:
                if len(moving) == len(descents):
                    raise
                break  # a path keeps the lambdas that it reached
            for each in moving:
                each.damp()
        for each in moving:
            each.step(problem, None)
    return [each.result() for each in descents]


def _begin(federation: Federation, problem: Problem, descents: Sequence[_Descent], known: list[Anchored]) -> bool:
    """All stand at one point, which is evaluated once for each fold. False if it is too far, and the origin may do."""
    start, folds = descents[0].trial, sorted({each.task.left_out for each in descents})
    fresh = not known or np.abs(known[0][1].b - start).max() > 1e-12 * problem.unit
    if fresh or folds != [0]:
        try:
            points, hessians = evaluate_batch(federation, [start] * len(folds), folds, [0] if fresh else [])
        except TooFar:
            if start is problem.origin:
                raise
            return False
        if fresh:
            known[:] = [(_convex(problem, hessians[0]), points[0])]
    else:
        points = [known[0][1]]
    # With few rows for each column, or few in a quantile's kernel, the first Hessian is nearly singular.
    cautious = problem.rows < 2 * problem.p or (not problem.family.has_likelihood and problem.rows < 20 * problem.p)
    guess = None
    for each in descents:
        each.best, each.hessian = points[folds.index(each.task.left_out)], known[0]
        each.damping = FIRST_DAMPING if cautious else 0.0
        each.step(problem, guess)
        guess = each.trial
    return True


def _curved(problem: Problem, moving: Sequence[_Descent], round_: int, tasks: int) -> list[int]:
    """Which of a round's points get a Hessian."""
    count = min(2 * HESSIAN_NUMBERS // problem.p**2, MOST_HESSIANS, len(moving))
    if count > 1:
        phase = round_ * 0.618 % 1  # so that later rounds fill the gaps between earlier Hessians
        return sorted({math.floor((i + phase) * len(moving) / count) for i in range(count)})
    slowest = max(range(len(moving)), key=lambda i: moving[i].length * (moving[i].contraction > SLOW))
    if tasks == 1 or round_ == 1:
        return [2 * len(moving) // 3]
    return [slowest] if moving[slowest].contraction > SLOW else []


def _look(federation: Federation, problem: Problem, moving: Sequence[_Descent], curved: Sequence[int]) -> None:
    points, hessians = evaluate_batch(
        federation, [each.trial for each in moving], [each.task.left_out for each in moving], curved
    )
    fresh = [(_convex(problem, H), points[i]) for i, H in zip(curved, hessians, strict=True)]
    for each, point in zip(moving, points, strict=True):
        each.consider(point)
        each.borrow(fresh)


def _convex(problem: Problem, hessian: Floats) -> Floats:
    """Links other than a family's own can bend the wrong way far from the optimum."""
    if problem.family.canonical or not problem.family.has_likelihood:
        return hessian
    sizes, directions = np.linalg.eigh(hessian)
    return np.asarray((directions * np.abs(sizes)) @ directions.T)


def _least_squares(federation: Federation, problem: Problem) -> Solver:
    """One round gives each fold's quadratic exactly, and with it every lambda."""
    folds = range(problem.analysis.model.folds + 1)
    points, hessians = evaluate_batch(federation, [problem.origin for _ in folds], folds, folds)

    def loss(fold: int, b: Floats) -> float:
        move = b - problem.origin
        return max(float(points[fold].loss + points[fold].gradient @ move + move @ hessians[fold] @ move / 2), 0.0)

    def solve(tasks: Sequence[Task], start: Floats | None) -> list[Point]:
        found, last = [], dict.fromkeys(folds, problem.origin if start is None else start)
        for penalty, fold in tasks:
            at, H = points[fold], hessians[fold]
            b = last[fold] = penalty.minimise(H, at.gradient, at.b, last[fold])
            mean, whole = loss(fold, b), loss(0, b) * problem.weight
            found.append(Point(b, mean, at.gradient + H @ (b - at.b), 1.0, 2 * mean, at.weight, whole, [b]))
        return found

    return solve


def solver(federation: Federation, problem: Problem) -> Solver:
    if problem.family.quadratic:
        return _least_squares(federation, problem)
    known: list[Anchored] = []
    return lambda tasks, start: descend(federation, problem, tasks, problem.start if start is None else start, known)


def fit_penalised(federation: Federation, problem: Problem) -> Estimate:
    return tune(federation, problem, solver(federation, problem))


def fit(federation: Federation, problem: Problem) -> Estimate:
    point = descend(federation, problem, [Task(NO_PENALTY)], problem.start)[0]
    if not point.converged:
        raise NoFit("Newton's method did not converge. Try fewer terms.")
    return replace(conclude_at(federation, problem, point.b, True), trace=point.trace)
