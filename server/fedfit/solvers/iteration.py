"""When an iterative method stops: at convergence, at --rounds, or with an error at its cap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from fedfit.inference.tuning import Task, tune
from fedfit.inference.variance import conclude_at
from fedfit.problem import Estimate, Federation, Fitter, Problem
from fedfit.problem.batch import Point, evaluate_batch
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.penalties import NO_PENALTY, Penalty

TOLERANCE = 2e-8
# For a gradient that is checked after the steps have become shorter than the tolerance.
OPTIMALITY = 1e-5


def gradient_tolerance(problem: Problem) -> float:
    return OPTIMALITY * problem.curvature * problem.unit


class Iteration:
    def __init__(self, problem: Problem, cap: int, tolerance: float = TOLERANCE) -> None:
        self._problem, self._cap, self._tolerance = problem, cap, tolerance * problem.unit
        self.trace: list[Floats] = []
        self.converged = False
        # Set by a method whose own test of optimality is stricter than a smoothed loss's gradient could be.
        self.is_exact = False

    def moved(self, distance: float) -> None:
        """How far the last round was from standing still."""
        if not math.isfinite(distance):
            raise self.diverged()
        self.converged = bool(distance < self._tolerance)

    def goes_on(self, estimate: Floats) -> bool:
        """Call it with the estimate after each round."""
        self.trace.append(estimate)
        analysis = self._problem.analysis
        if analysis.rounds:
            return len(self.trace) < analysis.rounds
        if not self.converged and len(self.trace) >= self._cap:
            raise NoFit(
                f"{analysis.method} did not converge in {self._cap} rounds. Use --method newton, which will also "
                "say whether a fit exists."
            )
        return not self.converged

    def confirm(self, penalty: Penalty, gradient: Floats) -> None:
        """Short steps do not prove convergence, so the pooled mean gradient at the last estimate has the last word."""
        problem = self._problem
        self.converged &= self.is_exact or penalty.violation(self.trace[-1], gradient) <= gradient_tolerance(problem)
        if not (self.converged or problem.analysis.rounds):
            raise NoFit(f"{problem.analysis.method} stalled before it reached the optimum. Use --method newton.")

    def diverged(self) -> NoFit:
        analysis = self._problem.analysis
        remedy = "Drop --published, or use" if analysis.published else "Use"
        return NoFit(f"{analysis.method} diverged: its fit got worse from round to round. {remedy} --method newton.")


# Minimises the mean loss plus a penalty, from a warm start if there is one.
Minimiser = Callable[[Federation, Problem, Penalty, Floats | None], Iteration]


def unpenalised(minimise: Minimiser) -> Fitter:
    def fit(federation: Federation, problem: Problem) -> Estimate:
        iteration = minimise(federation, problem, NO_PENALTY, None)
        estimate = conclude_at(federation, problem, iteration.trace[-1], iteration.converged)
        assert estimate.gradient is not None
        iteration.confirm(NO_PENALTY, estimate.gradient)
        return replace(estimate, trace=iteration.trace, converged=iteration.converged)

    return fit


def penalised(minimise: Minimiser) -> Fitter:
    """One lambda after another, each starting where the last ended."""

    def fit(federation: Federation, problem: Problem) -> Estimate:
        def solve(tasks: Sequence[Task], start: Floats | None) -> list[Point]:
            points = []
            for task in tasks:
                iteration = minimise(federation, problem, task.penalty, start)
                start = iteration.trace[-1]
                point = evaluate_batch(federation, [start], [0])[0][0]
                iteration.confirm(task.penalty, point.gradient)
                points.append(replace(point, trace=iteration.trace, converged=iteration.converged))
            return points

        return tune(federation, problem, solve)

    return fit
