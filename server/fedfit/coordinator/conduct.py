"""One attempt at a study, from its opening to its result. Given the same replies, it does the same again."""

import math

from fedfit.coordinator.agreement import check_levels
from fedfit.coordinator.rounds import Rounds
from fedfit.methods.dispatch import estimate_of
from fedfit.methods.federation import TooFar
from fedfit.methods.pairing import check_analysis, check_roster
from fedfit.methods.setup import EmptyLevels, set_up
from fedfit.results.original_scale import to_result
from fedfit.tasks import task_of
from fedfit_common.errors import BadInput, Refused
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Needs


def needs_of(analysis: Analysis) -> Needs:
    """Refuses a wrong request before any site is asked."""
    if not 0 < analysis.level < 1:
        raise BadInput("--level must be between 0 and 1, as in 0.95.")
    if not 0 < analysis.timeout_seconds < math.inf:
        raise BadInput("--timeout must be a number of seconds above zero.")
    task = task_of(analysis)
    return task.check(analysis) if task else check_analysis(analysis)


def conduct(rounds: Rounds, analysis: Analysis) -> Result:
    try:
        task = task_of(analysis)
        result = _dry_run(rounds) if analysis.dry_run else (task.conduct if task else _fit)(rounds, analysis)
    except TooFar as far:
        raise far.as_error() from None
    except Refused as refusal:
        if not rounds.lead:
            raise
        raise refusal.adding("The lead's rows hide nobody, so --method newton may pass where this does not.") from None
    result.analysis.CopyFrom(analysis)
    result.sites.extend(rounds.sites)
    result.sites_without_rows.extend(site for site in analysis.sites if site not in rounds.sites)
    result.rows_dropped += rounds.dropped_whole
    result.design.CopyFrom(rounds.design)
    result.table_versions.update(rounds.table_versions)
    result.bindings.extend(rounds.bindings)
    result.masked, result.rounds, result.bytes, result.lead = rounds.masked, rounds.rounds, rounds.bytes, rounds.lead
    return result


def _dry_run(rounds: Rounds) -> Result:
    model, design = rounds.open()
    rounds.verdict()
    check_levels(model, design)
    return Result(terms=[column.name for column in model.columns(design)[not model.loss.separate_rows :]])


def _fit(rounds: Rounds, analysis: Analysis, empty: frozenset[tuple[int, str]] = frozenset()) -> Result:
    model, design = rounds.open(empty)
    check_roster(analysis, rounds.sites)
    try:
        check_levels(model, design)
    except BadInput:
        rounds.verdict()  # a level that is too rare to name is the better explanation
        raise
    try:
        problem = set_up(rounds, analysis, model, design)
    except EmptyLevels as found:
        return _fit(rounds, analysis, empty | found.levels)
    return to_result(problem, estimate_of(rounds, problem), len(rounds.sites))
