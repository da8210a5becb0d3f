"""How far an approximate fit is from the pooled one: a Newton step from it, in standard errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fedfit.inference.variance import conclude, final_quantities
from fedfit.problem import Estimate, Federation, Problem, evaluate
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit, TooFar
from fedfit_common.maths.family import Capability
from fedfit_common.maths.linear import is_definite, solve
from fedfit_common.wire import Quantities

FURTHEST = 2
# Further off than this, the errors grow with the misfit and one step falls short, so a second round measures again.
DOUBTFUL = 1


def measured(
    federation: Federation, problem: Problem, estimate: Estimate, refit: Callable[[Floats], Federation] | None = None
) -> Estimate:
    """One more round. It also gives the pooled errors, which the sites' own fits understate where those differ.

    `refit` gives the sites with the family's own parameter fitted at other coefficients.
    """
    asked, problem = problem.se, replace(problem, se=estimate.se or problem.se)

    def distance(near: Floats, step: Floats, at: Quantities, kinds: set[str]) -> float:
        """In the smallest of these kinds of error."""
        fits = [conclude(federation, replace(problem, se=kind), near, 0 * near, at, 0.0) for kind in kinds]
        with np.errstate(all="ignore"):  # an exact fit has errors of zero
            gaps = np.abs(problem.original(near + step - estimate.coefficients))
            distances = gaps / np.min([_errors(problem, each) for each in fits], axis=0)
        return float(np.nan_to_num(distances[problem.kept], posinf=0).max())

    # Cluster errors can be withheld, so the distance is in those that independent rows would give.
    kinds = {"model" if each == "cluster" else each for each in (asked, problem.se)}
    near = estimate.coefficients
    step, at = _newton_step(federation, problem, near)
    if distance(near, step, at, {"model", *kinds}) > DOUBTFUL:
        near = near + step
        federation = refit(near) if refit else federation
        step, at = _newton_step(federation, problem, near)
    pooled, shown = conclude(federation, problem, near, 0 * near, at, 0.0), problem.kept
    figures = estimate.figures | {"distance": distance(near, step, at, kinds)}
    figures |= {name: value for name, value in pooled.figures.items() if name == "dispersion"}
    covariance = pooled.covariance
    if covariance is not None and estimate.covariance is not None:  # a method can be less precise than pooling
        with np.errstate(all="ignore"):
            ratios = (_errors(problem, estimate) / _errors(problem, pooled))[shown]
        covariance = _widened(problem, covariance, np.fmax(ratios, 1))
    notes = [*estimate.notes, *pooled.notes]
    return replace(estimate, covariance=covariance, errors=pooled.errors, figures=figures, notes=notes)


def _newton_step(federation: Federation, problem: Problem, b: Floats) -> tuple[Floats, Quantities]:
    try:
        at = evaluate(federation, b, ["loss", "gradient", "hessian", *final_quantities(problem)])
    except TooFar:
        raise too_far(problem, "far") from None
    information = at.get("information", at["hessian"])
    if not is_definite(information):
        raise too_far(problem, "far")
    return -solve(at["hessian"] if is_definite(at["hessian"]) else information, at["gradient"]), at


def is_measured(problem: Problem, estimate: Estimate) -> bool:
    return estimate.approximate and not (problem.analysis.published or problem.analysis.HasField("penalty"))


def too_far(problem: Problem, how_far: str) -> NoFit:
    return NoFit(
        f"{problem.analysis.method} ended {how_far} from the pooled fit: the sites' own fits are too small or too "
        f"unlike to combine. Use {exact_method(problem)}."
    )


def _errors(problem: Problem, estimate: Estimate) -> Floats:
    assert estimate.covariance is not None
    return np.sqrt(np.abs(np.diag(problem.original_covariance(estimate.covariance))))


def _widened(problem: Problem, covariance: Floats, ratios: Floats) -> Floats:
    """Multiplies each original coefficient's error by its ratio."""
    back = problem.original(np.eye(problem.p))[:, problem.kept].T
    stretch = solve(back, ratios[:, None] * back)
    return np.asarray(stretch @ covariance @ stretch.T)


def exact_method(problem: Problem) -> str:
    return "--method newton" if Capability.LOSS in problem.family.offers else "--method one-step --rounds 10"
