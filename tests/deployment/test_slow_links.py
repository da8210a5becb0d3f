"""A slow link is not a dead one. gRPC's waits are a twentieth of the real ones here."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fedfit.coordinator import server
from fedfit_common.trust import channels
from fedfit_common.trust.certificates import Credentials
from fedfit_common.trust.enrolment import CREDENTIALS
from fedfit_common.wire import AttendResponse, Close, Request
from tests.deployment.processes import until
from tests.deployment.relay import Relay
from tests.tables_for_fits import estimates

SCALE = 20
ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 251))).add_prefix("x")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for module, name in ((channels, "OPTIONS"), (server, "SERVER_OPTIONS")):
        scaled = [(key, value // SCALE if key.endswith("_ms") else value) for key, value in getattr(module, name)]
        monkeypatch.setattr(module, name, scaled)
    monkeypatch.setattr(channels, "HEARTBEAT_SECONDS", channels.HEARTBEAT_SECONDS / SCALE)


@pytest.fixture
def relay(empty, tmp_path):
    """The one site's link."""
    ROWS.to_parquet(table := tmp_path / "north.parquet")
    empty.add_site("north", table=table)
    empty.stop_site("north")
    with Relay(empty.port) as relay:
        path = tmp_path / "north" / CREDENTIALS
        replace(Credentials.load(path), address=relay.address).save(path)
        empty.start_site("north")
        yield relay


def test_a_reply_that_takes_longer_than_a_ping_may(empty, relay):
    relay.rate = 80_000
    study = empty.operator.submit("x0 ~ .")
    until(lambda: empty.operator.studies()[0].state != "running" or relay.connections > 1, pause=0.2)
    assert relay.connections == 1
    design = np.column_stack([np.ones(len(ROWS)), ROWS.drop(columns="x0")])
    assert_allclose(estimates(empty.operator.result(study)), np.linalg.lstsq(design, ROWS.x0)[0], atol=1e-10)
    assert max(each.stat().st_size for each in (empty.home / "audit" / "payloads").iterdir()) > 3 * relay.rate


def test_a_request_that_takes_longer_than_a_ping_may(empty, relay):
    relay.rate = 80_000
    request = Request(study="long", close=Close(), design_hash=bytes(4 * relay.rate))
    empty.coordinator.hub.announce({"north": AttendResponse(request=request)})
    until(lambda: "long" in empty.daemons["north"]._ended or relay.connections > 1)
    assert relay.connections == 1


def test_both_ends_notice_a_silent_link(empty, relay):
    relay.flowing.clear()
    until(lambda: not empty.is_connected("north") and not empty.coordinator.hub.connected())
    relay.flowing.set()
    assert empty.operator.fit("x0 ~ x1").to_dict()["n"] == len(ROWS)
