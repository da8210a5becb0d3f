"""Hydra (Richtárik and Takáč 2016) for sites that hold rows: b_l = soft(b_l - g_l / beta, lambda / beta).

A round costs the same however many coordinates move, so all do. The paper bounds beta by an eigenvalue, and here it
follows the curvature seen between rounds. Nesterov's momentum is added, and dropped whenever it points uphill.
"""

import numpy as np

from fedfit.problem import Federation, Problem, evaluate
from fedfit.solvers.iteration import Iteration, penalised, unpenalised
from fedfit.solvers.method import PLAIN_LOSS, Method
from fedfit_common.columns import Floats
from fedfit_common.errors import TooFar
from fedfit_common.maths.penalties import Penalty

MOST_ROUNDS = 2000
# Beta falls by this factor in a round that shows no steeper curvature.
RELAXATION = 0.98


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    def gradient(b: Floats) -> Floats:
        return evaluate(federation, b, ["gradient"])["gradient"] / problem.weight

    iteration, identity = Iteration(problem, MOST_ROUNDS), np.eye(problem.p)
    b = ahead = problem.origin if start is None else start
    g, beta, run = gradient(b), 2 * problem.curvature, 0
    while True:
        previous, b = b, penalty.minimise(beta * identity, g, ahead)
        iteration.moved(max(np.abs(b - ahead).max() * max(beta / problem.curvature, 1), np.abs(b - previous).max()))
        if not iteration.goes_on(b):
            return iteration
        run = run + 1 if (b - ahead) @ (b - previous) > 0 else 1
        trial = b + (run - 1) / (run + 2) * (b - previous)
        try:
            s, q = trial - ahead, gradient(trial) - g
        except TooFar:
            b, beta, run = ahead, 4 * beta, 0
            continue
        seen = float(np.linalg.norm(q) / np.linalg.norm(s)) if s.any() else beta
        if seen > 2 * beta:  # the step was far too long
            b, beta, run = ahead, min(seen, 4 * beta), 0
        else:
            ahead, g, beta = trial, g + q, max(RELAXATION * beta, 1.2 * seen)


METHOD = Method(PLAIN_LOSS, unpenalised(minimise), penalised(minimise), ["rounds"])
