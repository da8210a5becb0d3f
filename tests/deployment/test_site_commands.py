"""What a site's operator does."""

import socket
from dataclasses import replace

import pytest

import fedfit
from fedfit_common.trust.certificates import Authority, Credentials, Role, signing_request
from fedfit_common.trust.channels import proxy_for
from fedfit_common.trust.enrolment import CREDENTIALS
from tests.deployment.processes import free_port, until
from tests.deployment.relay import Relay
from tests.deployment.tables import assert_pooled, write_table


@pytest.fixture
def waiting(cluster):
    """A study that waits for north's operator."""
    cluster.stop_site("north")
    cluster.start_site("north", "strict")
    cluster.await_progress(study := cluster.submit(), "fedfit-site approve")
    return study


def test_an_approval_outlasts_restarts_of_both_ends(cluster, waiting, north):
    shown = north("pending").out
    assert all(words in shown for words in (waiting, "operator asks", "died ~ age + sex", "Would leave"))
    assert "approval: 1" in north("status").out
    assert "pending" in north("approve", "nothing", status=2).err
    cluster.stop_site("north")
    cluster.restart()
    cluster.start_site("north")
    cluster.await_progress(waiting, "fedfit-site approve")
    assert north("pending").out == shown and cluster.releases("north") == []

    cluster.stop_site("north")
    north("approve", waiting)
    cluster.restart()
    cluster.start_site("north")
    assert_pooled(cluster.operator.result(waiting).to_dict())
    assert "No study" in north("pending").out
    assert f"approved study={waiting}" in north("audit", "show").out


def test_an_approval_may_take_longer_than_the_timeout(cluster, north):
    north("pause")
    assert "paused" in north("status").out
    updates = cluster.operator.watch(study := cluster.submit(timeout=0.01))
    until(lambda: "paused" in next(updates).study.message)
    assert [next(updates).study.state for _ in range(3)] == ["running"] * 3
    assert cluster.releases("north") == []
    north("resume")
    assert_pooled(cluster.operator.result(study).to_dict())


def test_deny(cluster, waiting, north):
    north("deny", waiting)
    with pytest.raises(fedfit.Refused, match=r"north.*denied"):
        cluster.operator.result(waiting)
    assert cluster.releases("north") == []


@pytest.mark.parametrize("restart", [False, True])
def test_a_study_cancelled_while_the_site_was_away_leaves_its_list(cluster, waiting, north, restart):
    cluster.stop_site("north")
    until(lambda: "north" not in cluster.coordinator.hub.connected())
    cluster.operator.cancel(waiting)
    if restart:
        cluster.restart()
    cluster.start_site("north")
    until(lambda: "No study" in north("pending").out)


def test_status_follows_the_link(cluster, north):
    assert f"connected to 127.0.0.1:{cluster.port}" in north("status").out
    cluster.stop()
    until(lambda: not cluster.is_connected("north"))
    assert "fedfit-site check" in north("status", status=1).err
    cluster.restart()
    until(lambda: cluster.is_connected("north"))
    north("status")


def test_leave(cluster, north):
    north("leave")
    assert {each.name: each.state for each in cluster.operator.sites()}["north"] == "revoked"
    assert_pooled(cluster.fit(), ["east", "south"])
    assert "revoked" in north("check", status=5).err
    north("audit", "verify")


@pytest.mark.parametrize(
    "words",
    ["pending", "approve x", "pause", "trust x", "statement", "leave", "audit verify", "audit show"],
)
def test_a_mistyped_home_is_named_and_left_alone(north, tmp_path, words):
    assert "--home" in north(*words.split(), status=2).err
    assert not (tmp_path / "north").exists()


def test_check_before_joining_spends_nothing(empty, north, tmp_path):
    empty.operator.invite("north").save(tmp_path / "invite")
    flags = ["--data", write_table(tmp_path, "north"), "--join", tmp_path / "invite"]
    assert "ok  TLS" in north("check", *flags, "--columns", "died,age").out
    assert "age" in north("check", *flags, "--columns", "agee", status=2).err
    assert "--columns" in north("check", *flags, status=2).err
    assert "strict" in north("check", *flags, "--columns", "all", "--policy", "strikt", status=2).err
    assert not (tmp_path / "north").exists()
    assert [each.state for each in empty.operator.sites()] == ["invited"]


def test_check_tells_the_causes_apart(empty, north, monkeypatch):
    empty.add_site("north")
    empty.stop_site("north")
    assert "the coordinator accepts north" in north("check").out
    good, resolve = Credentials.load(path := empty.folder / "north" / CREDENTIALS), socket.getaddrinfo

    def resolver(host, *rest):
        if host not in ("127.0.0.1", "alias.invalid"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve("127.0.0.1", *rest)

    def cause(**changes):
        replace(good, **changes).save(path)
        return north("check", status=5).err

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    request, other = signing_request(good.key), Authority.open(empty.folder / "other")
    assert "DNS:" in cause(address=f"unknown.invalid:{empty.port}")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "TCP:" in cause(address=f"127.0.0.1:{deaf.getsockname()[1]}")
    assert "wrong name" in cause(address=f"alias.invalid:{empty.port}")
    assert "north expired" in cause(certificate=empty.coordinator.authority.issue(request, "north", Role.SITE, -10))
    foreign = other.issue(request, "north", Role.SITE, 3600)
    assert "not this consortium's" in cause(certificate=foreign, authority=other.certificate)
    own = empty.coordinator._own
    stale = empty.coordinator.authority.issue(signing_request(own.key), "c", Role.COORDINATOR, -10, ["127.0.0.1"])
    # Or the coordinator could renew it before the check.
    monkeypatch.setattr("fedfit.coordinator.server.renewal_time", lambda _: float("inf"))
    empty.coordinator._own = replace(own, certificate=stale)
    assert "coordinator's certificate has expired" in cause()


@pytest.mark.parametrize("variable", ["https_proxy", "HTTPS_PROXY"])
def test_through_a_proxy(empty, north, monkeypatch, variable):
    with Relay(empty.port, connect=True) as proxy, Relay(free_port(), connect=True) as forbidding:
        monkeypatch.setenv(variable, f"http://user:secret@{proxy.address}")
        empty.add_site("north")
        assert len(proxy.requests) == 2  # to enrol, and to attend
        proxy.cut()
        assert_pooled(empty.fit(), ["north"])
        shown = north("check").out
        assert "ok  proxy" in shown and "ok  TLS" in shown and "secret" not in shown
        assert all("Basic dXNlcjpzZWNyZXQ=" in each for each in proxy.requests if each)

        monkeypatch.setenv(variable, f"http://{forbidding.address}")
        assert "403" in north("check", status=5).err
        monkeypatch.setenv(variable, f"https://{proxy.address}")
        assert "http://HOST:PORT" in north("check", status=2).err
        empty.stop_site("north")


@pytest.mark.parametrize(
    ("exempt", "host", "proxied"),
    [
        ("a.invalid, .b.invalid", "x.b.invalid", False),
        ("b.invalid", "ab.invalid", True),
        ("127.0.0.0/8", "127.0.0.1", False),
        ("*", "a.invalid", False),
    ],
)
def test_no_proxy(monkeypatch, exempt, host, proxied):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert bool(proxy_for(host)) == proxied
