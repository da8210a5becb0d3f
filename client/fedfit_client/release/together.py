"""Judging a site that does not pass alone, and choosing the partners to which it is then bound."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fedfit_client.release.evidence import Counts, Facts
from fedfit_client.release.ledger import Group
from fedfit_client.release.policy import Policy
from fedfit_client.release.rules import Breach, breaches


def check_rows_outside(policy: Policy, own: Facts, pooled_rows: float) -> None:
    """A site that holds nearly all the rows could subtract them from the result, and read the rest."""
    if pooled_rows - own.counts.rows[0] < policy.min_rows:
        reason = f"a site does not pass alone, and fewer than {policy.min_rows} rows lie outside this one to hide it"
        remedy = "drop terms that are mostly missing at the other sites, or fit this site alone with --sites"
        raise Breach("rows outside", own.whole, reason, remedy)


def find_binding(
    policy: Policy,
    name: str,
    own: Facts,
    pool: frozenset[str],
    pooled: Counts,
    offers: Mapping[str, Counts],
    earlier: Sequence[Group],
) -> Group:
    """The smallest group with which this site passes, and which no earlier release has split.

    `offers` are the counts of sites that pass alone, the preferred first. Without them, the group is the whole pool.
    """
    if found := breaches(policy, own, pooled):
        raise found[0]
    alone = breaches(policy, own, own.counts)
    columns = frozenset().union(*(each.term.columns for each in alone))

    def intact(sites: frozenset[str]) -> bool:
        return not any(each.splits(Group(sites, columns)) for each in earlier)

    for partners in _candidates([each for each in offers if intact(frozenset([name, each]))]):
        counts = own.counts.like(own.counts.flat() + sum(offers[each].flat() for each in partners))
        if intact(sites := frozenset([name, *partners])) and not breaches(policy, own, counts):
            return Group(sites, columns)
    if intact(pool):
        return Group(pool, columns)
    raise replace(
        alone[0],
        reason=f"{alone[0].reason} here, and the sites that would hide it have released these columns without it",
        remedy=f"{alone[0].remedy}; or ask those sites' operators to run `fedfit-site lift`",
    )


def _candidates(names: list[str]) -> Iterator[list[str]]:
    yield from ([name] for name in names)
    yield from (names[:size] for size in range(2, len(names) + 1))
