"""The `audit` commands, on the logs of a real study."""

import json
import shutil

import pytest

from fedfit_common.trust.audit import AuditLog
from fedfit_common.trust.certificates import Credentials
from fedfit_common.wire import Result
from tests.deployment.cluster import Cluster
from tests.deployment.tables import NAMES

ENDS = pytest.mark.parametrize(
    ("program", "own", "other"), [("fedfit", "coordinator", "north"), ("fedfit-site", "north", "coordinator")]
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_grpc_proxy", "127.0.0.1")
        with Cluster(tmp_path_factory.mktemp("finished")) as cluster:
            for name in NAMES:
                cluster.add_site(name)
            return cluster, cluster.fit()


@pytest.fixture
def fit(finished, tmp_path):
    """The result, with a copy of every home in tmp_path."""
    shutil.copytree(finished[0].folder, tmp_path, dirs_exist_ok=True)
    return finished[1]


def rewrite(home, entries, change):
    """The keeper writes its whole log again, with its own key."""
    shutil.rmtree(home / "audit")
    file = "coordinator.json" if home.name == "coordinator" else "credentials.json"
    log = AuditLog(home / "audit", Credentials.load(home / file))
    for entry in entries[1:]:
        log.append(entry.event, entry.fields, {name: change(name, entry.payload(name)) for name in entry.payloads})
    log.close()


@ENDS
def test_verify(fit, command, tmp_path, program, own, other):
    verify = [program, "audit", "verify", "--home", tmp_path / own]
    assert "It agrees" in command(*verify, "--against", tmp_path / other).out
    log = tmp_path / own / "audit" / "log.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole + b'{"seq":')
    assert "torn by a crash" in command(*verify).out
    log.write_bytes(whole.replace(b'"round":2', b'"round":3'))
    assert "was edited" in command(*verify, status=1).err
    log.write_bytes(whole[:-20])
    assert "cut off" in command(*verify, status=1).err


@ENDS
@pytest.mark.parametrize("keeper", ["north", "coordinator"])
def test_a_keepers_rewrite_shows_against_the_other_end(finished, fit, command, tmp_path, program, own, other, keeper):
    rewrite(tmp_path / keeper, finished[0].entries(keeper), lambda _, data: data)
    verify = [program, "audit", "verify", "--home", tmp_path / own]
    command(*verify)
    fault = command(*verify, "--against", tmp_path / other / "audit", status=1).err
    assert "rewritten" in fault and f"Error: {tmp_path / keeper}" in fault


def test_two_sites_do_not_vouch_for_each_other(fit, command, tmp_path):
    words = ["audit", "verify", "--home", tmp_path / "north", "--against", tmp_path / "south"]
    assert "neither vouches" in command("fedfit-site", *words).out


def test_show(fit, command, tmp_path):
    for program, home, words in (("fedfit", "coordinator", "total of east"), ("fedfit-site", "north", "sent, masked")):
        show = [program, "audit", "show", "--home", tmp_path / home]
        shown = command(*show, fit["study"]).out
        assert words in shown and "died ~ age + sex" in shown and " = [" not in shown
        assert " = [" in command(*show, "--numbers").out
        assert "no study" in command(*show, "nothing", status=2).err


def test_replay(finished, fit, command, tmp_path):
    replay = ["fedfit", "audit", "replay", "--home", tmp_path / "coordinator"]
    assert json.loads(command(*replay, fit["study"], "--json").out) == fit
    assert "no study" in command(*replay, "nothing", status=2).err

    def inflate(name, data):
        return data + Result(rows=9999).SerializeToString() if name == "result" else data

    rewrite(tmp_path / "coordinator", finished[0].entries("coordinator"), inflate)
    assert "not the one in the log" in command(*replay, fit["study"], status=1).err
    for path in (tmp_path / "coordinator").glob("studies.sqlite*"):
        path.unlink()
    assert "does not follow" in command(*replay, fit["study"], status=1).err
