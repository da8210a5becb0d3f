"""A method's estimate as a result: back on the original scale, with aliased columns marked."""

import numpy as np

from fedfit.inference.variance import test_df
from fedfit.problem import Estimate, Problem
from fedfit_common.columns import Floats
from fedfit_common.wire import Array, Path, Result, encode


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
            Path(estimates=None if path.estimates is None else by_term(problem.original(path.estimates)))
        )
    if estimate.covariance is not None:
        covariance = problem.original_covariance(estimate.covariance)
        covariance = np.where(is_kept[:, None], (covariance + covariance.T) / 2, np.nan)
        result.MergeFrom(Result(covariance=by_term(covariance)))
    if estimate.covariance is not None or estimate.errors is not None:
        result.se, result.test_df = estimate.se or problem.se, test_df(problem, sites)
    return result
