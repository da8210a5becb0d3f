"""Runs a study's method, inside whatever its family needs around it."""

from dataclasses import replace
from importlib import import_module

from fedfit.methods import bands, debiasing, method_named
from fedfit.methods.approximation import measured
from fedfit.methods.federation import Federation, Scaled
from fedfit.methods.null_model import null_deviance
from fedfit.methods.problem import Estimate, Problem

# Each has a module of its name in families/.
PARTICULAR_FAMILIES = ("quantile", "huber", "negative-binomial", "cox")


def estimate_of(federation: Federation, problem: Problem) -> Estimate:
    analysis = problem.analysis
    if analysis.simultaneous:
        bands.members(problem)  # a misspelt term should not cost a whole fit
    estimate = _fitted(federation, problem)
    if estimate.approximate and not (analysis.published or analysis.HasField("penalty")):
        estimate = measured(Scaled(federation, estimate.figures.get("theta", 0.0)), problem, estimate)
    return bands.around(federation, problem, estimate) if analysis.simultaneous and not estimate.band else estimate


def _fitted(federation: Federation, problem: Problem) -> Estimate:
    method = method_named(problem.analysis.method)
    fit = method.penalised if problem.analysis.HasField("penalty") else method.fit
    assert fit is not None
    if (family := problem.loss.family) in PARTICULAR_FAMILIES:
        estimate: Estimate = import_module(f"fedfit.methods.families.{family.replace('-', '_')}").fit(
            federation, problem, fit
        )
        return estimate
    if problem.analysis.debias:
        return debiasing.fit(federation, problem, fit)
    estimate = fit(federation, problem)
    if "deviance" in estimate.figures and "null_deviance" not in estimate.figures:
        return replace(estimate, figures=estimate.figures | {"null_deviance": null_deviance(federation, problem)})
    return estimate
