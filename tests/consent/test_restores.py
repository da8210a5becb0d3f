"""A home from a backup must not revive what was withdrawn or revoked."""

import shutil

import pytest

import fedfit
from tests.deployment.processes import until
from tests.deployment.tables import FORMULA, NAMES, assert_pooled


def back_up(home):
    shutil.copytree(home, home.with_name("backup"))


def restore(home):
    shutil.rmtree(home)
    home.with_name("backup").rename(home)


def await_head(cluster, name):
    until(lambda: (head := cluster.coordinator.heads.of(name)) and head.seq == cluster.entries(name)[-1].seq)


def test_a_site_stops_until_its_operator_confirms(cluster, north):
    cluster.fit()
    cluster.stop_site("north")
    back_up(cluster.folder / "north")
    cluster.start_site("north")
    north("withdraw", "operator")
    await_head(cluster, "north")
    cluster.stop_site("north")
    restore(cluster.folder / "north")
    released = len(cluster.releases("north"))
    assert "nothing to confirm" in north("confirm-restore", status=2).err

    for _ in range(2):  # no restart of either end makes it forget
        cluster.restart()
        cluster.start_site("north")
        cluster.await_progress(study := cluster.submit(), "confirm-restore")
        assert "restore from a backup" in north("status", status=1).err
        assert len(cluster.releases("north")) == released
        cluster.stop_site("north")
    cluster.start_site("north")
    assert "trust-operator" in north("confirm-restore").out
    assert_pooled(cluster.operator.result(study).to_dict())
    cluster.stop_site("north")
    cluster.start_site("north")
    assert_pooled(cluster.fit())


def test_a_coordinator_stops_until_its_operator_confirms(cluster, operator):
    cluster.join("ada", analyst=True)
    cluster.stop()
    back_up(cluster.home)
    cluster.restart()
    until(lambda: len(cluster.coordinator.hub.connected()) == 3)
    cluster.operator.revoke("ada")
    last = cluster.coordinator.audit.head.hash
    until(lambda: all(last in each.site.desk.flag("coordinator's head") for each in cluster.daemons.values()))
    cluster.stop()
    restore(cluster.home)
    cluster.restart()
    until(lambda: cluster.coordinator.heads.stopped)
    cluster.restart()
    with fedfit.connect(cluster.folder / "ada") as ada, pytest.raises(fedfit.Unreachable, match="confirm-restore"):
        ada.fit(FORMULA)
    assert "confirm-restore" in operator("fit", FORMULA, status=5).err
    operator("revoke", "ada")
    operator("confirm-restore")
    assert_pooled(cluster.fit(sites=NAMES))
    cluster.restart()
    assert_pooled(cluster.fit(sites=NAMES))
