"""One model, fitted by one method."""

from fedfit.inference.distance import FURTHEST, too_far
from fedfit.problem import Problem
from fedfit.problem.setup import EmptyLevels, set_up
from fedfit.rounds.agreement import check_levels
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.summing import Rounds
from fedfit.solvers.dispatch import estimate_of
from fedfit.solvers.pairing import check_analysis, check_roster
from fedfit.studies.original_scale import to_result
from fedfit_common.errors import BadInput, Refused, TooFar
from fedfit_common.wire import Analysis, Result, Stage

VERSION = 1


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
