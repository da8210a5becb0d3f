"""Who is turned away."""

import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import replace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import fedfit
from fedfit_common.trust.certificates import Authority, Role, new_key, signing_request
from fedfit_common.trust.channels import HEADERS, PROTOCOL_HEADER, dial
from fedfit_common.trust.enrolment import enrol
from fedfit_common.wire.v1 import services_pb2 as wire
from tests.deployment.cluster import Cluster
from tests.deployment.processes import PATIENCE, until
from tests.deployment.tables import FORMULA, NAMES, assert_pooled

Code = grpc.StatusCode
CHECK = "/fedfit.v1.IdentityService/Check"
ALLOWED = {
    "Enrol": {"site-invitation", "analyst-invitation"},
    "Check": {"site", "analyst", "operator"},
    "Renew": {"site", "analyst"},
    "Attend": {"site"},
    "Leave": {"site"},
    **{name: {"analyst", "operator"} for name in ("Submit", "Watch", "Cancel", "ListStudies", "ListSites")},
    **{name: {"operator"} for name in ("Invite", "Revoke", "ConfirmRestore")},
}


def outcome(channel, path=CHECK, body=b"", headers=HEADERS):
    """The status and words with which any kind of call is answered."""
    try:
        next(channel.stream_stream(path)(iter([body]), metadata=headers, timeout=PATIENCE), None)
    except grpc.RpcError as error:
        return error.code(), error.details()
    return Code.OK, ""


def call(credentials, *arguments, **options):
    with dial(credentials) as channel:
        return outcome(channel, *arguments, **options)


def reissued(credentials, authority, seconds):
    holder = credentials.holder
    certificate = authority.issue(signing_request(credentials.key), holder.name, holder.role, seconds)
    return replace(credentials, certificate=certificate)


def test_each_call_admits_its_roles_and_no_other(empty):
    services = wire.DESCRIPTOR.services_by_name.values()
    paths = {method.name: f"/{service.full_name}/{method.name}" for service in services for method in service.methods}
    assert paths.keys() == ALLOWED.keys()
    callers = [
        empty.join("north"),
        empty.join("ada", analyst=True),
        empty.coordinator.operator,
        empty.operator.invite("south"),
        empty.operator.invite("bob", analyst=True),
    ]
    for name, roles in ALLOWED.items():
        for caller in callers:
            code, words = call(caller, paths[name])
            if caller.holder.role in roles:
                assert code in (Code.OK, Code.INVALID_ARGUMENT), (name, words)
            else:
                assert code == Code.PERMISSION_DENIED and f"has the role `{caller.holder.role}`" in words, name


@pytest.mark.parametrize("kind", ["absent", "foreign", "expired"])
def test_a_bad_certificate_fails_the_handshake(empty, tmp_path, kind):
    good = empty.join("north")
    bad = {
        "foreign": reissued(good, Authority.open(tmp_path / "other"), 3600),
        "expired": reissued(good, empty.coordinator.authority, -10),
    }.get(kind)
    secrets = grpc.ssl_channel_credentials(good.authority, *([bad.key, bad.certificate] if bad else []))
    with grpc.secure_channel(good.address, secrets) as channel:
        assert outcome(channel)[0] == Code.UNAVAILABLE
    assert call(good)[0] == Code.OK


def tunnel(listener, port, context):
    """Carries one plain connection to the coordinator under TLS, since gRPC cannot be told which version to offer."""
    near = listener.accept()[0]
    with near, context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost") as far:
        far.settimeout(0.05)  # what is readable may be TLS's own message
        while True:
            for source in select.select([near, far], [], [])[0]:
                with suppress(TimeoutError):
                    if not (data := source.recv(65536)):
                        return
                    (far if source is near else near).sendall(data)


@pytest.mark.parametrize(
    ("version", "answer"),
    [("TLSv1_2", (Code.PERMISSION_DENIED, "The coordinator accepts only TLS 1.3.")), ("TLSv1_3", (Code.OK, ""))],
)
def test_only_tls_1_3_is_served(empty, tmp_path, version, answer):
    north = empty.join("north")
    (tmp_path / "north.pem").write_bytes(north.key + north.certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=north.authority.decode())
    context.load_cert_chain(tmp_path / "north.pem")
    context.set_alpn_protocols(["h2"])
    context.maximum_version = ssl.TLSVersion[version]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=tunnel, args=[listener, empty.port, context], daemon=True).start()
        with grpc.insecure_channel(f"127.0.0.1:{listener.getsockname()[1]}") as channel:
            assert outcome(channel) == answer


def test_nobody_is_served_if_grpc_does_not_say_the_tls_version(empty, monkeypatch):
    north, said = empty.join("north"), grpc._server._Context.auth_context
    monkeypatch.setattr(
        grpc._server._Context,
        "auth_context",
        lambda context: {name: value for name, value in said(context).items() if name != "ssl_tls_version"},
    )
    code, words = call(north)
    assert code == Code.PERMISSION_DENIED and "upgrade grpcio" in words


def test_expiry_holds_on_an_open_connection(empty, monkeypatch):
    north = empty.join("north")
    with dial(north) as channel, monkeypatch.context() as patch:
        assert outcome(channel)[0] == Code.OK
        patch.setattr("fedfit.coordinator.services.time", type("Clock", (), {"time": lambda: north.holder.expires + 1}))
        code, words = outcome(channel)
    assert code == Code.PERMISSION_DENIED and "expired" in words


