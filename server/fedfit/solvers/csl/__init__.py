"""Communication-efficient surrogate likelihood (Jordan, Lee and Yang 2019), in which one site leads."""

from dataclasses import replace

from fedfit.inference.tuning import estimate_at, penalty_at
from fedfit.problem import Estimate, Federation, Problem
from fedfit.problem.batch import evaluate_batch
from fedfit.solvers.csl import published, safeguarded, validated
from fedfit.solvers.iteration import Iteration, gradient_tolerance, penalised, unpenalised
from fedfit.solvers.method import ANY_LOSS, Method
from fedfit.solvers.own_fits import local_fit
from fedfit_common.columns import Floats
from fedfit_common.maths.families import family_for, require
from fedfit_common.maths.family import Capability
from fedfit_common.maths.penalties import Penalty
from fedfit_common.studies.budgets import TUNED_UPDATES
from fedfit_common.wire import Analysis


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    is_published = problem.analysis.published
    if is_published and penalty and Capability.SEPARATE_ROWS in problem.family.offers:
        return published.minimise(federation, problem, penalty, start)
    if start is None and (penalty or problem.family.starts_linear):
        start = problem.start
    elif start is None:
        start = federation.ask(federation.lead, local_fit(problem, ridge=not is_published), ["estimate"])["estimate"]
    return (published.minimise if is_published else safeguarded.minimise)(federation, problem, penalty, start)


def tuned_updates(federation: Federation, problem: Problem, count: int) -> list[validated.Update]:
    return validated.updates(
        federation, problem, count, published.move if problem.analysis.published else validated.descend
    )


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


def check(analysis: Analysis) -> None:
    if analysis.penalty.choice == "cv":
        require(family_for(analysis.model), Capability.SEPARATE_ROWS, "--method csl with --lambda cv")


METHOD = Method(
    ANY_LOSS,
    unpenalised(minimise),
    fit_penalised,
    ["published", "rounds", "lead", "folds"],
    ["model", "robust", "cluster"],
    check,
)
