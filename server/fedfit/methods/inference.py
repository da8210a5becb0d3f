"""Standard errors and fit figures from the pooled totals at an estimate."""

import math
from dataclasses import replace

import numpy as np

from fedfit.methods.federation import Federation
from fedfit.methods.null_model import NullModel
from fedfit.methods.problem import Estimate, Problem
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.linear import inverse, is_definite, solve
from fedfit_common.wire.arrays import Quantities, encode
from fedfit_common.wire.v1.statistics_pb2 import Evaluation, OwnErrors, Statistic

FEWEST_CLUSTERS, ENOUGH_CLUSTERS = 10, 30


def final_quantities(problem: Problem) -> list[str]:
    """What `conclude` needs beside the loss, gradient and Hessian."""
    loss = problem.loss
    return [
        "likelihood",
        *(["pearson"] if loss.has_dispersion and not loss.quadratic else []),
        *([] if loss.canonical else ["information"]),
        *(["meat"] if problem.se == "robust" else []),
    ]


def test_df(problem: Problem, sites: int) -> int:
    """The degrees of freedom of t tests, or zero for z tests."""
    if problem.se == "cluster":
        return sites - 1
    estimated = problem.loss.has_dispersion and not problem.analysis.HasField("penalty")
    return max(problem.rows - problem.p, 0) * estimated


def sandwich(derivative: Floats, meat: Floats) -> Floats:
    bread = inverse(derivative)
    return bread @ meat @ bread.T


def conclude(
    federation: Federation, problem: Problem, b: Floats, step: Floats, at: Quantities, null_deviance: float
) -> Estimate:
    """The fit at b + step, from totals at b."""
    figures = fit_figures(problem, at, max(float(2 * at["loss"] + at["gradient"] @ step), 0.0), null_deviance)
    notes = []
    if math.isnan(figures.get("null_deviance", 0)):
        notes.append("The null deviance is missing: the sites could not evaluate the null model.")
    information = at["information" if "information" in at else "hessian"]  # the expected one, as in R
    if problem.se == "cluster":
        request = Statistic(evaluation=Evaluation(coefficients=encode(b + step)))
        scores = np.stack([each["gradient"] for each in federation.each(request, ["gradient"]).values()])
        scores -= scores.mean(axis=0)
        covariance = sandwich(information, scores.T @ scores * len(scores) / (len(scores) - 1))
        if len(scores) < ENOUGH_CLUSTERS:
            notes.append(f"With fewer than {ENOUGH_CLUSTERS} sites, cluster errors tend to be too small.")
    elif problem.se == "robust":
        covariance = sandwich(information, at["meat"])
    else:
        covariance = figures.get("dispersion", 1.0) * inverse(information)
    return Estimate(b + step, covariance, figures, notes)


def fit_figures(problem: Problem, at: Quantities, deviance: float, null_deviance: float) -> dict[str, float]:
    loss, residual_df = problem.loss, problem.rows - problem.p
    if not loss.has_likelihood:
        return {}
    dispersion = 1.0
    if loss.has_dispersion:
        dispersion = float(at.get("pearson", deviance)) / residual_df if residual_df > 0 else math.nan
    log_likelihood = loss.log_likelihood(float(at["likelihood"]), deviance, problem.rows, problem.weight)
    return {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "log_likelihood": log_likelihood,
        "aic": 2 * (problem.p + loss.has_dispersion + loss.other_parameters) - 2 * log_likelihood,
        "dispersion": dispersion,
        "df_residual": residual_df,
    }


def conclude_at(federation: Federation, problem: Problem, b: Floats, converged: bool) -> Estimate:
    """One more round, for a method that reached b without the pooled Hessian."""
    null, wanted = NullModel(problem), ["loss", "gradient", *final_quantities(problem)]
    if problem.loss.canonical or problem.loss.can_separate:
        wanted.append("hessian")
    if not federation.matrices:
        wanted = [name for name in wanted if name in ("loss", "likelihood", "pearson")]
    null.settled = not problem.loss.has_likelihood
    at = null.evaluate(federation, b, wanted)
    while not null.settled:
        null.evaluate(federation, b, ["loss"])
    if problem.model.terms.intercept and 2 * at["loss"] > null.deviance * (1 + 1e-6):
        raise NoFit(
            f"{problem.analysis.method} ended at a fit worse than the null model. Use more --rounds, or newton."
        )
    if not federation.matrices:
        return _conclude_from_vectors(
            federation, problem, b, fit_figures(problem, at, 2 * float(at["loss"]), null.deviance)
        )
    if problem.loss.can_separate:
        if not is_definite(at["hessian"]):
            raise separation(problem, b)
        step = solve(at["hessian"], at["gradient"])
        if converged and np.abs(step).max() > 1e-3 * problem.unit:  # it stopped only because the loss had gone flat
            raise separation(problem, step)
    return conclude(federation, problem, b, 0 * b, at, null.deviance)


def _conclude_from_vectors(federation: Federation, problem: Problem, b: Floats, figures: dict[str, float]) -> Estimate:
    """Sites' own precisions for a coefficient add up to at most the pooled one, so these errors run large."""
    totals = federation.sum(Statistic(own_errors=OwnErrors(coefficients=encode(b))), ["precision", "robust_precision"])
    precision = np.where(totals["precision"] > 0, totals["precision"], np.nan)
    variances = (
        figures.get("dispersion", 1.0) / precision
        if problem.se == "model"
        else totals["robust_precision"] / precision**2
    )
    notes = ["No matrix may leave, so the errors combine each site's own. They are too large where sites differ."]
    if np.isnan(precision).any():
        notes.append("A term without an error cannot be estimated at any one site. It may be aliased or separated.")
    return replace(Estimate(b, None, figures, notes), errors=np.sqrt(variances) / problem.basis.scale)


def separation(problem: Problem, direction: Floats) -> NoFit:
    growth = np.abs(problem.basis.original(direction)) * problem.basis.scale
    if problem.model.terms.intercept and len(growth) > 1:
        growth[0] = 0
    names = [f"`{problem.names[i]}`" for i in np.argsort(-growth)[:5] if growth[i] >= growth.max() / 10]
    return NoFit(
        f"No fit exists, because of separation: {', '.join(names)} can predict some outcomes perfectly, so the "
        "estimates grow without bound. Merge levels, or drop a term."
    )