def test_revoking_ends_an_open_stream_and_a_new_invitation_mends_it(cluster, command):
    north = cluster.folder / "north"
    command("fedfit", "revoke", "north", "--home", cluster.home)
    until(lambda: "revoked" in cluster.daemons["north"].site.desk.flag("link"))
    assert "revoked" in command("fedfit-site", "status", "--home", north, status=1).err
    assert_pooled(cluster.fit(), ["east", "south"])
    assert "north" in command("fedfit", "revoke", "nort", "--home", cluster.home, status=2).err

    cluster.stop_site("north")
    invitation = cluster.operator.invite("north")
    assert [each.state for each in cluster.operator.sites() if each.name == "north"] == ["invited"]
    enrol(invitation, Role.SITE_INVITATION, north)
    cluster.start_site("north")
    cluster.approve(study := cluster.submit(), ["east", "south"], "its key was checked")
    assert_pooled(cluster.operator.result(study).to_dict())


def test_analysts_are_named_kept_apart_and_cut_off_when_revoked(cluster, command):
    command("fedfit", "invite", "ada", "bob", "--analyst", "--out", cluster.folder, "--home", cluster.home)
    for name in ("ada", "bob"):
        command("fedfit", "login", cluster.folder / f"{name}.invite", "--home", cluster.folder / name)
    for site in NAMES:
        command("fedfit-site", "trust", "ada", "--home", cluster.folder / site)
    with fedfit.connect(cluster.folder / "ada") as ada, fedfit.connect(cluster.folder / "bob") as bob:
        study = ada.fit(FORMULA, family="binomial").to_dict()["study"]
        assert {each.fields["analyst"] for each in cluster.releases("north")} == {"ada"}
        assert bob.studies() == []
        for action in (bob.result, bob.cancel):
            with pytest.raises(fedfit.BadInput, match="no study"):
                action(study)

        cluster.stop_site("north")
        updates = ada.watch(waiting := ada.submit(FORMULA, family="binomial"))
        next(updates)
        cluster.operator.revoke("ada")
        with pytest.raises(fedfit.Unreachable, match="revoked"):
            list(updates)
    with pytest.raises(fedfit.NoFit, match="cancelled"):
        cluster.operator.result(waiting)


def test_an_invitation_serves_once(empty, tmp_path):
    invitation = empty.operator.invite("north")
    first = enrol(invitation, Role.SITE_INVITATION, tmp_path / "first")
    assert first.key != invitation.key
    assert enrol(invitation, Role.SITE_INVITATION, tmp_path / "first") == first
    with pytest.raises(fedfit.Unreachable, match="already used"):
        enrol(invitation, Role.SITE_INVITATION, tmp_path / "second")
    assert call(first)[0] == Code.OK


def test_an_expired_revoked_or_mistaken_invitation(empty, tmp_path):
    expired = reissued(empty.operator.invite("north"), empty.coordinator.authority, -10)
    revoked, mistaken = empty.operator.invite("south"), empty.operator.invite("ada", analyst=True)
    empty.operator.revoke("south")
    for invitation, words in ((expired, "invitation for north expired"), (revoked, "revoked"), (mistaken, "kind")):
        with pytest.raises(fedfit.FedfitError, match=words):
            enrol(invitation, Role.SITE_INVITATION, tmp_path / "site")
    assert not any(each.state == "away" for each in empty.operator.sites())


@pytest.mark.parametrize("headers", [(), ((PROTOCOL_HEADER, "99"),)])
def test_another_protocol_is_named(empty, headers):
    code, words = call(empty.join("north"), headers=headers)
    assert code == Code.PERMISSION_DENIED
    assert f"caller version {'99' if headers else 'none'}" in words and "same release" in words


def test_health_needs_only_a_members_certificate(empty):
    with dial(empty.coordinator.operator) as channel:
        health, request = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckRequest()
        assert health.Check(request).status == health_pb2.HealthCheckResponse.SERVING
        assert next(health.Watch(request)).status == health_pb2.HealthCheckResponse.SERVING
    assert call(empty.operator.invite("north"), "/grpc.health.v1.Health/Check")[0] == Code.PERMISSION_DENIED


def test_a_renewal_must_keep_its_key(empty):
    body = wire.RenewRequest(signing_request=signing_request(new_key())).SerializeToString()
    code, words = call(empty.join("north"), "/fedfit.v1.IdentityService/Renew", body)
    assert code == Code.INVALID_ARGUMENT and "keep its key" in words


def test_everyone_outlives_their_first_certificate(tmp_path):
    with Cluster(tmp_path, lifetime=12) as cluster:
        for name in NAMES:
            cluster.add_site(name, trust=["operator", "ada"])
        first = cluster.join("ada", analyst=True).holder
        with fedfit.connect(tmp_path / "ada") as ada:
            while time.time() < first.expires + 1:
                assert len(ada.sites()) == 3
                time.sleep(0.5)
            assert_pooled(ada.fit(FORMULA, family="binomial").to_dict())
        assert_pooled(cluster.fit())
        assert {each.fields["name"] for each in cluster.entries("coordinator") if each.event == "renewed"} == {
            "ada",
            *NAMES,
        }
