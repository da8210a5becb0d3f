"""One attempt at a study, from its opening to its result. Given the same replies, it does the same again."""

import numpy as np

from fedfit.coordinator.agreement import check_levels
from fedfit.coordinator.rounds import Rounds
from fedfit.methods.dispatch import estimate_of
from fedfit.methods.federation import Federation, TooFar
from fedfit.methods.inference import test_df
from fedfit.methods.pairing import check_analysis as check_analysis
from fedfit.methods.pairing import check_roster
from fedfit.methods.problem import Problem
from fedfit.methods.setup import EmptyLevels, set_up
from fedfit_common.errors import BadInput, Refused
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.result_pb2 import Path, Result


def conduct(rounds: Rounds, analysis: Analysis) -> Result:
    try:
        result = _dry_run(rounds) if analysis.dry_run else _fit(rounds, analysis)
    except TooFar as far:
        raise far.as_error() from None
    except Refused as refusal:
        if not rounds.lead:
            raise
        raise Refused(
            f"{refusal}\nThe lead's rows hide nobody, so --method newton may pass where this does not."
        ) from None
    result.analysis.CopyFrom(analysis)
    result.sites.extend(rounds.sites)
    result.sites_without_rows.extend(site for site in analysis.sites if site not in rounds.sites)
    result.rows_dropped += rounds.dropped_whole
    result.bindings.extend(rounds.bindings)
    result.masked, result.rounds, result.bytes, result.lead = rounds.masked, rounds.rounds, rounds.bytes, rounds.lead
    return result


def _dry_run(rounds: Rounds) -> Result:
    model, design = rounds.open()
    rounds.verdict()
    check_levels(model, design)
    return Result(terms=[column.name for column in model.columns(design)])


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
    return run_method(rounds, problem)


def run_method(federation: Federation, problem: Problem) -> Result:
    """The method's estimate, back on the original scale."""
    estimate, basis = estimate_of(federation, problem), problem.basis
    aliased = np.ones(len(problem.names), bool)
    aliased[basis.kept] = False
    result = Result(
        terms=problem.names,
        estimates=encode(np.where(aliased, np.nan, basis.original(estimate.coefficients))),
        trace=encode(basis.original(np.reshape(estimate.trace, (-1, problem.p)))),
        figures=estimate.figures,
        notes=estimate.notes,
        rows=problem.rows,
        rows_dropped=problem.dropped,
        converged=estimate.converged,
        approximate=estimate.approximate,
    )
    if band := estimate.band:
        result.MergeFrom(Result(band_half_widths=encode(band.half_widths), adjusted_p_values=encode(band.p_values)))
    if path := estimate.path:
        original = None if path.estimates is None else basis.original(path.estimates)
        arrays = {"lambdas": path.lambdas, "estimates": original, "cv_loss": path.cv_loss, "cv_error": path.cv_error}
        result.path.CopyFrom(Path(**{name: encode(each) for name, each in arrays.items() if each is not None}))
    if estimate.covariance is not None:
        covariance = basis.original(basis.original(estimate.covariance).T)
        result.covariance.CopyFrom(
            encode(np.where(aliased | aliased[:, None], np.nan, (covariance + covariance.T) / 2))
        )
    elif estimate.errors is not None:
        result.errors.CopyFrom(encode(estimate.errors))
    else:
        return result
    result.se, result.test_df = estimate.se or problem.se, test_df(problem, len(federation.sites))
    return result
