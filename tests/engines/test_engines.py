"""Wherever a site keeps its row blocks, the fit is the same."""

import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import fedfit
from fedfit_client.design import cluster, engines
from fedfit_client.design.recipe import Recipe
from tests.tables_for_fits import errors, estimates, unlike_sites

FORMULA = "binary ~ x1 * g + x2 + factor(trials)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The first site has three parts."""
    folder = tmp_path_factory.mktemp("sites")
    for name, frame in unlike_sites(sizes=(600_000, 400, 300)).items():
        frame.loc[::97, "x2"] = np.nan
        frame[["binary", "x1", "x2", "g", "trials", "real"]].to_parquet(folder / f"{name}.parquet")
    return folder


def fitted(folder, settings, formula=FORMULA, policy="standard", **options):
    (folder / "s00.toml").write_text(settings)
    with fedfit.rehearse(folder, policy=policy) as sites:
        return sites.fit(formula, **({"family": "binomial"} | options))


@pytest.fixture(scope="module")
def usual(folder):
    return fitted(folder, "")


@pytest.fixture(scope="module")
def dask():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as local, Client(local, set_as_default=False) as client:
        yield client
        cluster.connect(local.scheduler_address).close()


def assert_same(fit, usual):
    assert_allclose(estimates(fit), estimates(usual), rtol=0, atol=1e-10)
    assert_allclose(errors(fit), errors(usual), rtol=1e-10)


def test_parts_beyond_the_budget_are_built_again_on_every_pass(folder, usual, monkeypatch):
    built, blocks = [], Recipe.blocks
    monkeypatch.setattr(
        Recipe, "blocks", lambda recipe, part, start: built.append(start) or blocks(recipe, part, start)
    )
    monkeypatch.setattr(
        engines.Engine,
        "hold",
        lambda _, shards: engines.LocalBlocks(shards, engines.BASE_MEMORY + engines.WORKING_MEMORY + shards[0][0]),
    )
    assert_same(fitted(folder, ""), usual)
    assert built.count(0) == 3  # each site's first part, once
    assert built.count(max(built)) > 3


def test_sampled_hessians_change_no_result(folder, usual, monkeypatch):
    monkeypatch.setattr("fedfit.solvers.newton.sampled_hessian._is_large", lambda problem: False)
    exact = fitted(folder, "")
    assert_allclose(estimates(exact), estimates(usual), rtol=0, atol=1e-10)
    assert_allclose(errors(exact), errors(usual), rtol=1e-6)


def test_a_cluster_gives_the_same_fit_even_when_a_worker_is_killed(folder, usual, dask, monkeypatch):
    passes, fold = [], cluster.ClusterBlocks.fold

    def with_a_death(blocks, visit, merge):
        passes.append(None)
        if len(passes) == 6:
            holder = next(iter(dask.who_has(blocks._held[:1]).values()))[0]
            os.kill(dask.run(os.getpid)[holder], signal.SIGKILL)
        return fold(blocks, visit, merge)

    monkeypatch.setattr(cluster.ClusterBlocks, "fold", with_a_death)
    assert_same(fitted(folder, f'engine = "dask"\nscheduler = "{dask.scheduler.address}"'), usual)
    assert len(passes) > 6


def test_groups_that_span_parts_on_a_cluster(folder, dask):
    dictionary = {"version": 1, "columns": {"z": {"type": "number", "expression": "2 * x1"}}}
    settings = ["", f'engine = "dask"\nscheduler = "{dask.scheduler.address}"']
    for formula, options in [("real ~ scale(z) + (1 | trials)", {}), ("real ~ z", {"cluster": "x2"})]:
        shared = {"policy": "open", "family": "gaussian", "dictionary": dictionary, **options}
        assert_same(*(fitted(folder, each, formula, **shared) for each in settings))


def test_a_method_that_cannot_run_on_a_cluster_says_so_first(folder, dask):
    with pytest.raises(fedfit.BadInput, match=r"s00.*Dask cluster.*newton"):
        fitted(
            folder,
            f'engine = "dask"\nscheduler = "{dask.scheduler.address}"',
            "real ~ x1",
            policy={"quantile_admm": True},
            family="quantile",
            method="admm",
        )


@pytest.mark.parametrize("settings", ['engine = "dask"', 'engine = "spark"', "memory_gb = 0.01", 'memory_gb = "2 GB"'])
def test_wrong_settings_are_named(folder, settings):
    with pytest.raises(fedfit.BadInput, match=f"`{settings.split()[0]}`"):
        fitted(folder, settings)
