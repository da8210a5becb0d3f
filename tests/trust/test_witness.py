import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.audit import AuditLog
from fedfit_common.trust.audit.records import head_to_json
from fedfit_common.trust.certificates import Role
from fedfit_common.trust.witness import cross_check


@pytest.fixture
def parties(enrol):
    return {"hub": enrol("hub", Role.COORDINATOR), "north": enrol("north")}


@pytest.fixture
def run(tmp_path, parties):
    def run(name, rounds=3, logged="ab", alter=lambda head: head):
        folders = {party: tmp_path / name / party for party in parties}
        hub, north = (AuditLog(folders[party], parties[party]) for party in parties)
        with closing(hub), closing(north):
            for number in range(rounds):
                step = {"study": "s", "attempt": 1, "round": number}
                heads = {"coordinator": head_to_json(hub.head)}
                head = north.append("reply", step | {"heads": heads, "replies": {"north": "ab"}})
                heads = {"north": head_to_json(alter(head))}
                hub.append("round", step | {"heads": heads, "replies": {"north": logged, "south": "cd"}})
        return folders

    return run


def fails_both_ways(folders, authority, message):
    for own, other in (("hub", "north"), ("north", "hub")):
        with pytest.raises(CheckFailed, match=message):
            cross_check(folders[own], folders[other], authority.certificate)


def test_honest_logs_agree(run, authority):
    hub, north = run("a").values()
    assert cross_check(hub, north, authority.certificate) == cross_check(north, hub, authority.certificate) == 6
    with pytest.raises(CheckFailed, match="Both logs"):
        cross_check(hub, hub, authority.certificate)


@pytest.mark.parametrize("party", ["hub", "north"])
def test_a_keeper_who_goes_back_to_an_old_copy(run, authority, tmp_path, party):
    old = shutil.copytree(run("a")[party], tmp_path / "old")
    fails_both_ways(run("a") | {party: old}, authority, "old/log.jsonl, line 5 .*cut short")


@pytest.mark.parametrize("party", ["hub", "north"])
def test_a_keeper_who_rewrites_the_whole_log(run, authority, party):
    fails_both_ways(run("a") | {party: run("b", rounds=0)[party]}, authority, f"b/{party}/log.jsonl.*(rewritten|cut)")
    fails_both_ways(run("c") | {party: run("d")[party]}, authority, "rewritten")


def test_a_reply_that_the_site_never_sent(run, authority):
    fails_both_ways(run("a", logged="ff"), authority, "round 0.* is not in that site's log")


def test_a_made_up_head_accuses_nobody(run, authority):
    fails_both_ways(run("a", alter=lambda head: replace(head, seq=99)), authority, "hub/log.jsonl.*bad signature")
