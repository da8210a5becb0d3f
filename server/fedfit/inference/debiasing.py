"""The de-biased lasso: b - Theta g, with Var = Theta (V - gg') Theta' / N and Theta a nodewise inverse.

With newton, Theta comes from the pooled Hessian. With CSL (Yu, Chao and Cheng 2022) it comes from the lead's, stays
at the lead, and only p-vectors travel.
"""

import math
from dataclasses import replace

import numpy as np

from fedfit.inference import bands
from fedfit.inference.site_gradients import SiteGradients, check_lead, on_unlike_sites
from fedfit.inference.tuning import Task
from fedfit.problem import Band, Estimate, Fitter, Problem, evaluate
from fedfit.problem.federation import Federation
from fedfit.solvers.csl import validated
from fedfit.solvers.newton import proximal
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.nodewise import RELAXED, Undetermined, exact_on, nodewise_inverse, stretch
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.debiasing_pb2 import LeadInverse, Multipliers
from fedfit_common.wire.v1.statistics_pb2 import Statistic

SITE_DRAWS = 500
CSL_ROUNDS = 4
# Standard errors by which a settled gradient may pass the largest that chance would give.
MARGIN = 1.2
# The most that the lead's inverse may add to a variance, as a share of it.
MOST_REMAINDER = 1
# Coefficients for each row. Robust variances fall short by about this share, and by more for a binary outcome.
DENSE = 0.1
# A refit that leaves less than this share of the lasso's deviance is held back only by RELAXED.
SEPARATED = 0.25
NOTE = "De-biased: the intervals assume that few of the true coefficients are far from zero."


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    if problem.analysis.method == "csl":
        alike = check_lead(federation, problem)
        sparse = (_tuned if problem.analysis.penalty.choice == "cv" else method)(federation, problem)
        _check_sparse(problem, sparse)
        estimate = _at_lead(federation, problem, sparse.coefficients)
        estimate = estimate if alike else on_unlike_sites(estimate)
    else:
        sparse = method(federation, problem)
        _check_sparse(problem, sparse)
        estimate = _pooled(federation, problem, _refitted(federation, problem, sparse))
    figures = {name: value for name, value in sparse.figures.items() if name in ("lambda", "lambda_1se", "n_nonzero")}
    trace = [*sparse.trace, estimate.coefficients]
    notes = [NOTE, *estimate.notes]
    if sparse.path and sparse.path.cv_loss is None:
        notes.append("It is the fit at the path's last, and smallest, lambda that was de-biased.")
    return replace(estimate, figures=figures, trace=trace, path=sparse.path, se="robust", notes=notes)


def _check_sparse(problem: Problem, sparse: Estimate) -> None:
    if (size := np.count_nonzero(sparse.coefficients)) > DENSE * problem.rows:
        raise NoFit(
            f"The penalised fit has {size:,} nonzero coefficients for {problem.rows:,} rows. With more than one for "
            f"{1 / DENSE:g} rows, intervals would cover too rarely. Use a larger --lambda, or fewer terms."
        )


def _tuned(federation: Federation, problem: Problem) -> Estimate:
    """The lead's lasso and T - 1 updates of it. De-biasing is the last of the T rounds."""
    if count := (problem.analysis.rounds or CSL_ROUNDS) - 1:
        updates = validated.tuned_updates(federation, problem, count)
        (b, strength, path), trace = updates[-1], [each.b for each in updates]
    else:
        (b, strength), path, trace = validated.lead_lasso(federation, problem), None, []
    figures = {"lambda": strength, "n_nonzero": float(np.count_nonzero(b[problem.penalised]))}
    return Estimate(b, None, figures, trace=trace, path=path)


def _refitted(federation: Federation, problem: Problem, sparse: Estimate) -> Floats:
    """De-biasing is one Newton step, which undoes shrinkage in full only if the loss is quadratic."""
    b = sparse.coefficients
    if problem.analysis.published or problem.loss.quadratic:
        return b
    slopes = np.where(b != 0, RELAXED * sparse.figures["lambda"], 1e6 * problem.curvature)
    slopes[~problem.penalised] = 0
    refit = proximal.descend(federation, problem, [Task(Penalty("lasso", 1.0, factors=slopes))], b)[0]
    if not refit.converged:
        return b
    if problem.loss.family == "binomial" and 2 * refit.loss * refit.weight < SEPARATED * sparse.figures["deviance"]:
        raise NoFit(
            "The terms that the lasso kept separate the outcome, or nearly, so no interval would hold. "
            "Use a larger --lambda, or leave out --debias."
        )
    return refit.b


