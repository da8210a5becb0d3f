"""Standard errors and fit figures from the pooled totals at the optimum."""

import math

from fedfit.methods.problem import Estimate, Problem
from fedfit_common.columns import Floats
from fedfit_common.maths.linear import inverse
from fedfit_common.wire.arrays import Quantities


def final_quantities(problem: Problem) -> list[str]:
    """What `conclude` needs beside the loss, gradient and Hessian."""
    loss = problem.loss
    return [
        "likelihood",
        *(["pearson"] if loss.has_dispersion and not loss.quadratic else []),
        *([] if loss.canonical else ["information"]),
        *(["meat"] if problem.analysis.se == "robust" else []),
    ]


def conclude(problem: Problem, b: Floats, step: Floats, at: Quantities, null_deviance: float) -> Estimate:
    """The fit at b + step, from totals at b. The step is tiny, or the loss is quadratic."""
    loss, residual_df = problem.loss, problem.rows - problem.p
    deviance = max(float(2 * at["loss"] + at["gradient"] @ step), 0.0)
    dispersion = 1.0
    if loss.has_dispersion:
        dispersion = float(at.get("pearson", deviance)) / residual_df if residual_df > 0 else math.nan
    bread = inverse(at.get("information", at["hessian"]))  # the expected information, as in R
    covariance = bread @ at["meat"] @ bread if "meat" in at else dispersion * bread
    log_likelihood = loss.log_likelihood(float(at["likelihood"]), deviance, problem.rows, problem.weight)
    figures = {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "log_likelihood": log_likelihood,
        "aic": 2 * (problem.p + loss.has_dispersion) - 2 * log_likelihood,
        "dispersion": dispersion,
        "df_residual": residual_df,
    }
    notes = ["The null deviance is missing: a site could not evaluate the null model."] * math.isnan(null_deviance)
    return Estimate(b + step, covariance, figures, notes)
