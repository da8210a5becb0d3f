from dataclasses import replace
from types import SimpleNamespace

import pytest

from fedfit.coordinator.links import LiveLink
from fedfit.solvers.catalogue import METHODS
from fedfit_client.release.gate import Gate
from fedfit_common.trust.signatures import sign_request
from fedfit_common.wire import digest


@pytest.fixture
def depart(monkeypatch):
    """Has the coordinator call `step(federation, problem)` before it fits, and keep no count of what it asks."""

    def install(step):
        honest, uncounted = METHODS["newton"], SimpleNamespace(add=lambda *_: (None, 0))

        def fit(federation, problem):
            step(federation, problem)
            return honest.fit(federation, problem)

        monkeypatch.setitem(METHODS, "newton", replace(honest, fit=fit))
        monkeypatch.setattr("fedfit.rounds.summing.Spending", lambda needs: uncounted)

    return install


@pytest.fixture
def tap(monkeypatch):
    """Lists (site, request, reply) as they pass the gates.

    With `alter(site, envelope)`, the coordinator changes each site's request, and signs that one.
    """

    def install(alter=None):
        passed, answer, envelopes = [], Gate.answer, LiveLink._envelopes

        def tapped(gate, envelope):
            given = answer(gate, envelope)
            passed.append((gate._site.name, envelope.request, given.reply))
            return given

        def altered(link, *honest):
            for site, envelope in (made := envelopes(link, *honest)).items():
                alter(site, envelope)
                envelope.signature = sign_request(link._station.credentials(), digest(envelope.request))
            return made

        monkeypatch.setattr(Gate, "answer", tapped)
        if alter:
            monkeypatch.setattr(LiveLink, "_envelopes", altered)
            monkeypatch.setattr("fedfit.coordinator.links.check_signatures", lambda *_: None)
        return passed

    return install
