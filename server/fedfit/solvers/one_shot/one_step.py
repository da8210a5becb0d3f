"""One Newton step, b - H^-1 g (Huang and Huo 2015): from the simple average as published, otherwise from ridge AEE."""

from dataclasses import replace

from fedfit.inference.variance import conclude, final_quantities
from fedfit.problem import Estimate, Federation, Problem, evaluate
from fedfit.solvers.method import OWN_FITS, Method
from fedfit.solvers.own_fits import check_step, sum_local_fits
from fedfit_common.errors import BadInput
from fedfit_common.maths.linear import solve
from fedfit_common.wire import Analysis


def fit(federation: Federation, problem: Problem) -> Estimate:
    if problem.analysis.published:
        b = sum_local_fits(federation, problem, ["weighted_estimate"], ridge=False)["weighted_estimate"] / problem.rows
    else:
        totals = sum_local_fits(federation, problem, ["hessian", "target"], ridge=True)
        b = solve(totals["hessian"], totals["target"])
    trace = [b]
    for _ in range((problem.analysis.rounds or 2) - 1):
        b = trace[-1]
        at = evaluate(federation, b, ["loss", "gradient", "hessian", *final_quantities(problem)])
        step = -solve(at["hessian"], at["gradient"])
        trace.append(b + step)
    check_step(problem, step)
    # The round that measures its distance gives the errors.
    if not (problem.family.quadratic or problem.analysis.published):
        return Estimate(b + step, None, trace=trace, approximate=True)
    estimate = conclude(federation, problem, b, step, at, 0.0)
    # The other figures would be those of the point before the step.
    figures = {name: value for name, value in estimate.figures.items() if name == "dispersion"}
    return replace(estimate, figures=figures, trace=trace, approximate=not problem.family.quadratic)


def check(analysis: Analysis) -> None:
    if analysis.rounds == 1:
        raise BadInput("one-step takes 2 or more --rounds: one for its start, and one for each step. aee takes 1.")


METHOD = Method(OWN_FITS, fit, options=["published", "rounds"], errors=["model", "robust", "cluster"], check=check)
