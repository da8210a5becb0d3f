"""A rehearsal ends, whatever its sites are doing at that moment."""

import os
import select
import socket
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

import fedfit
from fedfit.coordinator.hub import Hub
from fedfit_client import daemon
from fedfit_common.trust.channels import dial
from tests.deployment.processes import PATIENCE, until
from tests.deployment.tables import FORMULA, NAMES, table, write_table

# Below the 20 s after which gRPC gives up a silent handshake, and so would end a hang by itself.
HANG_SECONDS = 15


@pytest.fixture
def told_to_stop(monkeypatch):
    told, stop = threading.Event(), daemon.Daemon.stop
    monkeypatch.setattr(daemon.Daemon, "stop", lambda self: (stop(self), told.set()))
    return told


def fail_at_once_and_close(when):
    sites = fedfit.rehearse({"north": table("north")})
    until(when)
    with pytest.raises(fedfit.BadInput, match="no site `south`"):
        sites.fit(FORMULA, sites="south")
    (closing := threading.Thread(target=sites.close, daemon=True)).start()
    closing.join(HANG_SECONDS)
    assert not closing.is_alive() and not sites.home.exists()


@pytest.mark.parametrize("moment", ["before the call", "during the handshake"])
def test_a_site_that_is_still_dialling(monkeypatch, told_to_stop, moment):
    """It dials a port that never answers, so the coordinator cannot hang up on it."""
    dialling = threading.Event()

    def dial_into_silence(credentials, **options):
        dialling.set()
        if moment == "before the call":
            told_to_stop.wait(PATIENCE)
        return dial(replace(credentials, address=f"127.0.0.1:{silent.getsockname()[1]}"), **options)

    def has_called():
        return select.select([silent], [], [], 0)[0]

    monkeypatch.setattr(daemon, "dial", dial_into_silence)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fail_at_once_and_close(dialling.is_set if moment == "before the call" else has_called)


def test_a_site_that_is_let_in_after_the_coordinator_has_hung_up(monkeypatch):
    arrived, closed, hubs, attach = threading.Event(), threading.Event(), [], Hub.attach

    def attach_late(hub, *arguments):
        arrived.set()
        closed.wait(PATIENCE)
        stream = attach(hub, *arguments)
        hubs.append(hub)
        return stream

    monkeypatch.setattr(Hub, "attach", attach_late)
    fail_at_once_and_close(arrived.is_set)
    closed.set()
    until(lambda: hubs and not hubs[0].connected())


def test_a_script_that_never_closes_it_still_exits(tmp_path):
    for name in NAMES:
        write_table(tmp_path / "tables", name)
    script = f"import fedfit; sites = fedfit.rehearse('tables'); sites.fit('{FORMULA}'); print(sites.home)"
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    assert not os.path.exists(ended.stdout.strip())
