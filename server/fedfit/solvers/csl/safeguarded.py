"""CSL with safeguards. The sites sum their gradients g at b, and the lead proposes the minimum c of

    g'(c - b) + (c - b)' K (c - b) / 2 + penalty(c),

with K its own curvature, corrected by BFGS. A move that does not lower the pooled objective is halved.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from fedfit.problem import Federation, Problem, evaluate
from fedfit.solvers.iteration import Iteration
from fedfit_common.columns import Floats
from fedfit_common.maths.descent import HALVES, line_search
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire import Statistic, Surrogate, encode

MOST_ROUNDS = 300
GRADIENT_SLACK = 50


def minimise(federation: Federation, problem: Problem, final: Penalty, start: Floats) -> Iteration:
    iteration = Iteration(problem, MOST_ROUNDS)
    b, L, g = _nearest(federation, problem, problem.origin, start)
    penalty = _first_penalty(federation, problem, final, b, g)
    c, t = lead_point(federation, problem, penalty, b, g), 1.0
    while True:
        # A lead with far more curvature than the pool takes short steps anywhere, so the gradient must be small too.
        iteration.moved(max(np.abs(c - b).max(), final.violation(b, g) / problem.curvature / GRADIENT_SLACK))
        if not iteration.goes_on(c if iteration.converged else b):
            return iteration
        trial, trial_L, trial_g = _nearest(federation, problem, b, b + t * (c - b))
        s, q = trial - b, trial_g - g
        rise = penalty.value(trial) - penalty.value(b)
        if trial_L + rise <= L + 1e-4 * min(float(g @ s) + rise, 0.0) + 1e-13 * abs(L):
            b, L, g, t = trial, trial_L, trial_g, 1.0
            penalty = replace(final, strength=max(penalty.strength / 2, final.strength))
        else:
            t /= 2
        c = lead_point(federation, problem, penalty, b, g, Surrogate(move=encode(s), change=encode(q)))


def _first_penalty(federation: Federation, problem: Problem, final: Penalty, b: Floats, g: Floats) -> Penalty:
    """With more columns than a site has rows, a small lambda far from the optimum would let thousands of them in."""
    if not (final.strength and final.alpha) or problem.p * len(federation.sites) < problem.rows:
        return final
    entering = float(np.abs(g[problem.penalised & (b == 0)]).max(initial=0)) / final.alpha
    return replace(final, strength=max(entering / 2, final.strength))


def means(federation: Federation, problem: Problem, b: Floats) -> tuple[float, Floats]:
    at = evaluate(federation, b, ["loss", "gradient"])
    return float(at["loss"]) / problem.weight, at["gradient"] / problem.weight


def _nearest(federation: Federation, problem: Problem, safe: Floats, b: Floats) -> tuple[Floats, float, Floats]:
    """The mean loss and gradient at b, or as near it on the way from `safe` as the sites will answer."""
    b, (L, g) = line_search(partial(means, federation, problem), safe, b - safe, lambda _: True, HALVES[:26:2])
    return b, L, g


def lead_point(
    federation: Federation, problem: Problem, penalty: Penalty, b: Floats, g: Floats, extra: Surrogate | None = None
) -> Floats:
    request = Surrogate(
        coefficients=encode(b), gradient=encode(g), tolerance=1e-10 * problem.unit, penalty=penalty.to_wire()
    )
    request.MergeFrom(extra or Surrogate())
    return federation.ask(federation.lead, Statistic(surrogate=request), ["point"])["point"]
