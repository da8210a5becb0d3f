"""Judging a site that does not pass alone, and choosing the partners to which it is then bound."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from fedfit_client.release.evidence import Facts
from fedfit_client.release.ledger import Group
from fedfit_client.release.policy import Policy
from fedfit_client.release.rules import Breach, breaches
from fedfit_client.release.tally import Tally


def check_rows_outside(policy: Policy, own: Facts, pooled_rows: float) -> None:
    """A site that holds nearly all the rows could subtract them from the result, and read the rest."""
    if pooled_rows - own.counts.rows[0] < policy.min_rows:
        reason = f"a site does not pass alone, and fewer than {policy.min_rows} rows lie outside this one to hide it"
        remedy = "drop terms that are mostly missing at the other sites, or fit this site alone with --sites"
        raise Breach("rows outside", own.whole, reason, remedy)


def find_binding(
    policy: Policy, name: str, alone: Sequence[Breach], tally: Tally, pool: frozenset[str], old: Collection[str]
) -> Group:
    """A small group with which this site passes, and which no earlier release has split; failing that, the pool.

    `alone` is why the site needs partners, and `old` are the partners that it has already.
    """
    own, offers, earlier = tally.facts, tally.offers(), tally.all_earlier()
    if found := breaches(policy, own, tally.pooled()):
        raise found[0]
    columns = frozenset().union(*(each.term.columns for each in alone))
    counted = frozenset().union(*(each.term.columns for each in breaches(policy, own, own.counts)))
    if not columns <= counted:  # a rare value of a number that has many elsewhere: no count says who hides it
        offers = {}

    def intact(sites: frozenset[str]) -> bool:
        return not any(each.splits(Group(sites, columns)) for each in earlier)

    # Old partners first, then the smallest sites, so that as many as possible stay free.
    preferred = sorted(offers, key=lambda each: (each not in old, offers[each].rows[0], each))
    for partners in _candidates([each for each in preferred if intact(frozenset([name, each]))]):
        counts = own.counts.like(own.counts.flat() + sum(offers[each].flat() for each in partners))
        if intact(sites := frozenset([name, *partners])) and not breaches(policy, own, counts):
            return Group(sites, columns)
    if intact(pool):
        return Group(pool, columns)
    split = (each.sites & pool for each in earlier if each.splits(Group(pool, columns)))
    sites_to_ask = ", ".join(sorted(frozenset[str]().union(*split)))
    raise replace(
        alone[0],
        reason=f"{alone[0].reason} here, and the sites that would hide it have released these columns apart, as "
        "`heterogeneity`, --leave-one-out and --sites make them do, so their sums could be subtracted from the total",
        remedy=f"{alone[0].remedy}; or ask the operators of {sites_to_ask} to accept that risk with `fedfit-site lift` "
        "(in a rehearsal, use a new --home)",
    )


def _candidates(names: list[str]) -> Iterator[list[str]]:
    yield from ([name] for name in names)
    yield from (names[:size] for size in range(2, len(names) + 1))
