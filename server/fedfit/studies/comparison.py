"""The same model by newton and by other methods."""

import time
from functools import partial

from fedfit.rounds.conversation import Conversation
from fedfit.solvers.catalogue import method_named
from fedfit.solvers.pairing import METHOD_OPTIONS
from fedfit.studies import fit
from fedfit.studies.parts import part
from fedfit_common.errors import BadInput
from fedfit_common.studies.fits import compared
from fedfit_common.wire import Analysis, Part, Result, Stage

VERSION = 1


def check(analysis: Analysis) -> None:
    takes = {name: method_named(name).options for name in ("newton", *analysis.compare.methods)}
    if len(takes) <= len(analysis.compare.methods) or analysis.dry_run:
        raise BadInput("A comparison names each method once, and has no dry run.")
    for option in METHOD_OPTIONS:
        if getattr(analysis, option) and not any(option in taken for taken in takes.values()):
            raise BadInput(f"None of {', '.join(takes)} takes --{option}. Drop it, or add to --methods.")
    fit.check(_by_method(analysis, "newton"))


def run(sites: Conversation, analysis: Analysis) -> Result:
    def fit_by(method: str) -> Result:
        own = _by_method(analysis, method)
        if own.HasField("penalty"):  # newton's choice of lambda, or they would not solve the same problem
            own.penalty.lambdas[:] = [newton.figures["lambda"]]
        fit.check(own)
        return fit.run(sites, own, Stage(method=method))

    began = time.perf_counter()
    newton = fit.run(sites, _by_method(analysis, "newton"))
    newton.seconds = time.perf_counter() - began
    others = [part(method, partial(fit_by, method)) for method in analysis.compare.methods]
    return Result(
        parts=[Part(name="newton", result=newton), *others],
        sites=newton.sites,
        sites_without_rows=newton.sites_without_rows,
        masked=newton.masked,
        frozen=newton.frozen,
    )


def _by_method(analysis: Analysis, method: str) -> Analysis:
    """Each method gets those of the method options that it takes."""
    own = compared(analysis, method)
    for option in METHOD_OPTIONS:
        if option not in method_named(method).options:
            own.ClearField(option)
    own.debias &= method != "debiased-average"
    return own
