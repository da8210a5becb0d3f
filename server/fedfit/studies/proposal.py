"""A plan, put to the sites' operators. It ends when all have approved it, and the sites have judged its row sets."""

from fedfit.rounds.conversation import Conversation
from fedfit_common.errors import BadInput
from fedfit_common.studies import roster_of
from fedfit_common.studies.entries import MOST_ENTRIES
from fedfit_common.wire import Analysis, Held, Result, Stage

VERSION = 1


def check(analysis: Analysis) -> None:
    entries = analysis.proposal.entries
    if not 0 < len(entries) <= MOST_ENTRIES:
        raise BadInput(f"A plan has between 1 and {MOST_ENTRIES:,} studies, with all their alternatives.")
    if set(analysis.sites) != {*roster_of(each.study) for each in entries}:
        raise BadInput("A proposal goes to the sites of its entries, and to no other.")


def run(sites: Conversation, analysis: Analysis) -> Result:
    sites.begin(Stage())
    by_site = [(site, each) for site, opened in sites.opened.items() for each in opened.held]
    frozen = min(each.frozen for each in sites.opened.values())
    return Result(held=[Held(site=site, refusal=each) for site, each in by_site], sites=analysis.sites, frozen=frozen)
