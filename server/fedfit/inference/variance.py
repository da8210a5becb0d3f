"""Standard errors and fit figures from the pooled totals at an estimate."""

import math
from dataclasses import replace

import numpy as np

from fedfit.inference.clusters import clustered
from fedfit.problem import Estimate, Federation, Problem
from fedfit.problem.null_model import NullModel
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.family import Capability
from fedfit_common.maths.linear import inverse, is_definite, solve
from fedfit_common.wire import Quantities

MATRICES = ("hessian", "information", "meat")
NO_MATRICES = "There are no standard errors, since right ones need a matrix, and a site's policy lets none leave."


def final_quantities(problem: Problem) -> list[str]:
    """What `conclude` needs beside the loss, gradient and Hessian."""
    family = problem.family
    return [
        "likelihood",
        *(["pearson"] if family.has_dispersion and not family.quadratic else []),
        *([] if family.canonical else ["information"]),
        *(["meat"] if problem.se == "robust" else []),
    ]


def test_df(problem: Problem, sites: int) -> int:
    """The degrees of freedom of t tests, or zero for z tests."""
    if problem.se == "cluster":
        return sites - 1
    if problem.analysis.correlation or problem.model.terms.random:
        return 0
    if problem.analysis.model.cluster:
        return problem.groups - 1 if problem.family.adjusts_for_clusters else 0
    estimated = problem.family.has_dispersion and not problem.analysis.HasField("penalty")
    return max(problem.rows - problem.p, 0) if estimated else 0


def sandwich(derivative: Floats, meat: Floats) -> Floats:
    bread = inverse(derivative)
    return np.asarray(bread @ meat @ bread.T)


def conclude(
    federation: Federation, problem: Problem, b: Floats, step: Floats, at: Quantities, null_deviance: float
) -> Estimate:
    """The fit at b + step, from totals at b."""
    deviance = float(2 * at["loss"] + at["gradient"] @ step)
    # Below zero is rounding, except that a partial likelihood with small weights can pass 1.
    if Capability.SEPARATE_ROWS in problem.family.offers:
        deviance = max(deviance, 0.0)
    figures = fit_figures(problem, at, deviance, null_deviance)
    notes = []
    if math.isnan(figures.get("null_deviance", 0)):
        notes.append("The null deviance is missing: the null model could not be evaluated.")
    information = at["information" if "information" in at else "hessian"]  # the expected one, as in R
    if problem.se == "cluster":
        estimate = clustered(federation, problem, b + step, information)
        return replace(estimate, figures=figures, notes=[*notes, *estimate.notes])
    if problem.se == "robust":
        covariance = sandwich(information, at["meat"])
        if problem.analysis.model.cluster and problem.family.adjusts_for_clusters:
            covariance *= problem.groups / (problem.groups - 1)
    else:
        covariance = figures.get("dispersion", 1.0) * inverse(information)
    return Estimate(b + step, covariance, figures, notes)


def fit_figures(problem: Problem, at: Quantities, deviance: float, null_deviance: float) -> dict[str, float]:
    family, residual_df = problem.family, problem.rows - problem.p
    if not family.has_likelihood:
        return {}
    dispersion = 1.0
    if family.has_dispersion:
        dispersion = float(at.get("pearson", deviance)) / residual_df if residual_df > 0 else math.nan
    log_likelihood = family.log_likelihood(float(at["likelihood"]), deviance, problem.rows, problem.weight)
    return {
        "deviance": deviance,
        "null_deviance": null_deviance,
        "log_likelihood": log_likelihood,
        "aic": 2 * (problem.p + family.has_dispersion + family.other_parameters) - 2 * log_likelihood,
        "dispersion": dispersion,
        "df_residual": residual_df,
    }


def conclude_at(federation: Federation, problem: Problem, b: Floats, converged: bool) -> Estimate:
    """One more round, for a method that reached b without the pooled Hessian."""
    family, null = problem.family, NullModel(problem)
    wanted = ["loss", "gradient", *final_quantities(problem)]
    if family.canonical or family.can_separate:
        wanted.append("hessian")
    if not federation.matrices:
        wanted = [name for name in wanted if name not in MATRICES] + (["flat"] if family.can_separate else [])
    null.settled = not family.has_likelihood
    at = null.evaluate(federation, b, wanted)
    while not null.settled:
        null.evaluate(federation, b, ["loss"])
    if problem.model.terms.intercept and 2 * at["loss"] > null.deviance + 1e-6 * abs(null.deviance):
        raise NoFit(
            f"{problem.analysis.method} ended at a fit worse than the null model. Use more --rounds, or newton."
        )
    if at.get("flat", 0) > 0.5 or (family.can_separate and "hessian" in at and not is_definite(at["hessian"])):
        raise separation(problem, b)
    gradient = at["gradient"] / problem.weight
    if not federation.matrices:
        figures = fit_figures(problem, at, 2 * float(at["loss"]), null.deviance)
        return Estimate(b, None, figures, [NO_MATRICES], gradient=gradient)
    if family.can_separate:
        step = solve(at["hessian"], at["gradient"])
        if converged and np.abs(step).max() > 1e-3 * problem.unit:  # it stopped only because the loss had gone flat
            raise separation(problem, step)
    return replace(conclude(federation, problem, b, 0 * b, at, null.deviance), gradient=gradient)


def separation(problem: Problem, direction: Floats) -> NoFit:
    growth = np.abs(problem.original(direction)) * problem.scales
    if (is_term := np.array([each.term >= 0 for each in problem.layout.parameters])).any():
        growth *= is_term
    names = [f"`{problem.layout.names[i]}`" for i in np.argsort(-growth)[:5] if growth[i] >= growth.max() / 10]
    remedies, offers = ["Merge levels, or drop a term."], problem.family.offers
    if Capability.FIRTH in offers and not (problem.model.terms.random or problem.model.terms.group):
        remedies.append("Or add --firth, whose estimates are always finite.")
    if Capability.RANDOM_EFFECTS in offers and problem.model.has_site_term:
        remedies.append("For a small site, write (1 | site) in place of `site`.")
    return NoFit(
        f"No fit exists, because of separation: {', '.join(names)} can predict some outcomes perfectly, so the "
        f"estimates grow without bound. {' '.join(remedies)}"
    )
