"""Nothing leaves, and nothing is used, without its log entry."""

import errno
import os
import shutil
import sqlite3

import pytest

import fedfit
from fedfit_client.desk import Desk
from fedfit_common.trust.witness import cross_check
from tests.deployment.processes import until
from tests.deployment.tables import assert_pooled, write_table


@pytest.fixture
def fill(cluster, monkeypatch):
    """A party's disk fills half-way through the first log entry that holds `words`. None makes room again."""
    triggers, full, write = {}, set(), os.pwrite

    def limited(descriptor, data, offset):
        inode = os.fstat(descriptor).st_ino
        if (words := triggers.get(inode)) is not None:
            if (inode, words) in full:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if words in data:
                full.add((inode, words))
                data = data[: len(data) // 2]
        return write(descriptor, data, offset)

    def at(name, words):
        triggers[(cluster.folder / name / "audit" / "log.jsonl").stat().st_ino] = words

    monkeypatch.setattr(os, "pwrite", limited)
    return at


@pytest.fixture
def leave_free(monkeypatch):
    """Sets how many bytes every disk says that it has."""
    usage = shutil.disk_usage
    return lambda free: monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(free=free))


def no_room(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def assert_logs_agree(cluster):
    assert cross_check(
        cluster.folder / "north" / "audit", cluster.home / "audit", cluster.coordinator.operator.authority
    )


def test_at_a_site(cluster, fill, command):
    fill("north", b'"round":1')
    with pytest.raises(fedfit.Unreachable, match="north stayed away"):
        cluster.fit(timeout=0.5)
    assert not any(each.event == "round" for each in cluster.entries("coordinator"))
    until(lambda: "disk full" in cluster.daemons["north"].site.desk.flag("link"))
    assert "disk full" in command("fedfit-site", "status", "--home", cluster.folder / "north", status=1).err
    fill("north", None)
    assert_pooled(cluster.fit())
    assert_logs_agree(cluster)


def test_at_a_site_in_the_middle_of_a_study(cluster, fill):
    fill("north", b'"round":4')
    cluster.await_progress(study := cluster.submit(), "north is waiting")
    assert cluster.releases("north")
    fill("north", None)
    assert_pooled(cluster.operator.result(study).to_dict())
    assert_logs_agree(cluster)


def test_at_the_coordinator(cluster, fill):
    fill("coordinator", b'"submitted"')
    with pytest.raises(fedfit.Unreachable, match="disk full"):
        cluster.submit()
    assert cluster.operator.studies() == []
    fill("coordinator", b'"round":1')
    with pytest.raises(fedfit.Unreachable, match="goes on when there is room"):
        cluster.operator.result(study := cluster.submit(timeout=0.3))
    assert cluster.releases("north") == []
    fill("coordinator", None)
    until(lambda: cluster.operator.studies()[0].state != "running")
    assert_pooled(cluster.operator.result(study).to_dict())
    assert_logs_agree(cluster)


def test_the_health_checks_fail_before_any_study_does(cluster, north, operator, leave_free, monkeypatch):
    def assert_unhealthy():
        assert "disk full" in north("status", status=1).err
        shown = operator("sites", status=1)
        assert "connected" in shown.out and "disk full" in shown.err

    leave_free(1000)
    assert_unhealthy()
    leave_free(2**30)
    with monkeypatch.context() as patch:  # as under a quota, which the free space does not show
        patch.setattr(os, "fsync", no_room)
        assert_unhealthy()
    north("status")
    operator("sites")


@pytest.mark.parametrize("mended_by", ["more room", "an answer"])
def test_room_for_the_log_but_not_for_the_table(cluster, north, leave_free, monkeypatch, mended_by):
    leave_free(2**23)
    write_table(cluster.folder / "tables", "north")
    with monkeypatch.context() as patch, pytest.raises(fedfit.BadInput, match=r"north.*no space"):
        patch.setattr("fedfit_client.tables.opening.new_folder", no_room)
        cluster.fit()
    assert "did not fit" in north("status", status=1).err
    if mended_by == "more room":
        leave_free(2**30)
    else:
        assert_pooled(cluster.fit())
    north("status")


def test_room_for_the_log_but_not_for_the_desk(cluster, north, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Desk, "count_attempt", full)
        patch.setattr("fedfit_client.daemon.check_room", no_room)
        cluster.await_progress(study := cluster.submit(), "waiting for a connection")
        until(lambda: "disk full" in cluster.daemons["north"].site.desk.flag("link"))
        north("status", status=1)
        assert cluster.releases("north") == []
    assert_pooled(cluster.operator.result(study).to_dict())
    assert_logs_agree(cluster)
