"""The methods that `--method` names. `fedfit_common.studies.budgets` says what each may ask of a site."""

from fedfit.solvers import admm, csl, firth, gee, mixed
from fedfit.solvers.first_order import block_admm, cocoa, hydra
from fedfit.solvers.method import Method
from fedfit.solvers.newton import plain
from fedfit.solvers.one_shot import aee, average, debiased_average, one_step, rao_cd, vote, wald_cd
from fedfit_common.studies import budgets
from fedfit_common.wire import Analysis

METHODS = {
    "newton": plain.METHOD,
    "average": average.METHOD,
    "one-step": one_step.METHOD,
    "aee": aee.METHOD,
    "wald-cd": wald_cd.METHOD,
    "rao-cd": rao_cd.METHOD,
    "admm": admm.METHOD,
    "csl": csl.METHOD,
    "vote": vote.METHOD,
    "debiased-average": debiased_average.METHOD,
    "hydra": hydra.METHOD,
    "cocoa": cocoa.METHOD,
    "block-admm": block_admm.METHOD,
}

# Newton's method for the models that need sums of their own.
OWN_SOLVERS = {"mixed": mixed.METHOD, "gee": gee.METHOD, "firth": firth.METHOD}


def solver_for(analysis: Analysis) -> Method:
    return OWN_SOLVERS.get(budgets.solver_of(analysis)) or method_named(analysis.method)


def method_named(name: str) -> Method:
    budgets.method_called(name)
    return METHODS[name]
