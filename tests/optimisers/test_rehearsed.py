"""Each method through the gate and the masks, under the standard policy with quantile ADMM allowed."""

import numpy as np
import pytest

import fedfit
from tests.optimisers.answers import ballots, formula, linear_programme, selected, sparse_sites, violation
from tests.tables_for_fits import estimates

SITES = sparse_sites(1501, 20, 3)


@pytest.fixture(scope="module")
def fit():
    with fedfit.rehearse(SITES, policy={"quantile_admm": True}) as consortium:
        yield lambda family, **options: consortium.fit(formula(SITES, family), family=family, **options)


@pytest.mark.parametrize("method", ["hydra", "cocoa", "block-admm"])
def test_vector_methods(fit, method):
    result = fit("binomial", method=method, penalty="elastic-net", lambda_=0.05)
    assert result.to_dict()["masked"]
    assert violation(result, SITES, "binomial", 0.05, 0.5) < 1e-6


def test_quantile_admm(fit):
    result = fit("quantile", method="admm", tau=0.3)
    np.testing.assert_allclose(estimates(result), linear_programme(SITES, 0.3), atol=1e-6)


def test_published_quantile_admm(fit):
    assert len(fit("quantile", method="admm", published=True, rounds=20).trace) == 20


def test_vote(fit):
    result = fit("gaussian", method="vote", penalty="lasso", lambda_=0.015)
    assert result.to_dict()["masked"]
    assert selected(result) == list(np.flatnonzero(ballots(SITES, 0.015).sum(axis=0) >= 2) + 1)


@pytest.mark.parametrize("published", [False, True])
def test_cross_validated_csl(fit, published):
    result = fit("gaussian", method="csl", penalty="lasso", lambda_="cv", published=published)
    assert result.to_dict()["masked"] is not published
    assert {6, 12, 15, 20} <= set(selected(result))
