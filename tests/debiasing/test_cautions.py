"""Fits whose errors cannot be trusted say so, and ordinary fits do not."""

import numpy as np
import pytest

import fedfit
from fedfit.simulation import Simulation
from tests.debiasing.sparse_tables import sparse_sites

METHODS = [{"debias": True}, {"debias": True, "method": "csl", "rounds": 4}, {"method": "debiased-average"}]


def notes(sites, **options):
    return " ".join(Simulation(sites, "y ~ .", **options).fit().result.notes)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_an_ordinary_fit_has_one_note(family):
    assert len(Simulation(sparse_sites(family=family), "y ~ .", family=family, debias=True).fit().result.notes) == 1


def test_a_saturated_fit_is_refused():
    with pytest.raises(fedfit.NoFit, match="nonzero coefficients for 60 rows"):
        notes(sparse_sites(sizes=(20, 20, 20), columns=80), debias=True, lambda_=0)


def test_a_dense_fit_at_the_end_of_a_path_is_noted():
    found = notes(sparse_sites(sizes=(40, 40, 40), columns=30), debias=True, lambda_="path")
    assert "path's last" in found
    assert "errors are too small" in found


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_indicators_with_few_events_are_named(family, options):
    row = np.arange(300)
    columns = {"rare": 1 * (row == 0), "usual": 1 * (row != 1), "half": row % 2, "small": 1e-3 * (1 + np.cos(row))}
    sites = {name: each.assign(**columns) for name, each in sparse_sites(0, (300,) * 3, 4, family).items()}
    assert "rarer level of rare, usual. " in notes(sites, family=family, published=True, **options)


def test_separation_is_noted():
    sites = {name: each.assign(y=1 * (each.x0 > 0)) for name, each in sparse_sites().items()}
    assert "separate the outcome" in notes(sites, family="binomial", debias=True)


def test_a_constant_outcome_has_no_small_adjusted_p_values():
    sites = {name: each.assign(y=3.0) for name, each in sparse_sites().items()}
    fit = Simulation(sites, "y ~ .", debias=True, simultaneous="pooled").fit()
    assert [each.p_adjusted for each in fit.coefficients[1:]] == [1] * 12
