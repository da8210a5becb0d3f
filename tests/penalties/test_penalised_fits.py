from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import ElasticNet

import fedfit
from fedfit.simulation import Simulation
from fedfit_common.maths.penalties import PENALTIES
from tests.penalties.answers import FAMILIES, design, formula, violation
from tests.tables_for_fits import estimates, pooled, unlike_sites

SITES = unlike_sites(columns=6)
METHODS = ["newton", "admm", "csl"]


def scale_of(family, penalty, X, y):
    if family == "quantile":
        return np.sqrt(np.linalg.lstsq(X, y)[1][0] / (len(y) - X.shape[1]))
    return y.std() if family == "gaussian" and penalty in ("ridge", "elastic-net") else 1.0


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(
    ("family", "method"), [(f, m) for f in FAMILIES for m in METHODS if (f, m) != ("quantile", "admm")]
)
def test_every_penalty_reaches_a_stationary_point(family, method, penalty):
    outcome, options, slope = FAMILIES[family]
    X, y = design(SITES, outcome)
    fit = Simulation(SITES, formula(SITES, outcome), family=family, penalty=penalty, lambda_=0.04, **options).fit(
        method=method
    )
    b = estimates(fit)
    assert violation(X, slope(y, X @ b, fit), b, 0.04, penalty, scale_of(family, penalty, X, y)) < 1e-6
    assert fit.converged and fit.covariance is None


@pytest.mark.parametrize("penalty", PENALTIES)
def test_unsmoothed_quantile_admm_is_near_the_smoothed_fit(penalty):
    simulation = Simulation(SITES, formula(SITES, "real"), family="quantile", tau=0.3, penalty=penalty, lambda_=0.02)
    exact, smoothed = (simulation.fit(method=method).figures["objective"] for method in ("admm", "newton"))
    assert exact * (1 - 1e-6) < smoothed < exact * 1.002


def test_weighted_elastic_net_agrees_with_scikit_learn():
    (X, y), w = design(SITES, "real"), pooled(SITES).w.to_numpy()
    deviations = np.sqrt(np.diag(np.cov(np.column_stack([y, X[:, 1:]]).T, aweights=w, ddof=0)))
    l1, l2 = 0.1 * 0.3, 0.1 * 0.7 / deviations[0]
    peer = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13).fit(X[:, 1:] / deviations[1:], y, w)
    fit = Simulation(SITES, formula(SITES, "real"), penalty="elastic-net", alpha=0.3, lambda_=0.1, weights="w").fit()
    np.testing.assert_allclose(estimates(fit), [peer.intercept_, *peer.coef_ / deviations[1:]], atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_weights_an_offset_and_free_sites(method):
    frame, (X, y) = pooled(SITES), design(SITES, "count")
    X = np.column_stack([X, frame.site == "s01", frame.site == "s02"])
    model = formula(SITES, "count") + " + site + offset(log(exposure))"
    options = {"family": "poisson", "weights": "w", "penalty": "lasso", "lambda_": 0.4, "unpenalised": "site"}
    b = estimates(Simulation(SITES, model, **options).fit(method=method))
    slopes = frame.exposure.to_numpy() * np.exp(X @ b) - y
    assert violation(X, slopes, b, 0.4, weights=frame.w.to_numpy(), free=(0, 7, 8)) < 1e-6
    assert b[-2:].all() and not b.all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_aliased_and_constant_columns(family, method):
    outcome, _, slope = FAMILIES[family]
    sites = {name: frame.assign(x7=frame.x1, x8=frame.x2 - frame.x3, x9=0.1) for name, frame in SITES.items()}
    X, y = design(sites, outcome)
    fit = Simulation(sites, formula(sites, outcome), family=family, penalty="lasso", lambda_=0.02).fit(method=method)
    b = estimates(fit)
    assert b[-1] == 0
    assert violation(X[:, :-1], slope(y, X @ b, fit), b[:-1], 0.02) < 1e-6


def test_more_columns_than_rows():
    sites = unlike_sites(sizes=(30, 20), columns=80)
    with fedfit.rehearse(sites, policy="open") as consortium:
        for family in ("gaussian", "binomial", "quantile"):
            outcome, options, slope = FAMILIES[family]
            X, y = design(sites, outcome)
            fit = consortium.fit(formula(sites, outcome), family=family, penalty="lasso", lambda_="path", **options)
            assert len(fit.path["lambdas"]) == 50
            for lam, b in zip(fit.path["lambdas"], np.array(fit.path["estimates"]), strict=True):
                assert violation(X, slope(y, X @ b, fit), b, lam) < 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_the_split_into_sites_does_not_matter(method):
    frame, fits = pooled(SITES).drop(columns="site"), []
    for edges in ([0, 540], [0, 60, 200, 540], [0, 15, 35, 60, 90, 130, 180, 240, 310, 400, 540]):
        sites = {f"s{start}": frame[start:stop] for start, stop in pairwise(edges)}
        simulation = Simulation(sites, formula(SITES, "binary"), family="binomial", penalty="lasso", lambda_=0.03)
        fits.append(estimates(simulation.fit(method=method)))
    np.testing.assert_allclose(fits[1:], [fits[0]] * 2, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("penalty", ["lasso", "elastic-net", "scad"])
def test_a_shifted_outcome_moves_only_the_intercept(penalty, method):
    simulations = (Simulation(SITES, formula(SITES, each), penalty=penalty) for each in ("real", "I(real + 1000)"))
    plain, shifted = (estimates(each.fit(method=method)) for each in simulations)
    np.testing.assert_allclose(shifted - plain, 1000 * np.eye(7)[0], atol=1e-6)


def test_separated_outcomes_have_a_lasso_fit():
    sites = {name: frame.assign(binary=1 * (frame.x1 > 0)) for name, frame in SITES.items()}
    X, y = design(sites, "binary")
    b = estimates(Simulation(sites, formula(sites, "binary"), family="binomial", penalty="lasso", lambda_=1e-3).fit())
    assert violation(X, expit(X @ b) - y, b, 1e-3) < 1e-6


@pytest.mark.parametrize("options", [{"penalty": "lasso", "unpenalised": "x1"}, {"penalty": "mcp"}])
def test_separation_that_the_penalty_leaves_free_is_reported(options):
    sites = {name: frame.assign(binary=1 * (frame.x1 > 0)) for name, frame in SITES.items()}
    with pytest.raises(fedfit.NoFit, match="separated"):
        Simulation(sites, formula(sites, "binary"), family="binomial", lambda_=0.02, **options).fit()
