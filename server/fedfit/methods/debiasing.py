"""The de-biased lasso: b - Theta g, with Var = Theta (V - gg') Theta' / N and Theta a nodewise inverse.

With newton, Theta comes from the pooled Hessian. With CSL (Yu, Chao and Cheng 2022) it comes from the lead's, stays
at the lead, and only p-vectors travel.
"""

from dataclasses import replace

import numpy as np

from fedfit.methods import bands
from fedfit.methods.federation import Federation
from fedfit.methods.problem import Estimate, Fitter, Problem, evaluate
from fedfit.methods.site_gradients import SiteGradients
from fedfit_common.columns import Floats
from fedfit_common.maths.nodewise import nodewise_inverse
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.debiasing_pb2 import LeadInverse, Multipliers
from fedfit_common.wire.v1.statistics_pb2 import Statistic

SITE_DRAWS = 500
CSL_ROUNDS = 4
NOTE = "De-biased: the intervals assume that few of the true coefficients are far from zero."


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    if problem.analysis.method == "csl" and problem.analysis.penalty.choice == "cv":
        from fedfit.methods import csl_tuning

        sparse = csl_tuning.tuned_updates(federation, problem, (problem.analysis.rounds or CSL_ROUNDS) - 1)
    else:
        sparse = method(federation, problem)
    estimate = (_at_lead if problem.analysis.method == "csl" else _pooled)(federation, problem, sparse.coefficients)
    figures = {name: value for name, value in sparse.figures.items() if name in ("lambda", "lambda_1se", "n_nonzero")}
    trace = [*sparse.trace, estimate.coefficients]
    return replace(estimate, figures=figures, trace=trace, path=sparse.path, se="robust", notes=[NOTE, *estimate.notes])


def _pooled(federation: Federation, problem: Problem, b: Floats) -> Estimate:
    at = evaluate(federation, b, ["gradient", "information", "meat"])
    G, weight = at["gradient"], problem.weight
    theta = nodewise_inverse(at["information"] / weight, problem.rows, problem.penalised.astype(np.float64))
    estimate = Estimate(
        b - theta @ G / weight, theta @ (at["meat"] - np.outer(G, G) / problem.rows) @ theta.T / weight**2
    )
    return bands.around(federation, problem, estimate, (b, theta)) if problem.analysis.simultaneous else estimate


def _at_lead(federation: Federation, problem: Problem, b: Floats) -> Estimate:
    analysis, p, draws = problem.analysis, len(b), problem.analysis.draws or SITE_DRAWS
    request = LeadInverse(coefficients=encode(b), factors=encode(problem.penalised))
    request.band.extend(bands.members(problem) if analysis.simultaneous else [])
    if (units := bands.fixed_units(problem)) is not None:
        sites = SiteGradients(federation, problem, b)
        site_draws = encode(sites.draws(np.random.default_rng(analysis.seed), draws))
        request.MergeFrom(LeadInverse(site_draws=site_draws, own_share=sites.lead_share, units=encode(units)))

    multipliers = Statistic(multipliers=Multipliers(coefficients=encode(b), draws=draws))
    totals = federation.sum(multipliers, {"gradient": (p,), "draws": (draws, p + 1)})
    G, Z, t = totals["gradient"], totals["draws"][:, :-1], totals["draws"][:, -1:]
    request.gradient.CopyFrom(encode(G / problem.weight))
    request.pooled_draws.CopyFrom(encode((Z - t * G / problem.rows) / problem.weight))
    shapes = {"correction": (p,), "errors": (len(problem.columns),), "maxima": (draws,)}
    lead = federation.ask(federation.lead, Statistic(lead_inverse=request), shapes)

    debiased, errors = b - lead["correction"], lead["errors"]
    band = (
        bands.from_maxima(problem, debiased, errors if units is None else units, lead["maxima"])
        if request.band
        else None
    )
    note = "The inverse is the lead's own, which suits sites that are alike. --method newton does not assume that."
    return Estimate(debiased, None, notes=[note], errors=errors, band=band, approximate=True)
