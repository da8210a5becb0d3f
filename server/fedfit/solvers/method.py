"""What a method says of itself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from fedfit.problem import Fitter
from fedfit_common.maths.family import Capability
from fedfit_common.wire import Analysis

# What most require of a family, and what those require that work on each row's own loss.
ANY_LOSS = Capability.LOSS | Capability.ONE_PREDICTOR
PLAIN_LOSS = ANY_LOSS | Capability.PLAIN
OWN_FITS = Capability.OWN_FITS | Capability.ONE_PREDICTOR


@dataclass(frozen=True)
class Method:
    requires: Capability
    # Its fit without a penalty, and with one. It may lack either.
    fit: Fitter | None = None
    penalised: Fitter | None = None
    # Those of METHOD_OPTIONS that it takes, and "folds" if it can cross-validate.
    options: Collection[str] = ()
    errors: Collection[str] = ("model", "robust")
    # Raises BadInput for anything else that it cannot run.
    check: Callable[[Analysis], None] | None = None
