"""One attempt at a study, from its opening to its result. Given the same replies, it does the same again."""

import math

import numpy as np

from fedfit.coordinator.agreement import check_levels
from fedfit.coordinator.rounds import Rounds
from fedfit.methods import method_named
from fedfit.methods.federation import TooFar
from fedfit.methods.problem import Estimate, Problem
from fedfit.methods.setup import EmptyLevels, set_up
from fedfit_common.errors import BadInput
from fedfit_common.model import Model
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Needs

STANDARD_ERRORS = ("model", "robust")


def check_analysis(analysis: Analysis) -> Needs:
    """Refuses a wrong request before any site is asked."""
    model = Model.from_wire(analysis.model, ["."])
    if analysis.se not in ("", *STANDARD_ERRORS):
        raise BadInput(f"--se must be one of {', '.join(STANDARD_ERRORS)}, not `{analysis.se}`.")
    if not 0 < analysis.level < 1:
        raise BadInput("--level must be between 0 and 1, as in 0.95.")
    if not 0 < analysis.timeout_seconds < math.inf:
        raise BadInput("--timeout must be a number of seconds above zero.")
    return method_named(analysis.method).needs(analysis, model.loss)


def conduct(rounds: Rounds, analysis: Analysis) -> Result:
    try:
        result = _dry_run(rounds) if analysis.dry_run else _fit(rounds, analysis)
    except TooFar as far:
        raise far.as_error() from None
    result.analysis.CopyFrom(analysis)
    result.sites.extend(rounds.sites)
    result.sites_without_rows.extend(site for site in analysis.sites if site not in rounds.sites)
    result.bindings.extend(rounds.bindings)
    result.masked, result.rounds, result.bytes = rounds.masked, rounds.rounds, rounds.bytes
    return result


def _dry_run(rounds: Rounds) -> Result:
    model, design = rounds.open()
    rounds.verdict()
    check_levels(model, design)
    return Result(terms=[column.name for column in model.columns(design)])


def _fit(rounds: Rounds, analysis: Analysis, empty: frozenset[tuple[int, str]] = frozenset()) -> Result:
    model, design = rounds.open(empty)
    try:
        check_levels(model, design)
    except BadInput:
        rounds.verdict()  # a level that is too rare to name is the better explanation
        raise
    try:
        problem = set_up(rounds, analysis, model, design)
    except EmptyLevels as found:
        return _fit(rounds, analysis, empty | found.levels)
    return to_result(problem, method_named(analysis.method).fit(rounds, problem))


def to_result(problem: Problem, estimate: Estimate) -> Result:
    """Back on the original scale."""
    basis = problem.basis
    aliased = np.ones(len(problem.names), bool)
    aliased[basis.kept] = False
    result = Result(
        terms=problem.names,
        estimates=encode(np.where(aliased, np.nan, basis.original(estimate.coefficients))),
        figures=estimate.figures,
        notes=estimate.notes,
        rows=problem.rows,
        rows_dropped=problem.dropped,
        converged=True,
    )
    if estimate.covariance is not None:
        covariance = basis.original(basis.original(estimate.covariance).T)
        covariance = np.where(aliased | aliased[:, None], np.nan, (covariance + covariance.T) / 2)
        result.covariance.CopyFrom(encode(covariance))
        result.se = problem.analysis.se or "model"
        result.test_df = max(problem.rows - problem.p, 0) * problem.loss.has_dispersion
    return result
