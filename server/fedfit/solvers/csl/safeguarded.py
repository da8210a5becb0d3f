"""Communication-efficient surrogate likelihood (Jordan, Lee and Yang 2019).

The sites sum their gradients at b, and the lead moves b using its own curvature. As published, every move is taken.
By default the lead corrects its curvature by BFGS, and a move that does not lower the pooled loss is halved.
"""

from dataclasses import replace

import numpy as np

from fedfit.inference.tuning import estimate_at, penalty_at
from fedfit.problem import Estimate, Method, Problem, evaluate
from fedfit.problem.batch import evaluate_batch
from fedfit.problem.federation import Federation, TooFar
from fedfit.solvers.csl.validated import lead_lasso, tuned_updates
from fedfit.solvers.iteration import Iteration, gradient_tolerance, penalised, unpenalised
from fedfit.solvers.own_fits import local_fit
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.penalties import Penalty
from fedfit_common.studies.fits import TUNED_UPDATES
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.statistics_pb2 import Statistic, Surrogate

MOST_ROUNDS = 300
MOST_HALVINGS = 12
GRADIENT_SLACK = 50


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    published, iteration = problem.analysis.published, Iteration(problem, MOST_ROUNDS)
    if start is None and penalty and published and problem.loss.separate_rows:
        start = _edsl_start(federation, problem, penalty, iteration)
    elif start is None and (penalty or problem.loss.starts_linear):
        start = problem.start
    elif start is None:
        start = federation.ask(federation.lead, local_fit(problem, not published), ["estimate"])["estimate"]
    (_as_published if published else _safeguarded)(federation, problem, penalty, start, iteration)
    return iteration


def _edsl_start(federation: Federation, problem: Problem, penalty: Penalty, iteration: Iteration) -> Floats:
    """From the lead's lasso, lambda is halved with each update until it nears the one asked for (Wang et al. 2017)."""
    b, strength = lead_lasso(federation, problem)
    # One round is left for the lambda asked for.
    for _ in range(min((problem.analysis.rounds or MOST_ROUNDS) - 1, MOST_HALVINGS)):
        if (strength := strength / 2) <= penalty.strength:
            break
        try:
            g = _means(federation, problem, b)[1]
            b = _lead_point(federation, problem, replace(penalty, strength=strength), b, g, Surrogate(published=True))
        except TooFar:
            raise iteration.diverged() from None
        iteration.goes_on(b)
    return b


def _safeguarded(federation: Federation, problem: Problem, final: Penalty, b: Floats, iteration: Iteration) -> None:
    b, L, g = _nearest(federation, problem, problem.origin, b)
    penalty = _first_penalty(federation, problem, final, b, g)
    c, t = _lead_point(federation, problem, penalty, b, g), 1.0
    while True:
        # A lead with far more curvature than the pool takes short steps anywhere, so the gradient must be small too.
        iteration.moved(max(np.abs(c - b).max(), final.violation(b, g) / problem.curvature / GRADIENT_SLACK))
        if not iteration.goes_on(c if iteration.converged else b):
            return
        trial, trial_L, trial_g = _nearest(federation, problem, b, b + t * (c - b))
        s, q = trial - b, trial_g - g
        rise = penalty.value(trial) - penalty.value(b)
        if trial_L + rise <= L + 1e-4 * min(float(g @ s) + rise, 0.0) + 1e-13 * abs(L):
            b, L, g, t = trial, trial_L, trial_g, 1.0
            penalty = replace(final, strength=max(penalty.strength / 2, final.strength))
        else:
            t /= 2
        c = _lead_point(federation, problem, penalty, b, g, Surrogate(move=encode(s), change=encode(q)))


def _first_penalty(federation: Federation, problem: Problem, final: Penalty, b: Floats, g: Floats) -> Penalty:
    """With more columns than a site has rows, a small lambda far from the optimum would let thousands of them in."""
    if not (final.strength and final.alpha) or problem.p * len(federation.sites) < problem.rows:
        return final
    entering = float(np.abs(g[problem.penalised & (b == 0)]).max(initial=0)) / final.alpha
    return replace(final, strength=max(entering / 2, final.strength))


def _as_published(federation: Federation, problem: Problem, penalty: Penalty, b: Floats, iteration: Iteration) -> None:
    losses: list[float] = []
    while not losses or iteration.goes_on(b):
        try:
            L, g = _means(federation, problem, b)
            point = _lead_point(federation, problem, penalty, b, g, Surrogate(published=True))
        except TooFar:
            raise iteration.diverged() from None
        losses.append(L := L + penalty.value(b))
        if len(losses) > 2 and losses[-1] > losses[-3] * (1 + 1e-9) and min(losses) * (1 + 1e-6) < L:
            raise iteration.diverged()
        previous, b = b, point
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
    return federation.ask(federation.lead, Statistic(surrogate=request), ["point"])["point"]


def fit_penalised(federation: Federation, problem: Problem) -> Estimate:
    """Cross-validated, it ends with the tuned updates if published or given --rounds, and else at the optimum."""
    analysis = problem.analysis
    if analysis.penalty.choice != "cv":
        return penalised(minimise)(federation, problem)
    updates = tuned_updates(federation, problem, analysis.rounds or TUNED_UPDATES)
    trace, (b, strength, path) = [each.b for each in updates], updates[-1]
    if exact := not (analysis.published or analysis.rounds):
        trace += minimise(federation, problem, penalty_at(problem, strength), b).trace
    point = evaluate_batch(federation, trace[-1:], [0])[0][0]
    is_optimal = penalty_at(problem, strength).violation(point.b, point.gradient) <= gradient_tolerance(problem)
    estimate = estimate_at(problem, strength, replace(point, trace=trace, converged=is_optimal or not exact))
    estimate = replace(estimate, converged=is_optimal)
    folds = "whole sites" if analysis.published else "rows that the sites keep secret"
    notes = [f"Lambda was cross-validated with the lead's curvature, over folds of {folds}.", *estimate.notes]
    if not exact:
        notes.append(f"These are the estimates after {len(updates)} tuned updates, not the pooled optimum.")
    return replace(estimate, path=path, notes=notes, approximate=not exact)


def check(analysis: Analysis, loss: Loss) -> None:
    if analysis.penalty.choice != "cv":
        return
    if not loss.separate_rows:
        raise BadInput(f"--method csl cannot cross-validate the {loss.family} family. Give --lambda a number.")


METHOD = Method(
    unpenalised(minimise),
    ["published", "rounds", "lead", "folds"],
    penalised=fit_penalised,
    check=check,
)
