"""Simultaneous bands: estimate +- c unit, with c a quantile of max |W / unit| over draws W of the estimate's error."""

import math
from dataclasses import replace

import numpy as np

from fedfit.inference.site_gradients import SiteGradients, on_unlike_sites
from fedfit.inference.variance import test_df
from fedfit.problem import Band, Estimate, Federation, Problem, evaluate
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.maths.linear import inverse, normal_draws
from fedfit_common.wire import Evaluation, Statistic, encode

BOOTSTRAPS = ("pooled", "k-grad", "n+k-1-grad")
DRAWS = 5000


def members(problem: Problem) -> list[int]:
    """The original coefficients in the band."""
    asked, terms = set(problem.analysis.band_terms), problem.model.terms
    labels = [(each.name, terms.label(each.term)) for each in problem.layout.parameters]
    known = {*pair for pair in labels}
    if name := min(asked - known, default=""):
        raise BadInput(f"--band-terms names `{name}`, which is not in the model.{suggest(name, known)}")
    kept = problem.kept.tolist()
    chosen = [i for i in kept if (asked.intersection(labels[i]) if asked else problem.layout.parameters[i].term >= 0)]
    if not chosen:
        raise BadInput("The simultaneous band would hold no coefficient. Check --band-terms.")
    return chosen


def fixed_units(problem: Problem) -> Floats | None:
    """The bootstraps from sites' gradients have too few of them to studentise. The paper's band has one width."""
    if problem.analysis.simultaneous in ("", "pooled"):
        return None
    return np.ones_like(problem.scales) if problem.analysis.published else 1 / problem.scales


def from_maxima(problem: Problem, b: Floats, units: Floats, maxima: Floats) -> Band:
    maxima, inside = np.sort(maxima), members(problem)
    c = maxima[min(math.ceil(problem.analysis.level * (len(maxima) + 1)), len(maxima)) - 1]
    half_widths, p_values = np.full((2, len(units)), np.nan)
    half_widths[inside] = c * units[inside]
    ratios = np.abs(problem.original(b)[inside]) / units[inside].clip(1e-150)  # a constant outcome gives 0 / 0
    exceeding = len(maxima) - np.searchsorted(maxima, ratios)
    p_values[inside] = (1 + exceeding) / (len(maxima) + 1)
    return Band(half_widths, p_values)


def around(
    federation: Federation, problem: Problem, estimate: Estimate, at: tuple[Floats, Floats] | None = None
) -> Estimate:
    """For an estimate with a covariance. `at` gives the point and the inverse Theta behind it, if not the usual."""
    analysis, inside = problem.analysis, members(problem)
    rng, draws = np.random.default_rng(analysis.seed), analysis.draws or DRAWS
    if estimate.covariance is None:
        raise BadInput(f"--simultaneous needs a covariance, which {analysis.method} lacks. Use --method newton.")
    if (units := fixed_units(problem)) is None:
        covariance = problem.original_covariance(estimate.covariance)
        units = np.sqrt(np.diag(covariance))
        W = normal_draws(rng, (covariance / np.outer(units, units).clip(1e-300))[np.ix_(inside, inside)], draws)
        if df := test_df(problem, len(federation.sites)):
            W /= np.sqrt(rng.chisquare(df, (draws, 1)) / df)
    else:
        b = estimate.coefficients
        b, theta = at or (b, inverse(evaluate(federation, b, ["information"])["information"] / problem.weight))
        sites = SiteGradients(federation, problem, b)
        gradients = sites.draws(rng, draws)
        if sites.lead_share:
            gradients += sites.lead_share * normal_draws(rng, _lead_spread(federation, sites, b), draws)
        W = (problem.original(gradients @ theta.T) / units)[:, inside]
        estimate = estimate if sites.alike else on_unlike_sites(estimate)
    return replace(estimate, band=from_maxima(problem, estimate.coefficients, units, np.abs(W).max(axis=1)))


def _lead_spread(federation: Federation, sites: SiteGradients, b: Floats) -> Floats:
    """sum (s_i - g)(s_i - g)' over the lead's rows. Normal draws with it are distributed as its multiplier sums."""
    request = Statistic(evaluation=Evaluation(coefficients=encode(b)))
    meat = federation.ask(federation.lead, request, ["meat"])["meat"]
    n, G, g = sites.rows[sites.lead], sites.totals[sites.lead], sites.mean
    return np.asarray(meat - np.outer(G, g) - np.outer(g, G) + n * np.outer(g, g))
