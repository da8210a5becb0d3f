"""Fits whose errors cannot be trusted are refused or not marked as converged."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from fedfit.simulation import Simulation
from tests.debiasing.sparse_tables import sparse_sites

METHODS = [{"debias": True}, {"debias": True, "method": "csl", "rounds": 4}]


def notes(sites, **options):
    return " ".join(Simulation(sites, "y ~ .", **options).fit().result.notes)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_an_ordinary_fit_has_one_note(family):
    assert len(Simulation(sparse_sites(family=family), "y ~ .", family=family, debias=True).fit().result.notes) == 1


def test_a_saturated_fit_is_refused():
    with pytest.raises(fedfit.NoFit, match="nonzero coefficients for 60 rows"):
        notes(sparse_sites(sizes=(20, 20, 20), columns=80), debias=True, lambda_=0)


def test_a_dense_fit_at_the_end_of_a_path_is_refused():
    with pytest.raises(fedfit.NoFit, match="cover too rarely"):
        notes(sparse_sites(sizes=(40, 40, 40), columns=30), debias=True, lambda_="path")
    assert "path's last" in notes(sparse_sites(), debias=True, lambda_="path")


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_rare_level_without_events_is_not_taken_for_an_effect(family, options):
    """Twelve rows without an event, at a rate of 0.13, are no surprise: the chance is about a fifth."""
    rng, rare, sites = np.random.default_rng(0), np.arange(300) < 4, {}
    for name in "abc":
        y = rng.binomial(1, 0.13, 300) if family == "binomial" else rng.poisson(0.13, 300)
        sites[name] = pd.DataFrame({"x": rng.standard_normal(300), "rare": 1 * rare, "y": y * ~rare})
    simulation = Simulation(sites, "y ~ .", family=family, **options)
    found, published = (simulation.fit(published=each).coefficients[-1] for each in (False, True))
    assert abs(found.estimate) < 1.96 * found.std_error
    assert abs(published.estimate) > 2.5 * published.std_error


def test_csl_does_not_debias_a_fit_that_lambda_has_flattened():
    with pytest.raises(fedfit.NoFit, match="smaller --lambda"):
        notes(sparse_sites(), debias=True, method="csl", lambda_=0.3)


def test_separation_is_refused():
    sites = {name: each.assign(y=1 * (each.x0 > 0)) for name, each in sparse_sites().items()}
    with pytest.raises(fedfit.NoFit, match="separate the outcome"):
        notes(sites, family="binomial", debias=True)


def test_a_constant_outcome_has_no_small_adjusted_p_values():
    sites = {name: each.assign(y=3.0) for name, each in sparse_sites().items()}
    fit = Simulation(sites, "y ~ .", debias=True, simultaneous="pooled").fit()
    assert [each.p_adjusted for each in fit.coefficients[1:]] == [1] * 12
