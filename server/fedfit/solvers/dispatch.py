"""Runs a study's method, inside whatever its family needs around it."""

import math
from dataclasses import replace

from fedfit.inference import bands
from fedfit.inference.clusters import check_clusters
from fedfit.inference.distance import is_measured, measured
from fedfit.problem import Estimate, Federation, Problem
from fedfit.problem.null_model import null_deviance
from fedfit.solvers import debiased_lasso
from fedfit.solvers.catalogue import solver_for
from fedfit.solvers.nuisance import bandwidth, residual_scale, theta
from fedfit_common.errors import NoFit
from fedfit_common.maths.family import BANDWIDTH, RESIDUAL_SCALE, THETA, Capability

AROUND_A_NUISANCE = {THETA.name: theta.fit, RESIDUAL_SCALE.name: residual_scale.fit, BANDWIDTH.name: bandwidth.fit}
EXACT = "The terms give the outcome exactly, so errors and tests would be only rounding. There are none."


def estimate_of(federation: Federation, problem: Problem) -> Estimate:
    analysis = problem.analysis
    if analysis.simultaneous:
        bands.members(problem)  # a misspelt term should not cost a whole fit
    if analysis.model.cluster:
        check_clusters(problem)
    estimate = _fitted(federation, problem)
    if is_measured(problem, estimate) and "distance" not in estimate.figures:
        estimate = measured(federation, problem, estimate)
    outcome_total = math.nan if problem.model.weights else problem.mean * problem.rows
    estimate = replace(estimate, figures=problem.family.reported(estimate.figures, outcome_total))
    if problem.family.quadratic and estimate.figures.get("dispersion", math.inf) <= _rounding(problem):
        if analysis.simultaneous:
            raise NoFit(EXACT)
        return replace(estimate, covariance=None, notes=[*estimate.notes, EXACT])
    return bands.around(federation, problem, estimate) if analysis.simultaneous and not estimate.band else estimate


def _rounding(problem: Problem) -> float:
    """A dispersion that is only the rounding of the outcome."""
    return problem.weight / problem.rows * (1e-12 * math.hypot(problem.mean, problem.deviation)) ** 2


def _fitted(federation: Federation, problem: Problem) -> Estimate:
    method = solver_for(problem.analysis)
    fit = method.penalised if problem.analysis.HasField("penalty") else method.fit
    assert fit is not None
    if nuisance := problem.family.nuisance:
        return AROUND_A_NUISANCE[nuisance.name](federation, problem, fit)
    if problem.analysis.debias:
        return debiased_lasso.fit(federation, problem, fit)
    estimate = fit(federation, problem)
    lacks_null = "deviance" in estimate.figures and "null_deviance" not in estimate.figures
    if lacks_null and Capability.PLAIN in problem.family.offers:
        return replace(estimate, figures=estimate.figures | {"null_deviance": null_deviance(federation, problem)})
    return estimate
