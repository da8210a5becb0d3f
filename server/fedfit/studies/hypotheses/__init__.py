"""Which test a request means."""

from collections.abc import Sequence

from fedfit.results.fit import Fit
from fedfit.results.hypotheses import Tests
from fedfit.studies.hypotheses.nested import likelihood_ratio
from fedfit.studies.hypotheses.wald import wald_tests
from fedfit_common.errors import BadInput


def run_tests(fits: Sequence[Fit], terms: str | Sequence[str], contrasts: str | Sequence[str]) -> Tests:
    if len(fits) == 1:
        return wald_tests(fits[0], terms, contrasts)
    if terms or contrasts:
        raise BadInput("--terms and --contrast test one fit. Drop them, or name only one study.")
    return likelihood_ratio(fits[0], fits[1])
