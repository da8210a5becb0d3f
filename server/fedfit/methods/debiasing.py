"""The de-biased lasso: b - Theta g, with Var = Theta (V - gg') Theta' / N and Theta a nodewise inverse.

With newton, Theta comes from the pooled Hessian. With CSL (Yu, Chao and Cheng 2022) it comes from the lead's, stays
at the lead, and only p-vectors travel.
"""

from dataclasses import replace

import numpy as np

from fedfit.methods import bands, csl_tuning
from fedfit.methods.federation import Federation
from fedfit.methods.problem import Estimate, Fitter, Problem, evaluate
from fedfit.methods.site_gradients import SiteGradients, check_lead
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.nodewise import Undetermined, nodewise_inverse
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.debiasing_pb2 import LeadInverse, Multipliers
from fedfit_common.wire.v1.statistics_pb2 import Statistic

SITE_DRAWS = 500
CSL_ROUNDS = 4
NOTE = "De-biased: the intervals assume that few of the true coefficients are far from zero."


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    if problem.analysis.method == "csl":
        check_lead(federation, problem)
        sparse = (_tuned if problem.analysis.penalty.choice == "cv" else method)(federation, problem)
        estimate = _at_lead(federation, problem, sparse.coefficients)
    else:
        sparse = method(federation, problem)
        estimate = _pooled(federation, problem, sparse.coefficients)
    figures = {name: value for name, value in sparse.figures.items() if name in ("lambda", "lambda_1se", "n_nonzero")}
    trace = [*sparse.trace, estimate.coefficients]
    return replace(estimate, figures=figures, trace=trace, path=sparse.path, se="robust", notes=[NOTE, *estimate.notes])


def _tuned(federation: Federation, problem: Problem) -> Estimate:
    """The lead's lasso and T - 1 updates of it. De-biasing is the last of the T rounds."""
    if count := (problem.analysis.rounds or CSL_ROUNDS) - 1:
        updates = csl_tuning.tuned_updates(federation, problem, count)
        (b, strength, path), trace = updates[-1], [each.b for each in updates]
    else:
        (b, strength), path, trace = csl_tuning.lead_lasso(federation, problem), None, []
    figures = {"lambda": strength, "n_nonzero": float(np.count_nonzero(b[problem.penalised]))}
    return Estimate(b, None, figures, trace=trace, path=path)


def _pooled(federation: Federation, problem: Problem, b: Floats) -> Estimate:
    at = evaluate(federation, b, ["gradient", "information", "meat"])
    G, weight = at["gradient"], problem.weight
    try:
        theta = nodewise_inverse(at["information"] / weight, problem.rows, problem.penalised.astype(np.float64))
    except Undetermined as error:
        name = problem.names[problem.basis.kept[error.column]]
        raise NoFit(
            f"`{name}` is constant, or a combination of other columns, so it has no interval. Drop it."
        ) from None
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
    note = "The inverse is the lead's own, so a small or unusual lead makes intervals cover too rarely. Prefer newton."
    return Estimate(debiased, None, notes=[note], errors=errors, band=band, approximate=True)
