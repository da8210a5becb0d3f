"""Communication-efficient surrogate likelihood (Jordan, Lee and Yang 2019).

The sites sum their gradients at b, and the lead moves b using its own curvature. As published, every move is taken.
By default the lead corrects its curvature by BFGS, and a move that does not lower the pooled loss is halved.
"""

import numpy as np

from fedfit.methods.federation import Federation, TooFar
from fedfit.methods.iteration import Iteration, penalised, unpenalised
from fedfit.methods.local_fits import local_fit
from fedfit.methods.problem import Method, Problem, evaluate
from fedfit_common.columns import Floats
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.rounds_pb2 import Needs
from fedfit_common.wire.v1.statistics_pb2 import Statistic, Surrogate

MOST_ROUNDS = 300
MOST_HALVINGS = 12


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    published, iteration = problem.analysis.published, Iteration(problem, MOST_ROUNDS)
    if start is None and (penalty or problem.loss.starts_linear):
        start = problem.start
    elif start is None:
        start = federation.ask(federation.lead, local_fit(problem, not published), {"estimate": (problem.p,)})[
            "estimate"
        ]
    (_as_published if published else _safeguarded)(federation, problem, penalty, start, iteration)
    return iteration


def _safeguarded(federation: Federation, problem: Problem, penalty: Penalty, b: Floats, iteration: Iteration) -> None:
    b, L, g = _nearest(federation, problem, problem.origin, b)
    c, t = _lead_point(federation, problem, penalty, b, g), 1.0
    iteration.moved(np.abs(c - b).max())
    while iteration.goes_on(c if iteration.converged else b):
        trial, trial_L, trial_g = _nearest(federation, problem, b, b + t * (c - b))
        s, q = trial - b, trial_g - g
        rise = penalty.value(trial) - penalty.value(b)
        if trial_L + rise <= L + 1e-4 * min(float(g @ s) + rise, 0.0) + 1e-13 * abs(L):
            b, L, g, t = trial, trial_L, trial_g, 1.0
        else:
            t /= 2
        c = _lead_point(federation, problem, penalty, b, g, Surrogate(move=encode(s), change=encode(q)))
        iteration.moved(np.abs(c - b).max())


def _as_published(federation: Federation, problem: Problem, penalty: Penalty, b: Floats, iteration: Iteration) -> None:
    losses: list[float] = []
    while not losses or iteration.goes_on(b):
        try:
            L, g = _means(federation, problem, b)
        except TooFar:
            raise iteration.diverged() from None
        losses.append(L := L + penalty.value(b))
        if len(losses) > 2 and losses[-1] > losses[-3] * (1 + 1e-9) and min(losses) * (1 + 1e-6) < L:
            raise iteration.diverged()
        previous, b = b, _lead_point(federation, problem, penalty, b, g, Surrogate(published=True))
        iteration.moved(np.abs(b - previous).max())


def _means(federation: Federation, problem: Problem, b: Floats) -> tuple[float, Floats]:
    at = evaluate(federation, b, ["loss", "gradient"])
    return float(at["loss"]) / problem.weight, at["gradient"] / problem.weight


def _nearest(federation: Federation, problem: Problem, safe: Floats, b: Floats) -> tuple[Floats, float, Floats]:
    """The mean loss and gradient at b, or as near it on the way from `safe` as the sites will answer."""
    for _ in range(MOST_HALVINGS):
        try:
            return b, *_means(federation, problem, b)
        except TooFar:
            b = safe + (b - safe) / 4
    return b, *_means(federation, problem, b)


def _lead_point(
    federation: Federation, problem: Problem, penalty: Penalty, b: Floats, g: Floats, extra: Surrogate | None = None
) -> Floats:
    request = Surrogate(
        coefficients=encode(b), gradient=encode(g), tolerance=1e-10 * problem.unit, penalty=penalty.to_wire()
    )
    request.MergeFrom(extra or Surrogate())
    return federation.ask(federation.lead, Statistic(surrogate=request), {"point": b.shape})["point"]


METHOD = Method(unpenalised(minimise), Needs(lead=True), ["published", "rounds", "lead"], penalised=penalised(minimise))
