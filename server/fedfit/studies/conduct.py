"""One module for each kind of study. `fedfit_common.studies` says what each may ask of a site."""

import math
import re
from typing import Protocol

from fedfit.rounds.conversation import Conversation
from fedfit.studies import catalogue, comparison, description, fit, heterogeneity, leave_one_out, proposal, validation
from fedfit_common.errors import BadInput, TooFar
from fedfit_common.studies.entries import check_entry, with_examples
from fedfit_common.studies.kinds import task_of
from fedfit_common.wire import Analysis, Result

LONGEST_NAME, LONGEST_PURPOSE = 64, 1000


class Study(Protocol):
    # It rises whenever the study's rounds change, since `replay` cannot then recompute older ones.
    VERSION: int

    def check(self, analysis: Analysis) -> None:
        """Refuses a wrong request before any site is asked."""

    def run(self, sites: Conversation, analysis: Analysis) -> Result:
        """Given the same replies, it does the same again."""


# By their fields in Analysis.task.
STUDIES: dict[str, Study] = {
    "fit": fit,
    "compare": comparison,
    "describe": description,
    "validation": validation,
    "heterogeneity": heterogeneity,
    "leave_one_out": leave_one_out,
    "proposal": proposal,
    "catalogue": catalogue,
}


def study_of(analysis: Analysis) -> Study:
    if (task := task_of(analysis)) not in STUDIES:
        raise BadInput("This study is in the form of release 0.1.0. Ask for it again.")
    return STUDIES[task]


def is_id(name: str) -> bool:
    return bool(re.fullmatch("[0-9]{8}-[0-9a-f]{8}", name))


def check_request(analysis: Analysis) -> None:
    if not 0 < analysis.level < 1:
        raise BadInput("--level must be between 0 and 1, as in 0.95.")
    if not 0 < analysis.timeout_seconds < math.inf:
        raise BadInput("--timeout must be a number of seconds above zero.")
    if not analysis.sites or list(analysis.sites) != sorted(set(analysis.sites)):
        raise BadInput("The request must list its sites, in order.")
    if len(analysis.purpose) > LONGEST_PURPOSE:
        raise BadInput(f"--purpose is longer than {LONGEST_PURPOSE:,} characters. Shorten it.")
    if is_id(analysis.name):
        raise BadInput("--name looks like a study's id. Choose another.")
    for name in (analysis.name, *(each.name for each in analysis.proposal.entries)):
        if len(name) > LONGEST_NAME or not name.isprintable():
            raise BadInput(f"A study's name is one line of at most {LONGEST_NAME} characters. Shorten `{name[:80]}`.")
    study_of(analysis).check(analysis)
    for entry in analysis.proposal.entries:
        try:
            check_entry(entry)
            example = with_examples(entry)
            study_of(example).check(example)
        except BadInput as error:
            raise BadInput(f"In the plan's entry `{entry.name}`: {error}") from None


def conduct(sites: Conversation, analysis: Analysis) -> Result:
    """One attempt at a study, from its opening to its result."""
    try:
        result = study_of(analysis).run(sites, analysis)
    except TooFar as far:
        raise far.as_error() from None
    if not result.HasField("analysis"):
        result.analysis.CopyFrom(analysis)
    result.rounds, result.bytes = sites.rounds, sites.bytes
    return result
