"""A method's estimate as a result: back on the original scale, with aliased columns marked."""

import numpy as np

from fedfit.inference.variance import test_df
from fedfit.problem import Estimate, Problem
from fedfit_common.columns import Floats
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.array_pb2 import Array
from fedfit_common.wire.v1.result_pb2 import Path, Result


def to_result(problem: Problem, estimate: Estimate, sites: int) -> Result:
    basis = problem.basis
    shown = slice(0 if problem.loss.separate_rows else 1, None)  # a baseline hazard stands in for the intercept
    aliased = np.ones(len(problem.columns), bool)
    aliased[basis.kept] = False

    def by_term(values: Floats | None) -> Array | None:
        return None if values is None else encode(np.where(aliased, np.nan, values)[..., shown])

    lambdas = {name: value for name, value in estimate.figures.items() if name.startswith("lambda")}
    result = Result(
        terms=problem.names[shown],
        estimates=by_term(basis.original(estimate.coefficients)),
        trace=by_term(basis.original(np.reshape(estimate.trace, (-1, problem.p)))),
        errors=by_term(estimate.errors),
        band_half_widths=by_term(estimate.band.half_widths if estimate.band else None),
        adjusted_p_values=by_term(estimate.band.p_values if estimate.band else None),
        figures=estimate.figures | {name: value / problem.lambda_factor for name, value in lambdas.items()},
        notes=estimate.notes,
        rows=problem.rows,
        rows_dropped=problem.dropped,
        converged=estimate.converged,
        approximate=estimate.approximate,
    )
    if path := estimate.path:
        arrays = {"lambdas": path.lambdas / problem.lambda_factor, "cv_loss": path.cv_loss, "cv_error": path.cv_error}
        result.path.CopyFrom(Path(**{name: encode(each) for name, each in arrays.items() if each is not None}))
        result.path.MergeFrom(
            Path(estimates=None if path.estimates is None else by_term(basis.original(path.estimates)))
        )
    if estimate.covariance is not None:
        covariance = basis.original(basis.original(estimate.covariance).T)
        covariance = np.where(aliased[:, None], np.nan, (covariance + covariance.T) / 2)
        result.MergeFrom(Result(covariance=by_term(covariance[shown])))
    if estimate.covariance is not None or estimate.errors is not None:
        result.se, result.test_df = estimate.se or problem.se, test_df(problem, sites)
    return result
