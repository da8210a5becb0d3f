"""A site serves the tables in its site.toml, and a study keeps the snapshot that it started with."""

import threading

import pytest

import fedfit
from fedfit.coordinator.server import Coordinator
from fedfit_client.daemon import Daemon
from fedfit_client.release.stages import model
from fedfit_client.settings_file import update_settings
from fedfit_client.site import open_site
from fedfit_common.trust.certificates import Role
from fedfit_common.trust.enrolment import enrol

SETTINGS = """
format = 2
policy = { trust_everyone = true }
memory_gb = 1

[tables.default]
path = "people.csv"
columns = ["y"]

[tables.visits]
path = "visits.csv"
columns = "all"
"""


def write(path, start):
    path.write_text("y,secret\n" + "".join(f"{start + row},{row}\n" for row in range(21)))


@pytest.fixture
def consortium(tmp_path):
    coordinator, home = Coordinator(tmp_path / "hub", "127.0.0.1:0"), tmp_path / "north"
    with fedfit.connect(tmp_path / "hub") as operator:
        credentials = enrol(operator.invite("north"), Role.SITE_INVITATION, home)
        (home / "site.toml").write_text(SETTINGS)
        write(home / "people.csv", 0)
        write(home / "visits.csv", 100)
        with open_site(home, credentials, update_settings(home, None, None, None)) as site:
            daemon = Daemon(site, use_proxy=False)
            (thread := threading.Thread(target=daemon.run)).start()
            yield operator
            daemon.stop()
            thread.join()
    coordinator.stop()


def mean(consortium, **options):
    return consortium.fit("y ~ 1", timeout=30, **options).coefficients[0].estimate


def test_each_table_has_its_own_rows_and_columns(consortium):
    assert [mean(consortium), mean(consortium, table="visits")] == pytest.approx([10, 110])
    with pytest.raises(fedfit.BadInput, match="no column `secret` among those served"):
        consortium.fit("y ~ secret")
    with pytest.raises(fedfit.BadInput, match="Did you mean `visits`"):
        mean(consortium, table="visit")


def test_a_table_overwritten_in_mid_study_is_seen_only_by_the_next(consortium, tmp_path, monkeypatch):
    compute, path = model.compute_safely, tmp_path / "north/people.csv"
    monkeypatch.setattr(model, "compute_safely", lambda *asked: write(path, 50) or compute(*asked))
    assert [mean(consortium), mean(consortium)] == pytest.approx([10, 60])
