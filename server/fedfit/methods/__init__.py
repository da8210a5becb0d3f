"""One file for each method, written against Federation alone."""

from importlib import import_module

from fedfit.methods.problem import Method
from fedfit_common.studies import fits

# Each name is a module here, with "_" for "-", that defines METHOD.
METHODS = tuple(fits.METHODS)


def method_named(name: str) -> Method:
    fits.method_called(name)
    method: Method = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method
