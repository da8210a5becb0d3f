"""Proximal Newton: from b, go to the minimum of g'(c - b) + (c - b)' H (c - b) / 2 + penalty(c).

All of a path's lambdas and folds move together, so they share their rounds. Each has its own gradient, and borrows
the nearest Hessian. A step that fails is tried again with damping added to H.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fedfit.methods.batch import Point, evaluate_batch
from fedfit.methods.federation import Federation, TooFar
from fedfit.methods.inference import conclude_at
from fedfit.methods.problem import Estimate, Problem
from fedfit.methods.tuning import Solver, Task, tune
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.penalties import NO_PENALTY

MOST_ROUNDS = 150
MOST_REFUSED_STEPS = 20
TOLERANCE, FOLD_TOLERANCE = 2e-7, 1e-4
# Hessians in one round: at most this many, and past the first, at most this many numbers.
MOST_HESSIANS, HESSIAN_NUMBERS = 8, 300_000
FIRST_DAMPING = 0.1


@dataclass
class _Descent:
    task: Task
    trial: Floats
    best: Point | None = None
    # A Hessian, and the point that it was taken at.
    hessian: tuple[Floats, Point] | None = None
    damping: float = 0.0
    trace: list[Floats] = field(default_factory=list)
    done: bool = False

    def consider(self, point: Point) -> None:
        value = self.task.penalty.value
        if self.best and point.loss + value(point.b) > (old := self.best.loss + value(self.best.b)) + 1e-13 * abs(old):
            self.damp()
        else:
            self.best, self.damping = point, self.damping / 4 * (self.damping > 1e-3)

    def damp(self) -> None:
        self.damping = max(6 * self.damping, FIRST_DAMPING)

    def borrow(self, hessians: Sequence[tuple[Floats, Point]]) -> None:
        assert self.best
        b = self.best.b
        self.hessian = min(
            [*hessians, *filter(None, [self.hessian])], key=lambda each: float(np.sum((each[1].b - b) ** 2))
        )

    def step(self, problem: Problem, guess: Floats | None) -> None:
        assert self.best and self.hessian
        best, (H, where) = self.best, self.hessian
        M = H * (best.curvature / where.curvature if where.curvature > 0 else 1)
        M.flat[:: len(M) + 1] += (self.damping + 1e-12) * problem.curvature
        self.trial = self.task.penalty.minimise(M, best.gradient, best.b, guess)
        self.trace.append(self.trial)
        tolerance = FOLD_TOLERANCE if self.task.left_out else TOLERANCE
        self.done = np.abs(self.trial - best.b).max() * (1 + 100 * self.damping) < tolerance * problem.unit

    def result(self) -> Point:
        assert self.best
        change = float(self.best.gradient @ (self.trial - self.best.b)) * self.done
        whole_loss = self.best.whole_loss + change * self.best.weight
        return replace(
            self.best,
            b=self.trial,
            loss=self.best.loss + change,
            whole_loss=whole_loss,
            trace=self.trace,
            converged=self.done,
        )


def descend(federation: Federation, problem: Problem, tasks: Sequence[Task], start: Floats) -> list[Point]:
    descents, refused = [_Descent(task, start) for task in tasks], 0
    for round_ in range(MOST_ROUNDS):
        if not (moving := [each for each in descents if not each.done]):
            break
        try:
            _look(federation, problem, moving, round_)
        except TooFar:
            if not moving[0].best or (refused := refused + 1) > MOST_REFUSED_STEPS:
                raise
            for each in moving:
                each.damp()
        for before, each in zip([None, *moving], moving, strict=False):
            each.step(problem, before.trial if before and not round_ else None)
    return [each.result() for each in descents]


def _look(federation: Federation, problem: Problem, moving: Sequence[_Descent], round_: int) -> None:
    """One round. At the start all stand at one point, which is evaluated once for each fold."""
    asked = moving if round_ else list({each.task.left_out: each for each in moving}.values())
    count = min(max(2 * HESSIAN_NUMBERS // problem.p**2, 1), MOST_HESSIANS, len(asked)) if round_ else 1
    phase = round_ * 0.618 % 1  # so that later rounds fill the gaps between earlier Hessians
    curved = sorted({math.floor((i + phase) * len(asked) / count) for i in range(count)})
    points, hessians = evaluate_batch(
        federation, [each.trial for each in asked], [each.task.left_out for each in asked], curved
    )
    fresh = [(_convex(problem, H), points[i]) for i, H in zip(curved, hessians, strict=True)]
    by_fold = {each.task.left_out: point for each, point in zip(asked, points, strict=True)}
    for index, each in enumerate(moving):
        each.consider(points[index] if round_ else by_fold[each.task.left_out])
        each.borrow(fresh)


def _convex(problem: Problem, hessian: Floats) -> Floats:
    """Links other than a family's own can bend the wrong way far from the optimum."""
    if problem.loss.canonical or not problem.loss.has_likelihood:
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
    if problem.loss.quadratic:
        return _least_squares(federation, problem)
    return lambda tasks, start: descend(federation, problem, tasks, problem.start if start is None else start)


def fit_penalised(federation: Federation, problem: Problem) -> Estimate:
    return tune(federation, problem, solver(federation, problem))


def fit(federation: Federation, problem: Problem) -> Estimate:
    point = descend(federation, problem, [Task(NO_PENALTY)], problem.start)[0]
    if not point.converged:
        raise NoFit(f"Newton's method did not converge in {MOST_ROUNDS} rounds. Try fewer terms.")
    return replace(conclude_at(federation, problem, point.b, True), trace=point.trace)
