"""Cox regression around any method: its figures are those of the partial likelihood."""

from dataclasses import replace

from fedfit.problem import Estimate, Fitter, Problem
from fedfit.problem.federation import Federation


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    estimate = method(federation, problem)
    figures = dict(estimate.figures)
    for deviance, name in (("deviance", "log_likelihood"), ("null_deviance", "null_log_likelihood")):
        if deviance in figures:
            figures[name] = -figures.pop(deviance) / 2
    figures.pop("dispersion", None)
    if problem.model.weights is None:
        figures["n_events"] = round(problem.mean * problem.rows)
    return replace(estimate, figures=figures)
