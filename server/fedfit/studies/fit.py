"""One model, fitted by one method."""

import numpy as np

from fedfit.inference.distance import FURTHEST, too_far
from fedfit.inference.variance import test_df
from fedfit.problem import Estimate, Problem
from fedfit.problem.setup import EmptyLevels, set_up
from fedfit.rounds.agreement import check_levels
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.summing import Rounds
from fedfit.solvers.dispatch import estimate_of
from fedfit.solvers.pairing import check_analysis, check_roster
from fedfit.studies.constants import learn_constants
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, Refused, TooFar
from fedfit_common.wire import Analysis, Array, Path, Result, Stage, encode

VERSION = 1
REPEATS = (
    "Some people have several rows, which this fit takes for independent, so its errors may be far too small. "
    "Add --cluster COLUMN, or a term (1 | COLUMN), with the column that names the person."
)


def check(analysis: Analysis) -> None:
    if analysis.HasField("fitted") or analysis.HasField("design"):
        raise BadInput("A fit takes no stored fit or design.")
    check_analysis(analysis)


def run(sites: Conversation, analysis: Analysis, stage: Stage | None = None) -> Result:
    """Another study gives the `stage` in which it makes this fit."""
    rounds = Rounds(sites, stage, analysis.lead)
    try:
        result = (
            _dry_run(rounds) if analysis.dry_run else _fit(rounds, analysis, is_compared=bool(stage and stage.method))
        )
    except TooFar as far:
        raise far.as_error() from None
    except Refused as refusal:
        if not rounds.lead:
            raise
        raise refusal.adding("The lead's rows hide nobody, so --method newton may pass where this does not.") from None
    result.analysis.CopyFrom(analysis)
    return rounds.record(result)


def problem_of(rounds: Rounds, analysis: Analysis) -> Problem:
    while True:
        try:
            check_levels(rounds.model, rounds.design)
        except BadInput:
            rounds.verdict()  # a level that is too rare to name is the better explanation
            raise
        learn_constants(rounds)
        try:
            return set_up(rounds, analysis, rounds.model, rounds.design)
        except EmptyLevels as found:
            rounds.drop_levels(found.levels)


def _fit(rounds: Rounds, analysis: Analysis, is_compared: bool) -> Result:
    check_roster(analysis, rounds.sites)
    problem = problem_of(rounds, analysis)
    estimate = estimate_of(rounds, problem)
    if (distance := estimate.figures.get("distance", 0)) > FURTHEST and not is_compared:
        raise too_far(problem, f"about {distance:.3g} standard errors")
    return to_result(problem, estimate, len(rounds.sites))


def _dry_run(rounds: Rounds) -> Result:
    rounds.verdict()
    check_levels(rounds.model, rounds.design)
    return Result(terms=rounds.model.layout(rounds.design).names)


def to_result(problem: Problem, estimate: Estimate, sites: int) -> Result:
    is_kept = np.isin(range(len(problem.layout.parameters)), problem.kept)

    def by_term(values: Floats | None) -> Array | None:
        return None if values is None else encode(np.where(is_kept, values, np.nan))

    lambdas = {name: value for name, value in estimate.figures.items() if name.startswith("lambda")}
    result = Result(
        terms=problem.layout.names,
        estimates=by_term(problem.original(estimate.coefficients)),
        trace=by_term(problem.original(np.reshape(estimate.trace, (-1, problem.p)))),
        errors=by_term(estimate.errors),
        band_half_widths=by_term(estimate.band.half_widths if estimate.band else None),
        adjusted_p_values=by_term(estimate.band.p_values if estimate.band else None),
        figures=estimate.figures | {name: value / problem.lambda_factor for name, value in lambdas.items()},
        notes=[*estimate.notes, *([REPEATS] if problem.ignores_repeats and problem.se != "cluster" else [])],
        random=estimate.random,
        rows=problem.rows,
        rows_dropped=problem.dropped,
        converged=estimate.converged,
        approximate=estimate.approximate,
    )
    if path := estimate.path:
        arrays = {"lambdas": path.lambdas / problem.lambda_factor, "cv_loss": path.cv_loss, "cv_error": path.cv_error}
        result.path.CopyFrom(Path(**{name: encode(each) for name, each in arrays.items() if each is not None}))
        result.path.MergeFrom(
            Path(estimates=None if path.estimates is None else by_term(problem.original(path.estimates)))
        )
    if estimate.covariance is not None:
        covariance = problem.original_covariance(estimate.covariance)
        covariance = np.where(is_kept[:, None], (covariance + covariance.T) / 2, np.nan)
        result.MergeFrom(Result(covariance=by_term(covariance)))
    if estimate.covariance is not None or estimate.errors is not None:
        result.se, result.test_df = estimate.se or problem.se, test_df(problem, sites)
    if problem.groups:
        result.figures["n_groups"] = problem.groups
    if problem.analysis.model.cluster and result.se:
        result.se = "cluster"
    return result
