"""A consortium in memory, for simulations on made-up rows.

Studies take a deployment's own path, through each site's gate, rules and masks. Only the network and the logs are gone.
"""

import threading
import weakref
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Unpack

from fedfit.coordinator.hub import Patience
from fedfit.coordinator.links import LiveLink, Station
from fedfit.results.fit import Fit
from fedfit.rounds.conversation import Conversation
from fedfit.studies.conduct import check_request, conduct
from fedfit.studies.requests import build_analysis
from fedfit_client.desk import Desk
from fedfit_client.release.gate import Gate
from fedfit_client.rules.policy import load_policy
from fedfit_client.settings import Settings, TableSettings
from fedfit_client.site import Site
from fedfit_client.tables import frame_table
from fedfit_common.dictionary import check_sites
from fedfit_common.studies.options import Options
from fedfit_common.trust.audit import JSON, Head
from fedfit_common.trust.certificates import Authority, Credentials, Role, new_key, signing_request
from fedfit_common.trust.signatures import sign_study
from fedfit_common.wire import AttendRequest, AttendResponse, Standing

LIFETIME_SECONDS = 365 * 86400


class Simulation:
    """Fits one formula by any number of methods."""

    def __init__(
        self,
        frames: Mapping[str, object],
        formula: str,
        *,
        policy: str | Mapping[str, object] = "open",
        **options: Unpack[Options],
    ) -> None:
        self._formula, self._options, self._studies = formula, options, 0
        authority, rules = Authority.in_memory(), load_policy(policy, Path())

        def credentials(name: str, role: Role) -> Credentials:
            key = new_key()
            certificate = authority.issue(signing_request(key), name, role, LIFETIME_SECONDS)
            return Credentials(key, certificate, authority.certificate, "")

        self._analyst, coordinator = (
            credentials("operator", Role.OPERATOR),
            credentials("coordinator", Role.COORDINATOR),
        )
        self.sites: dict[str, Site] = {}
        for name, frame in sorted(frames.items()):
            settings = Settings({"default": TableSettings(frame_table(frame), None)}, rules)
            own = credentials(name, Role.SITE)
            self.sites[name] = Site(Path(), own, settings, _NoLog(), Desk(None), rehearsal=True)
            weakref.finalize(self, self.sites[name].desk.close)
            self.sites[name].secret = name.encode()  # so that its folds repeat
        self._station = Station(_Gates(self.sites, coordinator), _NoLog(), lambda: coordinator, dict)

    def fit(self, **options: Unpack[Options]) -> Fit:
        analysis = build_analysis(self._formula, **(self._options | options))
        analysis.sites[:] = list(analysis.sites or self.sites)
        check_sites(analysis.model.dictionary, self.sites)
        check_request(analysis)
        self._studies += 1
        study = f"simulation-{self._studies}"
        link = LiveLink(self._station, _Unwatched(), analysis.timeout_seconds)
        conversation = Conversation(link, study, 1, sign_study(self._analyst, study, analysis))
        try:
            result = conduct(conversation, analysis)
        finally:
            conversation.close()
        result.study = study
        return Fit(result)


class _Gates:
    """Stands in for the hub."""

    def __init__(self, sites: Mapping[str, Site], coordinator: Credentials) -> None:
        self._gates = {name: Gate(site) for name, site in sites.items()}
        self.certificates = {name: site.credentials.certificate for name, site in sites.items()}
        self.standings = dict.fromkeys(sites, Standing(everyone=True))
        for gate in self._gates.values():
            gate.meet(coordinator.certificate)

    def gather(self, sites: Collection[str], patience: Patience) -> None:
        pass

    def exchange(
        self, study: str, envelopes: Mapping[str, AttendResponse], patience: Patience
    ) -> dict[str, AttendRequest]:
        return {site: self._gates[site].answer(envelope) for site, envelope in envelopes.items()}

    def announce(self, envelopes: Mapping[str, AttendResponse]) -> None:
        for site, envelope in envelopes.items():
            self._gates[site].close(envelope.request.study)


class _NoLog:
    head = Head(0, "", b"")

    def append(self, event: str, fields: Mapping[str, JSON], payloads: Mapping[str, bytes] = {}) -> Head:
        return self.head

    def latest_head(self) -> Head:
        return self.head


class _Unwatched:
    interrupt = threading.Event()

    def report(self, progress: str, waiting: bool) -> None:
        pass

    def insist(self, write: Callable[[], object]) -> object:
        return write()
