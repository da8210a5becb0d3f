"""The methods that `--method` names. `fedfit_common.studies.fits` says what each may ask of a site."""

from fedfit.problem import Method
from fedfit.solvers.admm import consensus
from fedfit.solvers.csl import safeguarded
from fedfit.solvers.first_order import block_admm, cocoa, hydra
from fedfit.solvers.newton import plain
from fedfit.solvers.one_shot import aee, average, debiased_average, one_step, rao_cd, vote, wald_cd
from fedfit_common.studies import fits

METHODS = {
    "newton": plain.METHOD,
    "average": average.METHOD,
    "one-step": one_step.METHOD,
    "aee": aee.METHOD,
    "wald-cd": wald_cd.METHOD,
    "rao-cd": rao_cd.METHOD,
    "admm": consensus.METHOD,
    "csl": safeguarded.METHOD,
    "vote": vote.METHOD,
    "debiased-average": debiased_average.METHOD,
    "hydra": hydra.METHOD,
    "cocoa": cocoa.METHOD,
    "block-admm": block_admm.METHOD,
}


def method_named(name: str) -> Method:
    fits.method_called(name)
    return METHODS[name]
