"""Every iterative method reaches the same optimum, or says that it did not."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from fedfit.simulation import Simulation
from fedfit_common.errors import BadInput, NoFit
from tests.optimisers.answers import arrays, formula, sparse_sites, violation
from tests.tables_for_fits import estimates, open_policy, unlike_sites

SITES = unlike_sites(columns=8)
VECTORS = ["hydra", "cocoa", "block-admm"]


def simulation(method, family, sites=SITES, weighted=False):
    options = {"family": family, "method": method, "weights": "w" if weighted else None}
    return Simulation(
        sites, formula(sites, family, weighted), policy=open_policy(matrices=method not in VECTORS), **options
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("method", ["newton", "admm", "csl", *VECTORS])
def test_elastic_net_conditions(method, family, weighted):
    fit = simulation(method, family, weighted=weighted).fit(penalty="elastic-net", alpha=0.5, lambda_=0.1)
    assert violation(fit, SITES, family, 0.1, 0.5, weighted) < 1e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("method", ["hydra", "block-admm"])
def test_unpenalised_conditions(method, family):
    assert violation(simulation(method, family).fit(), SITES, family) < 1e-6


@pytest.mark.parametrize("method", ["csl", "hydra", "block-admm"])
def test_lasso_with_more_columns_than_any_site_has_rows(method):
    sites = sparse_sites(400, 120, 5)
    X, y, _, _, spread = arrays(sites, "gaussian")
    answer = Lasso(0.05, tol=1e-14).fit(X[:, 1:] / spread[1:], y)
    fit = Simulation(
        sites, formula(sites, "gaussian"), policy=open_policy(matrices=False), penalty="lasso", lambda_=0.05
    ).fit(method=method)
    np.testing.assert_allclose(estimates(fit), [answer.intercept_, *answer.coef_ / spread[1:]], atol=1e-6)


@pytest.mark.parametrize("method", VECTORS)
def test_the_intercept_is_free(method):
    moved = {name: frame.assign(real=frame.real + 1000) for name, frame in SITES.items()}
    first, second = (simulation(method, "gaussian", each).fit(penalty="ridge", lambda_=5) for each in (SITES, moved))
    np.testing.assert_allclose(estimates(second) - estimates(first), 1000 * np.eye(9)[0], atol=1e-6)
    assert violation(second, moved, "gaussian", 5, 0) < 1e-6


@pytest.mark.parametrize("method", VECTORS)
def test_a_path_ends_at_its_last_optimum(method):
    fit = simulation(method, "binomial").fit(penalty="elastic-net", lambda_=[0.2, 0.05, 0.001])
    assert violation(fit, SITES, "binomial", 0.001, 0.5) < 1e-6


@pytest.mark.parametrize("method", ["csl", "hydra", "block-admm"])
def test_separation_is_never_a_fit(method):
    with pytest.raises(NoFit):
        Simulation(SITES, "I(x1 > 0) ~ x1", family="binomial", policy=open_policy(matrices=False)).fit(method=method)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("cocoa", {}, "needs a --penalty"),
        ("cocoa", {"penalty": "lasso"}, "needs a ridge"),
        ("cocoa", {"penalty": "ridge", "lambda_": 0}, "needs a ridge"),
        ("block-admm", {"penalty": "scad"}, "convex"),
        ("block-admm", {"link": "log"}, "--link"),
        ("hydra", {"se": "cluster"}, "--se"),
        ("vote", {"penalty": "ridge"}, "selects"),
        ("vote", {"penalty": "lasso", "lambda_": "path"}, "no path"),
    ],
)
def test_refusals(method, options, message):
    with pytest.raises(BadInput, match=message):
        simulation("newton", "binomial").fit(method=method, **options)
