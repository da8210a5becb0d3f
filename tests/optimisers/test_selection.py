"""Voting, EDSL and its cross-validation."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Lasso

from fedfit.simulation import Simulation
from fedfit_common.errors import BadInput
from tests.optimisers.answers import arrays, ballots, formula, selected, sparse_sites, violation
from tests.tables_for_fits import errors, estimates, unlike_sites

SITES, TRUE = sparse_sites(2000, 30, 4), [6, 12, 15, 20]


def lasso(family, sites=SITES, **options):
    return Simulation(sites, formula(sites, family), family=family, penalty="lasso", **options)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_vote_refits_on_the_selected_columns(family):
    fit, kept = lasso(family).fit(method="vote"), [0, *TRUE]
    X, y, *_ = arrays(SITES, family)
    answer = sm.GLM(y, X[:, kept], getattr(sm.families, family.title())()).fit(cov_type="HC0", tol=1e-12)
    assert selected(fit) == TRUE
    np.testing.assert_allclose(estimates(fit)[kept], answer.params, atol=1e-7)
    assert np.isnan(errors(fit)).all()
    assert "ignored that selection" in " ".join(fit.summary().split())


def test_a_large_site_has_one_vote():
    sites = unlike_sites(sizes=(3000, 100, 100, 100), columns=12)
    votes = ballots(sites, 0.13)
    majority = votes.sum(axis=0) > 2
    assert (majority != votes[0]).any() and (votes.sum(axis=0) == 2).any()
    assert selected(lasso("gaussian", sites, lambda_=0.13).fit(method="vote")) == list(np.flatnonzero(majority) + 1)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_edsl_reaches_the_pooled_lasso(family):
    fit = lasso(family, lambda_=0.01).fit(method="csl", published=True)
    assert violation(fit, SITES, family, 0.01) < 1e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_cross_validation_ends_at_the_optimum_for_its_best_lambda(family):
    fit = lasso(family, lambda_="cv").fit(method="csl")
    lam = fit.to_dict()["lambda"]
    assert lam == fit.path["lambdas"][np.argmin(fit.path["cv_loss"])]
    assert violation(fit, SITES, family, lam) < 1e-6


@pytest.mark.parametrize("published", [False, True])
def test_the_curve_follows_the_loss_on_new_rows(published):
    path = lasso("gaussian", lambda_="cv").fit(method="csl", published=published).path
    (X, y, _, _, spread), (new_X, new_y, *_) = (
        arrays(each, "gaussian") for each in (SITES, sparse_sites(9000, 30, 1, 1))
    )
    fits = [Lasso(lam).fit(X[:, 1:] / spread[1:], y) for lam in path["lambdas"]]
    losses = [np.mean((new_y - each.predict(new_X[:, 1:] / spread[1:])) ** 2) / 2 for each in fits]
    np.testing.assert_allclose(path["cv_loss"], losses, rtol=0.2)


def test_cross_validation_where_sites_differ():
    sites = unlike_sites(columns=8)
    fit = lasso("binomial", sites, lambda_="cv").fit(method="csl")
    assert violation(fit, sites, "binomial", fit.to_dict()["lambda"]) < 1e-6


def test_cross_validation_of_a_quantile():
    assert set(TRUE) <= set(selected(lasso("quantile", lambda_="cv").fit(method="csl")))


def test_published_folds_need_three_sites():
    with pytest.raises(BadInput, match="at least 3"):
        lasso("gaussian", sparse_sites(400, 20, 2), lambda_="cv").fit(method="csl", published=True)
