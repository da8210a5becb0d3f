"""What an analyst and the coordinator's operator do."""

import json
import threading

import pytest

import fedfit
from fedfit.coordinator.hub import Hub, Patience
from fedfit.coordinator.server import Coordinator
from fedfit_common.trust.certificates import Credentials, hosts_of
from fedfit_common.wire import AttendResponse, Standing
from tests.deployment.processes import free_port
from tests.deployment.tables import FORMULA, NAMES, assert_pooled, write_table

FIT = ("fit", FORMULA, "--family", "binomial")


def test_several_at_once(cluster):
    for study in [cluster.submit() for _ in range(5)]:
        assert_pooled(cluster.operator.result(study).to_dict())


def test_a_site_that_stays_away_is_named(cluster, operator):
    cluster.stop_site("south")
    assert "Site south stayed away" in operator(*FIT, "--timeout", "0.3", status=5).err
    assert_pooled(json.loads(operator(*FIT, "--sites", "east,north", "--json").out), ["east", "north"])


def test_a_site_that_keeps_dropping_out_times_out_too():
    hub, reports = Hub(), []

    def flap(delay, waiting):
        reports.append(delay)
        assert len(reports) < 50
        hub.detach("north") if hub.connected() else hub.attach("north", b"", Standing(), AttendResponse())

    with pytest.raises(fedfit.Unreachable, match="north"):
        hub.exchange("study", {"north": AttendResponse()}, Patience(0.35, threading.Event(), flap))


def test_a_site_that_has_not_joined_is_left_out_aloud_or_waited_for(empty, caplog):
    with pytest.raises(fedfit.Unreachable, match="No site has joined"):
        empty.submit()
    empty.add_site("east")
    empty.operator.invite("north")
    assert_pooled(empty.fit(), ["east"])
    assert "not joined: north" in caplog.text
    empty.await_progress(study := empty.submit(sites="east,north"), "north is waiting")
    empty.add_site("north")
    assert_pooled(empty.operator.result(study).to_dict(), ["east", "north"])


def test_detach_show_and_cancel(cluster, operator):
    cluster.stop_site("south")
    kept, dropped = (operator(*FIT, "--detach").out.strip() for _ in range(2))
    cluster.await_progress(kept, "south")
    assert "south is waiting for a connection" in operator("studies").out
    operator("cancel", dropped)
    assert "cancelled" in operator("show", dropped, status=4).err

    cluster.stop()
    assert "fedfit serve" in operator("show", kept, status=5).err
    cluster.restart()
    cluster.start_site("south")
    assert_pooled(json.loads(operator("show", kept, "--json").out))
    assert "it is done" in operator("cancel", kept, status=2).err
    assert "fedfit studies" in operator("show", "nothing", status=2).err
    assert [line.split()[4] for line in operator("studies").out.splitlines()[1:]] == ["done", "cancelled"]


def test_a_rehearsals_home_can_be_read_but_not_served(operator, tmp_path):
    for name in NAMES:
        write_table(tmp_path / "tables", name)
    fit = json.loads(operator(*FIT, "--data", tmp_path / "tables", "--json").out)
    assert fit["study"] in operator("studies").out
    assert json.loads(operator("show", fit["study"], "--json").out) == fit
    assert json.loads(operator("audit", "replay", fit["study"], "--json").out) == fit
    with pytest.raises(fedfit.BadInput, match="rehearsal"):
        Coordinator(tmp_path / "coordinator", f"127.0.0.1:{free_port()}")


def test_a_new_address_keeps_the_old_name(tmp_path):
    for host in ("old.invalid", "new.invalid"):
        Coordinator(tmp_path, f"{host}:7443", f"127.0.0.1:{free_port()}").stop()
    assert {"old.invalid", "new.invalid"} <= set(hosts_of(Credentials.load(tmp_path / "coordinator.json").certificate))


def test_starts_that_are_refused(empty, tmp_path):
    with pytest.raises(fedfit.BadInput, match="--address"):
        Coordinator(tmp_path / "second")
    with pytest.raises(fedfit.Unreachable, match="port in use"):
        Coordinator(tmp_path / "second", f"127.0.0.1:{empty.port}")
    empty.stop()
    (empty.home / "authority.json").unlink()
    with pytest.raises(fedfit.BadInput, match="Restore"):
        empty.restart()
    assert not (empty.home / "authority.json").exists()


def test_with_no_coordinator(empty, operator, command, monkeypatch, tmp_path):
    monkeypatch.setattr("fedfit.consortium.FIRST_PATIENCE_SECONDS", 0)
    empty.stop()
    assert "fedfit serve" in operator("sites", status=5).err
    assert "fedfit serve" in command("fedfit", "invite", "north", "--home", tmp_path / "none", status=2).err
