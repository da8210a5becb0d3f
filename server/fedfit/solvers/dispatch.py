"""Runs a study's method, inside whatever its family needs around it."""

import math
from dataclasses import replace
from importlib import import_module

from fedfit.inference import bands, debiasing
from fedfit.inference.distance import is_measured, measured
from fedfit.problem import Estimate, Problem
from fedfit.problem.federation import Federation
from fedfit.problem.null_model import null_deviance
from fedfit.solvers.catalogue import method_named
from fedfit_common.errors import NoFit

# Each has a module of its name in families/.
PARTICULAR_FAMILIES = {"quantile": "bandwidth", "huber": "residual_scale", "negative-binomial": "theta", "cox": "cox"}
EXACT = "The terms give the outcome exactly, so errors and tests would be only rounding. There are none."


def estimate_of(federation: Federation, problem: Problem) -> Estimate:
    analysis = problem.analysis
    if analysis.simultaneous:
        bands.members(problem)  # a misspelt term should not cost a whole fit
    estimate = _fitted(federation, problem)
    if is_measured(problem, estimate) and "distance" not in estimate.figures:
        estimate = measured(federation, problem, estimate)
    if problem.loss.quadratic and estimate.figures.get("dispersion", math.inf) <= _rounding(problem):
        if analysis.simultaneous:
            raise NoFit(EXACT)
        return replace(estimate, covariance=None, notes=[*estimate.notes, EXACT])
    return bands.around(federation, problem, estimate) if analysis.simultaneous and not estimate.band else estimate


def _rounding(problem: Problem) -> float:
    """A dispersion that is only the rounding of the outcome."""
    return problem.weight / problem.rows * (1e-12 * math.hypot(problem.mean, problem.deviation)) ** 2


def _fitted(federation: Federation, problem: Problem) -> Estimate:
    method = method_named(problem.analysis.method)
    fit = method.penalised if problem.analysis.HasField("penalty") else method.fit
    assert fit is not None
    if (family := problem.loss.family) in PARTICULAR_FAMILIES:
        estimate: Estimate = import_module(f"fedfit.solvers.nuisance.{PARTICULAR_FAMILIES[family]}").fit(
            federation, problem, fit
        )
        return estimate
    if problem.analysis.debias:
        return debiasing.fit(federation, problem, fit)
    estimate = fit(federation, problem)
    if "deviance" in estimate.figures and "null_deviance" not in estimate.figures:
        return replace(estimate, figures=estimate.figures | {"null_deviance": null_deviance(federation, problem)})
    return estimate
