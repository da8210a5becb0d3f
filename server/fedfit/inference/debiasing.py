"""The de-biased lasso: b - Theta g, with Var = Theta (V - gg') Theta' / N and Theta a nodewise inverse.

With newton, Theta comes from the pooled Hessian. With CSL (Yu, Chao and Cheng 2022) it comes from the lead's, stays
at the lead, and only p-vectors travel.
"""

import math

import numpy as np

from fedfit.inference import bands
from fedfit.inference.site_gradients import SiteGradients, on_unlike_sites
from fedfit.problem import Band, Estimate, Federation, Problem, evaluate
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.nodewise import Undetermined, exact_on, nodewise_inverse, stretch
from fedfit_common.wire import LeadInverse, Multipliers, Statistic, encode

SITE_DRAWS = 500
# Standard errors by which a settled gradient may pass the largest that chance would give.
MARGIN = 1.2
# The most that the lead's inverse may add to a variance, as a share of it.
MOST_REMAINDER = 1


def pooled(federation: Federation, problem: Problem, b: Floats) -> Estimate:
    at = evaluate(federation, b, ["gradient", "information", "meat"])
    G, H, weight = at["gradient"], at["information"] / problem.weight, problem.weight
    try:
        theta = nodewise_inverse(H, problem.rows, problem.penalised.astype(np.float64))
    except Undetermined as error:
        name = problem.layout.names[problem.kept[error.column]]
        raise NoFit(
            f"`{name}` is constant, or a combination of other columns, so it has no interval. Drop it."
        ) from None
    published, V = problem.analysis.published, (at["meat"] - np.outer(G, G) / problem.rows) / weight
    theta = theta if published else exact_on(b != 0, theta, H)
    covariance = theta @ V @ theta.T
    if not (published or problem.family.has_dispersion):
        wider = stretch(theta, H, np.diag(covariance), np.diag(V), weight / problem.rows)
        covariance *= np.outer(wider, wider)
    estimate = Estimate(b - theta @ G / weight, covariance / weight)
    return bands.around(federation, problem, estimate, (b, theta)) if problem.analysis.simultaneous else estimate


def at_lead(federation: Federation, problem: Problem, b: Floats) -> Estimate:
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
    wanted = ["correction", "errors", "remainder", "maxima", *([] if units is None else ["site_maxima"])]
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
