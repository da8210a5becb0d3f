"""Finds the grant that covers a study, or has the study wait for the operator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fedfit_client.desk import DENIED, PENDING, Desk, Grant, Keys
from fedfit_client.grants.notifying import notify
from fedfit_client.grants.plans import amendments
from fedfit_client.grants.review import headline
from fedfit_client.rules.evidence import Term
from fedfit_client.rules.policy import Policy
from fedfit_client.rules.rulebook import THE_STUDY, Breach, Fault
from fedfit_client.served import unserved
from fedfit_client.site import Site
from fedfit_common.columns import SITE
from fedfit_common.errors import BadInput, Unreachable
from fedfit_common.model import named_columns
from fedfit_common.spelling import name_key
from fedfit_common.studies import roster_of
from fedfit_common.studies.descriptions import grouped_by
from fedfit_common.studies.entries import MOST_ENTRIES, check_entry
from fedfit_common.trust.certificates import Holder
from fedfit_common.wire import Analysis, Standing

MOST_WAITING = 100


class MustWait(Exception):
    """The argument says for whom, and what they must do."""


@dataclass(frozen=True)
class Cover:
    """The grants under which a study runs. A rehearsal and the `open` policy trust everyone, and need none."""

    trusted: bool = False
    grants: Sequence[Grant] = ()
    # The plan's entry that a single study matches.
    entry: str = ""

    @property
    def plans(self) -> Mapping[str, Grant]:
        return {each.table: each for each in self.grants if each.table is not None}

    @property
    def ids(self) -> list[str]:
        return [each.id for each in self.grants]

    @classmethod
    def standing(cls, site: Site, analyst: Holder) -> Cover:
        """All that this analyst has been granted so far."""
        if _grants_everything(site):
            return cls(trusted=True)
        if site.desk.pins().get(("analyst", analyst.name)) != analyst.fingerprint:
            return cls()
        if trust := trust_in(site.desk, site.policy, analyst.name):
            return cls(trusted=True, grants=[trust])
        return cls(grants=[each for table in site.settings.tables if (each := site.desk.grant(analyst.name, table))])

    def check_in_force(self, desk: Desk) -> None:
        for each in self.grants:
            if not (now := desk.grant(each.analyst, each.table)) or (each.is_plan and now.number != each.number):
                raise Breach.of("grant", Fault(THE_STUDY, "its grant has ended", "ask for it again"))

    def check_pinned(self, site: Site, peers: Mapping[str, str]) -> None:
        keys = {("site", name): fingerprint for name, fingerprint in peers.items()}
        for _, name in () if _grants_everything(site) else unpinned(site.desk, site.policy, keys):
            raise Breach.of("peers", Fault(Term(name), "no grant here has pinned this peer's key"))


def require(site: Site, id: str, analysis: Analysis, analyst: Holder, sites: Mapping[str, str]) -> Cover:
    """`sites` holds fingerprints. Raises MustWait while the study needs the operator, and Breach if it was denied."""
    if _grants_everything(site) or analysis.HasField("catalogue"):
        return Cover(trusted=not analysis.HasField("catalogue"))
    desk, waiting = site.desk, site.desk.request(id)
    if waiting and waiting.state != PENDING:
        reason = "the site's operator denied it" if waiting.state == DENIED else "it was withdrawn"
        raise Breach.of("approval", Fault(THE_STUDY, reason))
    peers = {("site", name): fingerprint for name, fingerprint in sites.items() if name != site.name}
    keys = {("analyst", analyst.name): analyst.fingerprint}
    cover: Cover | None
    if trust := trust_in(desk, site.policy, analyst.name):
        _pin_on_first_use(site, keys, peers)
        cover = Cover(trusted=True, grants=[trust])
    else:
        cover = _planned(site, id, analysis, analyst)
    roster = set(roster_of(analysis))
    keys |= {holder: fingerprint for holder, fingerprint in peers.items() if holder[1] in roster}
    if cover and not unpinned(desk, site.policy, keys):
        if waiting:
            desk.forget_request(id)
        return cover
    if not waiting:
        _ask(site, id, analysis, analyst, keys)
    raise MustWait(f"its operator to run `fedfit-site pending`, then `fedfit-site approve {id}`{_why(site, keys)}")


def _why(site: Site, keys: Keys) -> str:
    """An analyst would not guess that a study which ran before waits only because another site has joined."""
    new = [name for role, name in unpinned(site.desk, site.policy, keys) if role == "site"]
    has_met_others = any(role == "site" for role, _ in site.desk.pins())
    if not (new and has_met_others):
        return ""
    return f", as the key of {', '.join(sorted(new))} is new there (--sites can leave it out)"


def trust_in(desk: Desk, policy: Policy, analyst: str) -> Grant | None:
    return None if policy.approve_every_study else desk.grant(analyst, None)


def unpinned(desk: Desk, policy: Policy, keys: Keys) -> Keys:
    pins = _pins(desk, policy)
    return {holder: fingerprint for holder, fingerprint in keys.items() if pins.get(holder) != fingerprint}


def standing_of(site: Site) -> Standing:
    if _grants_everything(site):
        return Standing(everyone=True)
    pins = _pins(site.desk, site.policy)
    trusted = ((key, trust_in(site.desk, site.policy, name)) for (role, name), key in pins.items() if role == "analyst")
    return Standing(
        analysts={key: trust.ends for key, trust in trusted if trust},
        peers={name: key for (role, name), key in pins.items() if role == "site"},
    )


def _pins(desk: Desk, policy: Policy) -> Keys:
    return desk.pins() | {("site", name): fingerprint for name, fingerprint in policy.peers.items()}


def _grants_everything(site: Site) -> bool:
    return site.rehearsal or site.policy.grants_everything


def _planned(site: Site, id: str, analysis: Analysis, analyst: Holder) -> Cover | None:
    asked = amendments(site.desk, site.name, id, analyst.name, analysis)
    if not asked:
        raise BadInput("This site is not among the study's sites.")
    if any(each.new for each in asked):
        return None
    return Cover(grants=[each.plan for each in asked if each.plan], entry=asked[0].entry)


def _pin_on_first_use(site: Site, analyst: Keys, peers: Keys) -> None:
    """Trust can be given before anyone else has joined, so it takes the keys that come with its first study."""
    pins = site.desk.pins()
    first = {holder: fingerprint for holder, fingerprint in analyst.items() if holder not in pins}
    if all(role != "site" for role, _ in pins) and all(pins.get(each, key) == key for each, key in analyst.items()):
        first |= peers
    if first:
        site.audit.append("pinned", {"keys": {f"{role} {name}": key for (role, name), key in first.items()}})
        with site.desk.transaction():
            site.desk.pin(first)


def _ask(site: Site, id: str, analysis: Analysis, analyst: Holder, keys: Keys) -> None:
    """The operator is not troubled with a request that is malformed, or names what is not served."""
    if sum(each.analyst == analyst.name for each in site.desk.pending()) >= MOST_WAITING:
        raise Unreachable(f"{MOST_WAITING} of this analyst's requests are waiting already. Cancel some, or use a plan.")
    for amendment in amendments(site.desk, site.name, id, analyst.name, analysis):
        if len(amendment.earlier) + len(amendment.new) > MOST_ENTRIES:
            raise BadInput(f"A plan has at most {MOST_ENTRIES:,} entries. Begin another with `fedfit propose --fresh`.")
        site.table_settings(amendment.table)
        for entry in amendment.new:
            check_entry(entry)
    if not analysis.HasField("proposal"):
        _check_columns(site, analysis)
    site.desk.ask(id, analyst.name, analysis, keys)
    notify(site.settings.notify, headline(id, analyst.name, analysis))


def _check_columns(site: Site, analysis: Analysis) -> None:
    if (served := site.table_settings(analysis.model.table).columns) is not None:
        for name in (*named_columns(analysis.model), *analysis.describe.columns, *grouped_by(analysis)):
            if name_key(name) not in (SITE, *map(name_key, served)):
                raise unserved(name, served)
