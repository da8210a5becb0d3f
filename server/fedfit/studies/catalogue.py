"""The names of the served columns, and the dictionaries that operators have published. It needs no grant."""

from fedfit.rounds.conversation import Conversation
from fedfit_common.wire import Analysis, Result, Stage

VERSION = 1


def check(analysis: Analysis) -> None:
    """It has no options."""


def run(sites: Conversation, analysis: Analysis) -> Result:
    sites.begin(Stage())
    return Result(catalogues={site: each.catalogue for site, each in sites.opened.items()}, sites=analysis.sites)
