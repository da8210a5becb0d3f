"""Quantile ADMM against a linear programme."""

import numpy as np
import pytest

from fedfit.simulation import Simulation
from tests.optimisers.answers import formula, linear_programme, selected, sparse_sites
from tests.tables_for_fits import estimates, open_policy, unlike_sites


def distance(sites, tau, lam=0.0, weighted=False, matrices=True, **options):
    options |= {"penalty": "lasso", "lambda_": lam} if lam else {}
    options |= {"family": "quantile", "tau": tau, "method": "admm", "weights": "w" if weighted else None}
    fit = Simulation(sites, formula(sites, "quantile", weighted), policy=open_policy(matrices), **options).fit()
    return np.abs(estimates(fit) - linear_programme(sites, tau, lam, weighted)).max()


@pytest.mark.parametrize("matrices", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("lam", [0, 0.031])
def test_it_reaches_the_unsmoothed_optimum(lam, weighted, matrices):
    assert distance(unlike_sites(1, columns=8), 0.31, lam, weighted, matrices) < 1e-6


@pytest.mark.parametrize("tau", [0.052, 0.5])
def test_heavy_tails(tau):
    rng = np.random.default_rng(1)
    sites = unlike_sites(3, (901, 500, 300), 6)
    sites = {name: frame.assign(real=frame.real + rng.standard_cauchy(len(frame))) for name, frame in sites.items()}
    assert distance(sites, tau) < 1e-5


@pytest.mark.parametrize("lam", [0, 0.03])
def test_the_published_form_comes_near(lam):
    assert distance(unlike_sites(), 0.3, lam, weighted=True, published=True) < 1e-3


@pytest.mark.parametrize("method", ["admm", "csl"])
def test_scad_finds_the_column_that_moves_only_the_spread(method):
    sites = sparse_sites(10_000, 25, 5)
    fit = Simulation(sites, formula(sites, "quantile"), family="quantile", tau=0.3, penalty="scad").fit(method=method)
    assert selected(fit) == [1, 6, 12, 15, 20]
