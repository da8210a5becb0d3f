"""A site outlasts its Dask cluster, which runs here as separate processes, started as the compose file starts them."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose

import fedfit
from fedfit_client.design import cluster
from fedfit_client.tables.stores import PART_CELLS
from tests.deployment.processes import PATIENCE, free_port
from tests.deployment.tables import FORMULA, NAMES, assert_pooled, write_table
from tests.tables_for_fits import estimates


class Dask:
    def __init__(self, folder):
        self.folder, self.port, self.running = folder, free_port(), {}
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.settings = f'engine = "dask"\nscheduler = "{self.address}"\n'

    def start(self, *roles):
        words = {"scheduler": ["--port", str(self.port)], "worker": [self.address, "--no-nanny", "--nthreads", "1"]}
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        for role in roles:
            command = [sys.executable, "-m", "dask", role, *words[role], *loopback]
            self.running[role] = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)

    def stop(self, *roles, how=signal.SIGKILL):
        for role in roles:
            process = self.running.pop(role)
            process.send_signal(how)
            process.wait(PATIENCE)

    def restart(self, how=signal.SIGKILL):
        self.stop("scheduler", how=how)
        self.stop("worker")
        self.start("scheduler", "worker")

    def on_worker(self, function):
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(1, PATIENCE)
            client.run(function)


@pytest.fixture
def dask(tmp_path):
    dask = Dask(tmp_path)
    dask.start("scheduler", "worker")
    yield dask
    cluster.connect(dask.address).close()
    dask.stop(*dask.running)


@pytest.fixture
def fit(dask, tmp_path):
    """The same model each time, which the site has already given to its workers."""
    for name in NAMES:
        write_table(tmp_path / "tables", name)
    (tmp_path / "tables" / "north.toml").write_text(dask.settings)
    with fedfit.rehearse(tmp_path / "tables") as sites:
        assert_pooled(sites.fit(FORMULA, family="binomial").to_dict())
        yield lambda: sites.fit(FORMULA, family="binomial").to_dict()


def in_the_next_pass(monkeypatch, fault):
    gather, faults = cluster.Connection.gather, [fault]

    def struck(connection, futures):
        if faults:
            faults.pop()()
        return gather(connection, futures)

    monkeypatch.setattr(cluster.Connection, "gather", struck)


def test_the_scheduler_restarts_between_studies_or_during_a_pass(dask, fit, monkeypatch):
    dask.restart()
    assert_pooled(fit())
    dask.restart(signal.SIGTERM)
    assert_pooled(fit())
    dask.running["worker"].send_signal(signal.SIGSTOP)
    in_the_next_pass(monkeypatch, dask.restart)
    assert_pooled(fit())


def test_a_pass_whose_workers_are_gone_ends_and_the_next_study_runs(dask, fit, monkeypatch):
    dask.running["worker"].send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(fedfit.Unreachable, match=r"north.*no running worker"):
        patch.setattr(cluster, "CONNECT_SECONDS", 2)
        in_the_next_pass(patch, lambda: dask.stop("worker"))
        fit()
    dask.start("worker")
    assert_pooled(fit())


def test_a_pass_whose_scheduler_is_silent_ends_and_the_next_study_runs(dask, fit, monkeypatch):
    dask.running["scheduler"].send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(fedfit.Unreachable, match=r"north.*could not be reached"):
        patch.setattr(cluster, "CONNECT_SECONDS", 1)
        fit()
    dask.running["scheduler"].send_signal(signal.SIGCONT)
    assert_pooled(fit())


def test_blocks_that_once_failed_to_build_are_tried_again(dask, tmp_path):
    def build():
        yield type("Block", (), {"nbytes": int((tmp_path / "size").read_text())})

    (tmp_path / "size").write_text("none")
    blocks = cluster.ClusterBlocks(dask.address, [(1, build)])
    with pytest.raises(ValueError, match="none"):
        blocks.fold(lambda block: block.nbytes, max)
    (tmp_path / "size").write_text("7")
    assert blocks.fold(lambda block: block.nbytes, max) == 7


def test_workers_only_read_the_home_even_for_a_plans_large_table(dask, empty, tmp_path):
    home = str(tmp_path / "north")

    def refuse_writes(event, details):
        """As a read-only mount would, which only root could make."""
        writes = details[2] & (os.O_WRONLY | os.O_RDWR) if event == "open" else event in ("os.utime", "os.mkdir")
        if writes and str(details[0]).startswith(home):
            raise PermissionError(event)

    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(0, 100, (PART_CELLS // 30 + 1, 30), np.int8)).add_prefix("x")
    rows.to_parquet(table := tmp_path / "north.parquet")
    empty.add_site("north", trust=(), table=table)
    empty.stop_site("north")
    settings = tmp_path / "north" / "site.toml"
    settings.write_text(dask.settings + settings.read_text())
    empty.start_site("north")
    dask.on_worker(lambda: sys.addaudithook(refuse_writes))
    (plan := tmp_path / "plan.toml").write_text('format = 1\n[[study]]\nname = "main"\nformula = "x0 ~ x1"')
    empty.approve(empty.operator.propose(plan, detach=True))
    fit = empty.operator.fit("x0 ~ x1")
    assert fit.to_dict()["frozen"] and list((tmp_path / "north" / "spool").glob("*/*.cells"))
    assert_allclose(estimates(fit), np.polyfit(rows.x1.astype(float), rows.x0, 1)[::-1], atol=1e-10)
