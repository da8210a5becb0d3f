"""One Newton step, b - H^-1 g (Huang and Huo 2015): from the simple average as published, otherwise from ridge AEE."""

from dataclasses import replace

import numpy as np

from fedfit.methods.federation import Federation
from fedfit.methods.inference import conclude, final_quantities
from fedfit.methods.local_fits import sum_local_fits
from fedfit.methods.problem import GLM_FAMILIES, Estimate, Method, Problem, evaluate
from fedfit_common.errors import NoFit
from fedfit_common.maths.linear import solve
from fedfit_common.wire.v1.rounds_pb2 import Needs

# A longer step in a standardised coefficient leaves the region where one step is enough.
LONGEST_STEP = 0.5


def fit(federation: Federation, problem: Problem) -> Estimate:
    if problem.analysis.published:
        b = sum_local_fits(federation, problem, ["weighted_estimate"], ridge=False)["weighted_estimate"] / problem.rows
    else:
        totals = sum_local_fits(federation, problem, ["hessian", "target"], ridge=True)
        b = solve(totals["hessian"], totals["target"])
    trace = [b]
    for _ in range(max(problem.analysis.rounds - 1, 1)):
        b = trace[-1]
        at = evaluate(federation, b, ["loss", "gradient", "hessian", *final_quantities(problem)])
        step = -solve(at["hessian"], at["gradient"])
        trace.append(b + step)
    if not problem.loss.quadratic and np.abs(step).max() > LONGEST_STEP * problem.unit:
        raise NoFit("One step is not enough: the sites' own fits are too far from the pooled one. Use --method newton.")
    estimate = conclude(federation, problem, b, step, at, 0.0)
    # The other figures would be those of the point before the step.
    figures = {name: value for name, value in estimate.figures.items() if name == "dispersion"}
    return replace(estimate, figures=figures, trace=trace, approximate=True)


METHOD = Method(fit, Needs(matrices=True), ["published", "rounds"], equations=True, families=GLM_FAMILIES)