def _pooled(federation: Federation, problem: Problem, b: Floats) -> Estimate:
    at = evaluate(federation, b, ["gradient", "information", "meat"])
    G, H, weight = at["gradient"], at["information"] / problem.weight, problem.weight
    try:
        theta = nodewise_inverse(H, problem.rows, problem.penalised.astype(np.float64))
    except Undetermined as error:
        name = problem.names[problem.basis.kept[error.column]]
        raise NoFit(
            f"`{name}` is constant, or a combination of other columns, so it has no interval. Drop it."
        ) from None
    published, V = problem.analysis.published, (at["meat"] - np.outer(G, G) / problem.rows) / weight
    theta = theta if published else exact_on(b != 0, theta, H)
    covariance = theta @ V @ theta.T
    if not (published or problem.loss.has_dispersion):
        wider = stretch(theta, H, np.diag(covariance), np.diag(V), weight / problem.rows)
        covariance *= np.outer(wider, wider)
    estimate = Estimate(b - theta @ G / weight, covariance / weight)
    return bands.around(federation, problem, estimate, (b, theta)) if problem.analysis.simultaneous else estimate


def _at_lead(federation: Federation, problem: Problem, b: Floats) -> Estimate:
    analysis, draws = problem.analysis, problem.analysis.draws or SITE_DRAWS
    request = LeadInverse(coefficients=encode(b), factors=encode(problem.penalised), published=analysis.published)
    request.band.extend(bands.members(problem) if analysis.simultaneous else [])
    sites = None
    if (units := bands.fixed_units(problem)) is not None:
        sites = SiteGradients(federation, problem, b)
        site_draws = encode(sites.draws(np.random.default_rng(analysis.seed), draws))
        request.MergeFrom(LeadInverse(site_draws=site_draws, own_share=sites.lead_share, units=encode(units)))

    multipliers = Statistic(multipliers=Multipliers(coefficients=encode(b), draws=draws))
    totals = federation.sum(multipliers, ["gradient", "draws"])
    G, Z, t = totals["gradient"], totals["draws"][:, :-1], totals["draws"][:, -1:]
    g, noise = G / problem.weight, (Z - t * G / problem.rows) / problem.weight
    request.MergeFrom(LeadInverse(gradient=encode(g), pooled_draws=encode(noise), weight=problem.weight))
    wanted = ["correction", "errors", "remainder", "maxima", *["site_maxima"] * (units is not None)]
    lead = federation.ask(federation.lead, Statistic(lead_inverse=request), wanted)

    debiased, errors = b - lead["correction"], lead["errors"]
    band = bands.from_maxima(problem, debiased, errors, lead["maxima"]) if request.band else None
    if band and units is not None:
        own = bands.from_maxima(problem, debiased, units, lead["site_maxima"])
        # The inverse was fitted to the lead's rows, so their gradients alone understate its error.
        wider = Band(np.maximum(own.half_widths, band.half_widths), np.maximum(own.p_values, band.p_values))
        band = own if analysis.published else wider
    converged = _settled(problem, g, noise, float(lead["remainder"]))
    estimate = Estimate(debiased, None, errors=errors, band=band, converged=converged, approximate=True)
    return estimate if sites is None or sites.alike else on_unlike_sites(estimate)


def _settled(problem: Problem, g: Floats, noise: Floats, remainder: float) -> bool:
    """Whether the pooled gradient is down to its own noise. The lead's inverse is too rough to remove any more."""
    analysis = problem.analysis
    is_noise = np.abs(g) <= (math.sqrt(2 * math.log(len(g))) + MARGIN) * noise.std(axis=0)
    is_leads_own = analysis.rounds == 1 and remainder > 0
    settled = bool(is_noise.all()) and remainder < MOST_REMAINDER and not is_leads_own
    if not (settled or analysis.rounds or analysis.published):
        remedy = "a larger --lead, or more --rounds" if analysis.penalty.choice == "cv" else "or a smaller --lambda"
        raise NoFit(
            "--debias --method csl did not converge: its sparse fit is too far from the pooled one for the lead's "
            f"inverse to correct, so the intervals would not hold. Use --method newton, {remedy}."
        )
    return settled
