"""The alternating direction method of multipliers."""

from fedfit.problem import Federation, Problem
from fedfit.solvers.admm import check_loss, consensus, published
from fedfit.solvers.iteration import Iteration, penalised, unpenalised
from fedfit.solvers.method import ANY_LOSS, Method
from fedfit_common.columns import Floats
from fedfit_common.maths.family import BANDWIDTH
from fedfit_common.maths.penalties import Penalty


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    if problem.family.nuisance is BANDWIDTH:  # it has no need to smooth
        solve = published.minimise_check_loss if problem.analysis.published else check_loss.minimise
        return solve(federation, problem, penalty, problem.start if start is None else start)
    solve = published.minimise if problem.analysis.published else consensus.minimise
    return solve(federation, problem, penalty, problem.origin if start is None else start)


METHOD = Method(
    ANY_LOSS,
    unpenalised(minimise),
    penalised(minimise),
    ["published", "rounds", "rho"],
    errors=["model", "robust", "cluster"],
)
