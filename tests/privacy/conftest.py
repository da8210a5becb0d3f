from dataclasses import replace

import pytest

from fedfit.methods import newton
from fedfit_client.release.gate import Gate


@pytest.fixture
def depart(monkeypatch):
    """Has the coordinator call `step(federation, problem)` before it fits, or declare other needs."""

    def install(step=lambda federation, problem: None, needs=None):
        honest = newton.METHOD

        def fit(federation, problem):
            step(federation, problem)
            return honest.fit(federation, problem)

        method = replace(honest, fit=fit, needs=needs or honest.needs)
        monkeypatch.setattr(newton, "METHOD", method)

    return install


@pytest.fixture
def tap(monkeypatch):
    """Lists (site, request, reply) as they pass the gates. `alter(site, envelope)` may first change a request."""

    def install(alter=lambda site, envelope: None):
        passed, answer = [], Gate.answer

        def tapped(gate, envelope):
            alter(gate._site.name, envelope)
            given = answer(gate, envelope)
            passed.append((gate._site.name, envelope.request, given.reply))
            return given

        monkeypatch.setattr(Gate, "answer", tapped)
        return passed

    return install
