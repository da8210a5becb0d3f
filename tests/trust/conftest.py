import pytest

from fedfit_common.trust.certificates import Authority, Credentials, Role, new_key, signing_request


@pytest.fixture
def authority(tmp_path):
    return Authority.open(tmp_path / "authority")


@pytest.fixture
def enrol(authority):
    def enrol(name="north", role=Role.SITE, seconds=3600, hosts=(), key=None):
        key = key or new_key()
        certificate = authority.issue(signing_request(key), name, role, seconds, hosts)
        return Credentials(key, certificate, authority.certificate, "localhost:7443")

    return enrol
