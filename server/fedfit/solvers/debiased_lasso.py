"""A sparse fit, by newton or csl, made ready for de-biasing."""

from dataclasses import replace

import numpy as np

from fedfit.inference import debiasing
from fedfit.inference.site_gradients import check_lead, on_unlike_sites
from fedfit.inference.tuning import Task
from fedfit.problem import Estimate, Federation, Fitter, Problem
from fedfit.solvers import csl
from fedfit.solvers.newton import proximal
from fedfit.solvers.own_fits import lead_lasso
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.nodewise import RELAXED
from fedfit_common.maths.penalties import Penalty

CSL_ROUNDS = 4
# Coefficients for each row. Robust variances fall short by about this share, and by more for a binary outcome.
DENSE = 0.1
# A refit that leaves less than this share of the lasso's deviance is held back only by RELAXED.
SEPARATED = 0.25
NOTE = "De-biased: the intervals assume that few of the true coefficients are far from zero."


def fit(federation: Federation, problem: Problem, method: Fitter) -> Estimate:
    if problem.analysis.method == "csl":
        alike = check_lead(federation, problem)
        sparse = (_tuned if problem.analysis.penalty.choice == "cv" else method)(federation, problem)
        _check_sparse(problem, sparse)
        estimate = debiasing.at_lead(federation, problem, sparse.coefficients)
        estimate = estimate if alike else on_unlike_sites(estimate)
    else:
        sparse = method(federation, problem)
        _check_sparse(problem, sparse)
        estimate = debiasing.pooled(federation, problem, _refitted(federation, problem, sparse))
    figures = {name: value for name, value in sparse.figures.items() if name in ("lambda", "lambda_1se", "n_nonzero")}
    trace = [*sparse.trace, estimate.coefficients]
    notes = [NOTE, *estimate.notes]
    if sparse.path and sparse.path.cv_loss is None:
        notes.append("It is the fit at the path's last, and smallest, lambda that was de-biased.")
    return replace(estimate, figures=figures, trace=trace, path=sparse.path, se="robust", notes=notes)


def _check_sparse(problem: Problem, sparse: Estimate) -> None:
    if (size := np.count_nonzero(sparse.coefficients)) > DENSE * problem.rows:
        raise NoFit(
            f"The penalised fit has {size:,} nonzero coefficients for {problem.rows:,} rows. With more than one for "
            f"{1 / DENSE:g} rows, intervals would cover too rarely. Use a larger --lambda, or fewer terms."
        )


def _tuned(federation: Federation, problem: Problem) -> Estimate:
    """The lead's lasso and T - 1 updates of it. De-biasing is the last of the T rounds."""
    if count := (problem.analysis.rounds or CSL_ROUNDS) - 1:
        updates = csl.tuned_updates(federation, problem, count)
        (b, strength, path), trace = updates[-1], [each.b for each in updates]
    else:
        (b, strength), path, trace = lead_lasso(federation, problem), None, []
    figures = {"lambda": strength, "n_nonzero": float(np.count_nonzero(b[problem.penalised]))}
    return Estimate(b, None, figures, trace=trace, path=path)


def _refitted(federation: Federation, problem: Problem, sparse: Estimate) -> Floats:
    """De-biasing is one Newton step, which undoes shrinkage in full only if the loss is quadratic."""
    b = sparse.coefficients
    if problem.analysis.published or problem.family.quadratic:
        return b
    slopes = np.where(b != 0, RELAXED * sparse.figures["lambda"], 1e6 * problem.curvature)
    slopes[~problem.penalised] = 0
    refit = proximal.descend(federation, problem, [Task(Penalty("lasso", 1.0, factors=slopes))], b)[0]
    if not refit.converged:
        return b
    if (
        problem.family.outcome_kind == "share"
        and 2 * refit.loss * refit.weight < SEPARATED * sparse.figures["deviance"]
    ):
        raise NoFit(
            "The terms that the lasso kept separate the outcome, or nearly, so no interval would hold. "
            "Use a larger --lambda, or leave out --debias."
        )
    return refit.b
