import os
import sys
from types import SimpleNamespace

import pytest

from fedfit import cli
from fedfit_client import cli as site_cli
from tests.deployment.cluster import Cluster
from tests.deployment.processes import is_ambient
from tests.deployment.tables import NAMES


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(filter(is_ambient, os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setattr("fedfit_client.daemon.LONGEST_RETRY_SECONDS", 0.3)
    monkeypatch.setattr("fedfit.coordinator.studies.WRITE_RETRY_SECONDS", 0.05)


@pytest.fixture
def empty(tmp_path):
    """A coordinator that nobody has joined."""
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def cluster(empty):
    for name in NAMES:
        empty.add_site(name)
    return empty


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command line in this process. An exception that would be a traceback fails the test."""

    def run(*words, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", list(map(str, words)))
        with pytest.raises(SystemExit) as ended:
            {"fedfit": cli, "fedfit-site": site_cli}[words[0]].main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def north(command, tmp_path):
    return lambda *words, status=0: command("fedfit-site", *words, "--home", tmp_path / "north", status=status)


@pytest.fixture
def operator(command, tmp_path):
    return lambda *words, status=0: command("fedfit", *words, "--home", tmp_path / "coordinator", status=status)
