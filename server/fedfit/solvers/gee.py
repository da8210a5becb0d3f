"""An exchangeable GEE. Each round takes a scoring step H^-1 U, and a new correlation from the Pearson residuals."""

from functools import partial

import numpy as np

from fedfit.inference.variance import sandwich, separation
from fedfit.problem import Estimate, Federation, Problem
from fedfit.solvers.method import Method
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.maths.descent import line_search
from fedfit_common.maths.families import require
from fedfit_common.maths.family import Capability
from fedfit_common.maths.linear import SINGULAR, is_definite, solve
from fedfit_common.model import Model
from fedfit_common.studies.budgets import GEE_ROUNDS
from fedfit_common.wire import Analysis, Quantities, Statistic, WorkingSums, encode

TOLERANCE = 1e-7
# Until steps are this short, the residuals say more of the start than of the rows' correlation.
NEAR = 0.3


def check(analysis: Analysis) -> None:
    model = Model.from_wire(analysis.model, ["."])
    if analysis.correlation != "exchangeable" or not analysis.model.cluster:
        raise BadInput("--correlation can only be exchangeable, with --cluster. For independence, leave it out.")
    require(model.family, Capability.WORKING_CORRELATION, "--correlation")
    if model.weights or model.terms.response_form != "single":
        raise BadInput("A GEE with --weights or cbind() is not supported. Use --cluster without --correlation.")


def fit(federation: Federation, problem: Problem) -> Estimate:
    if not (pairs := problem.group_squares - problem.rows):
        raise BadInput("No cluster has two rows, so there is no correlation to estimate. Use --se robust.")
    b, step, alpha, trace = problem.origin, problem.start - problem.origin, 0.0, []
    for _ in range(GEE_ROUNDS):
        b, at = line_search(partial(_sums, federation, alpha), b, step, lambda _: True)
        if not is_definite(H := at["information"]):
            break
        step, phi = solve(H, at["score"]), float(at["pearson"]) / problem.rows
        size, better = np.abs(step).max() / problem.unit, float(at["pairs"]) / pairs / max(phi, 1e-300)
        trace.append(b + step)
        if max(size, abs(better - alpha)) < TOLERANCE:
            figures = {"correlation": alpha, "dispersion": phi}
            return Estimate(b + step, sandwich(H, at["meat"]), figures, trace=trace)
        alpha = better if size < NEAR else alpha
    else:
        if alpha or not problem.family.can_separate:
            raise NoFit(f"The GEE did not converge in {GEE_ROUNDS} rounds. Use --cluster without --correlation.")
    raise separation(problem, step) if problem.family.can_separate else NoFit(SINGULAR)


def _sums(federation: Federation, alpha: float, b: Floats) -> Quantities:
    request = Statistic(working_sums=WorkingSums(coefficients=encode(b), correlation=alpha))
    return federation.sum(request, ["score", "information", "meat", "pearson", "pairs"])


METHOD = Method(Capability.WORKING_CORRELATION, fit, check=check)
