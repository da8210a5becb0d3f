"""One file for each method, written against Federation alone."""

from importlib import import_module

from fedfit.methods.problem import Method
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest

# Each name is a module here, with "_" for "-", that defines METHOD.
METHODS = (
    "newton",
    "average",
    "one-step",
    "aee",
    "wald-cd",
    "rao-cd",
    "admm",
    "csl",
    "vote",
    "debiased-average",
    "hydra",
    "cocoa",
    "block-admm",
)


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise BadInput(f"There is no method `{name}`.{suggest(name, METHODS)} The methods are {', '.join(METHODS)}.")
    method: Method = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method
