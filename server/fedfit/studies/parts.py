"""What studies of several stages share."""

import time
from collections.abc import Callable, Sequence

from fedfit.rounds.replies import SitesRefused
from fedfit_common.errors import BadInput, FedfitError, NoFit, Refused, TooFar
from fedfit_common.studies.follow_ups import revisited
from fedfit_common.studies.needs import MOST_TRIES
from fedfit_common.wire import Analysis, Failure, Part, Result

# These are about the whole study, so leaving a part or a site out is no answer to them.
FINAL_RULES = {"grant", "held"}


def is_final(error: FedfitError) -> bool:
    return isinstance(error, Refused) and not FINAL_RULES.isdisjoint(error.by.values())


def part(name: str, work: Callable[[], Result]) -> Part:
    """Its result, or why it has none."""
    began = time.perf_counter()
    try:
        try:
            result = work()
        except TooFar as far:
            raise far.as_error() from None
    except (BadInput, NoFit, Refused) as error:
        if is_final(error):
            raise
        return failed_part(name, error)
    result.seconds = time.perf_counter() - began
    return Part(name=name, result=result)


def failed_part(name: str, error: FedfitError) -> Part:
    return Part(name=name, failure=Failure(exit_status=error.exit_status, message=error.message))


def without_refusers[T](
    sites: Sequence[str], fewest: int, work: Callable[[list[str]], T]
) -> tuple[T | None, dict[str, SitesRefused]]:
    """Does the work at the sites that accept it, if there are enough. Also gives each other site's refusal."""
    refusals: dict[str, SitesRefused] = {}
    for _ in range(MOST_TRIES):
        try:
            return work([each for each in sites if each not in refusals]), refusals
        except SitesRefused as refused:
            if is_final(refused) or not refused.by.keys() & set(sites) - refusals.keys():
                raise
            refusals |= dict.fromkeys(refused.by, refused)
        if len(set(sites) - refusals.keys()) < fewest:
            break
    return None, refusals


def as_shown(analysis: Analysis) -> Analysis:
    """A follow-up's request, with its fit's model written out, as its result holds it."""
    shown = Analysis()
    shown.CopyFrom(analysis)
    shown.model.CopyFrom(revisited(analysis))
    shown.method = "newton"
    return shown
