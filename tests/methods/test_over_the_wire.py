"""The methods through gRPC, masks, the gate and the log."""

import json

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fedfit
from fedfit.results.fit import Fit
from fedfit.simulation import Simulation
from fedfit_common.errors import BadInput, Refused
from tests.logs import replayed
from tests.tables_for_fits import command, errors, estimates, pooled, unlike_sites, write_sites

SITES, FORMULA = unlike_sites(), "binary ~ x1 + x2"
WANT = smf.logit(FORMULA, pooled(SITES)).fit(disp=0)


@pytest.fixture(scope="module")
def sites():
    with fedfit.rehearse(SITES) as rehearsal:
        yield rehearsal


@pytest.mark.parametrize("method", ["average", "one-step", "aee", "wald-cd", "rao-cd", "admm", "csl"])
def test_masked_and_replayed(sites, method):
    fit = sites.fit(FORMULA, family="binomial", method=method)
    want = Simulation(SITES, FORMULA, family="binomial").fit(method=method)
    assert fit.masked
    assert_allclose([estimates(fit), errors(fit)], [estimates(want), errors(want)], 0, 1e-7)
    assert_allclose(estimates(Fit(replayed(sites.home, fit.study))), estimates(fit), 1e-12)


def test_published_and_rounds_are_recorded(sites):
    fit = sites.fit(FORMULA, family="binomial", method="admm", published=True, rounds=3)
    assert [fit.to_dict()[key] for key in ("published", "method_rounds", "converged")] == [True, 3, False]
    assert "NOT CONVERGED" in fit.summary()


def test_rounds_long_past_convergence(sites):
    assert_allclose(estimates(sites.fit(FORMULA, family="binomial", method="admm", rounds=70)), WANT.params, 0, 1e-6)


def test_lead(sites):
    assert sites.fit(FORMULA, family="binomial", method="csl").result.lead == "s00"
    fit = sites.fit(FORMULA, family="binomial", method="csl", lead="s02")
    assert fit.result.lead == "s02"
    assert_allclose(estimates(fit), WANT.params, 0, 1e-6)


def test_too_few_clusters(sites):
    with pytest.raises(BadInput, match="at least 10 sites"):
        sites.fit(FORMULA, family="binomial", se="cluster")


def test_vectors_alone():
    with fedfit.rehearse(SITES, policy={"matrices": False}) as sites:
        for method in ("admm", "csl"):
            fit = sites.fit(FORMULA, family="binomial", method=method)
            assert_allclose(estimates(fit), WANT.params, 0, 1e-6)
            assert np.isnan(errors(fit)).all() and "need a matrix" in fit.result.notes[-1]
        with pytest.raises(Refused):
            sites.fit(FORMULA, family="binomial", method="aee")


def test_compare(tmp_path):
    data, plot = write_sites(SITES, tmp_path / "sites"), tmp_path / "rounds.png"
    done = command("compare", FORMULA, "--family", "binomial", "--data", data, "--json", "--plot", plot)
    methods = {each["method"]: each for each in json.loads(done.stdout)["methods"]}
    assert list(methods) == ["newton", "one-step", "aee", "admm", "csl"]
    assert methods["admm"]["distance"] < 1e-6 < methods["aee"]["distance"] < 1
    assert all(each["rounds"] and each["bytes"] and each["seconds"] for each in methods.values())
    assert plot.read_bytes().startswith(b"\x89PNG")
