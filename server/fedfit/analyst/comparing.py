"""The same model by several methods."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

from fedfit.analysis import Options, build_analysis, names
from fedfit.methods import method_named
from fedfit.methods.pairing import METHOD_OPTIONS
from fedfit.results.comparison import Comparison
from fedfit.results.fit import Fit
from fedfit_common.errors import BadInput, FedfitError, NoFit, Refused

if TYPE_CHECKING:
    from fedfit.consortium import Consortium


def compare(
    consortium: "Consortium", formula: str, methods: str | Sequence[str], **options: Unpack[Options]
) -> Comparison:
    """Each method is its own study, and gets those of the method options that it takes."""
    listed = [build_analysis(formula, method=each).method for each in names(methods)]
    takes = {name: method_named(name).options for name in ["newton", *listed]}
    for option in METHOD_OPTIONS:
        if options.get(option) and not any(option in taken for taken in takes.values()):
            raise BadInput(f"None of {', '.join(takes)} takes --{option}. Drop it, or add to --methods.")
    fits: dict[str, Fit | FedfitError] = {}
    for name, taken in takes.items():
        own: dict[str, Any] = {
            key: value for key, value in options.items() if key in taken or key not in METHOD_OPTIONS
        }
        if isinstance(newton := fits.get("newton"), Fit) and "lambda" in newton.figures:
            # Newton's choice of lambda, or they would not solve the same problem.
            own |= {"lambda_": newton.figures["lambda"], "folds": None, "path_length": None}
        try:
            fits[name] = consortium.fit(formula, **cast(Options, own | {"method": name}))
        except (BadInput, NoFit, Refused) as error:
            if name == "newton":
                raise
            fits[name] = error
    return Comparison(fits)
