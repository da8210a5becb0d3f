import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import pytest
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from fedfit_common.errors import BadInput, CheckFailed
from fedfit_common.trust.certificates import (
    Authority,
    Credentials,
    Role,
    check_issued,
    check_name,
    holder_of,
    new_key,
    verify_signature,
)


@pytest.mark.parametrize("name", ["a", "St. Anna (Wien)", "ann@example.org", "東京", "दिल्ली", "é" * 32])
def test_names_survive_a_certificate(enrol, name):
    assert enrol(name).holder.name == name


@pytest.mark.parametrize("name", ["", " a", "a ", "-a", "..", "a/b", "a\n", "a\u202e", "é" * 33, "a\udc80"])
def test_bad_names(name):
    with pytest.raises(BadInput):
        check_name(name)


@pytest.mark.parametrize("role", Role)
def test_only_the_coordinator_serves(enrol, role):
    credentials = enrol(role=role, hosts=["example.org"])
    extensions = x509.load_pem_x509_certificate(credentials.certificate).extensions
    usage = ExtendedKeyUsageOID.SERVER_AUTH if role is Role.COORDINATOR else ExtendedKeyUsageOID.CLIENT_AUTH
    assert list(extensions.get_extension_for_class(x509.ExtendedKeyUsage).value) == [usage]
    assert credentials.holder.role is role


def test_mutual_tls(enrol):
    hub, site = enrol("hub", Role.COORDINATOR, hosts=["localhost", "127.0.0.1", "[::1]"]), enrol("Zürich")

    def who(_, context):
        return holder_of(context.auth_context()["x509_pem_cert"][0]).name.encode()

    handler = grpc.method_handlers_generic_handler("t", {"who": grpc.unary_unary_rpc_method_handler(who)})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    serving = grpc.ssl_server_credentials([(hub.key, hub.certificate)], hub.authority, True)
    port = server.add_secure_port("127.0.0.1:0", serving)
    server.start()
    try:
        dialling = grpc.ssl_channel_credentials(site.authority, site.key, site.certificate)
        with grpc.secure_channel(f"127.0.0.1:{port}", dialling, [("grpc.enable_http_proxy", 0)]) as channel:
            assert channel.unary_unary("/t/who")(b"", timeout=10).decode() == "Zürich"
    finally:
        server.stop(None).wait()


def test_renewal_and_expiry(enrol, authority):
    old = enrol(seconds=-1000)
    new = enrol(key=old.key).holder
    assert check_issued(old.certificate, authority.certificate).expires < time.time() < new.expires
    assert new.fingerprint == old.holder.fingerprint
    assert new.serial != old.holder.serial


def test_another_authority_is_refused(enrol, tmp_path):
    with pytest.raises(CheckFailed, match="not issued"):
        check_issued(enrol().certificate, Authority.open(tmp_path / "other").certificate)


def test_bad_requests_and_hosts(authority, enrol):
    with pytest.raises(BadInput):
        authority.issue(b"nonsense", "a", Role.SITE, 1)
    with pytest.raises(BadInput):
        enrol(role=Role.COORDINATOR, hosts=["example.org:7443"])
    with pytest.raises(CheckFailed):
        holder_of(b"nonsense")


def test_the_authority_is_never_replaced(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: Authority.open(tmp_path).certificate, range(4)))) == 1
    (path,) = tmp_path.iterdir()
    path.write_bytes(b"")
    with pytest.raises(BadInput, match="damaged"):
        Authority.open(tmp_path)
    assert path.read_bytes() == b""


def test_signatures_bind_signer_purpose_and_data(enrol):
    own, other = enrol(), enrol()
    signature = own.sign("a", b"b c")
    verify_signature(own.certificate, "a", b"b c", signature)
    for signer, purpose, data in [(other, "a", b"b c"), (own, "a b", b"c"), (own, "a", b"b")]:
        with pytest.raises(CheckFailed):
            verify_signature(signer.certificate, purpose, data, signature)


def test_credentials_survive_being_mailed(enrol, tmp_path):
    credentials, path = enrol(), tmp_path / "invitation"
    credentials.save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Credentials.load(path) == credentials
    assert "PRIVATE" not in repr(credentials)


def test_unusable_credentials(enrol, tmp_path):
    path = tmp_path / "invitation"
    with pytest.raises(BadInput, match="Cannot read"):
        Credentials.load(path)
    replace(enrol(), key=new_key()).save(path)
    for content in [path.read_bytes(), b"", b"[]", b"3", b"\xff", b'{"format": 1}', b'{"format": "1"}']:
        path.write_bytes(content)
        with pytest.raises(BadInput, match="damaged"):
            Credentials.load(path)
    path.write_bytes(b'{"format": 2}')
    with pytest.raises(BadInput, match="newer"):
        Credentials.load(path)
