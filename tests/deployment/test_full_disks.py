"""Nothing leaves, and nothing is used, without its log entry."""

import errno
import os

import pytest

import fedfit
from fedfit_common.trust.witness import cross_check
from tests.deployment.processes import until
from tests.deployment.tables import assert_pooled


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
