"""The de-biased estimates and their errors, against the formulas on the rows themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import Lasso

import fedfit
from benchmarks.bands import Design
from fedfit.simulation import Simulation
from tests.debiasing.sparse_tables import REAL, design, sparse_sites
from tests.tables_for_fits import SET_UP_ROUNDS, errors, estimates

# The cumulant, the mean and the variance, of the linear predictor.
FAMILIES = {
    "gaussian": (lambda eta: eta**2 / 2, lambda eta: eta, np.ones_like),
    "binomial": (lambda eta: np.logaddexp(0, eta), expit, lambda eta: expit(eta) * expit(-eta)),
    "poisson": (np.exp, np.exp, np.exp),
}


def standardised(sites):
    """The pooled columns, the outcome, and the matrix that takes coefficients to the original scale."""
    X, y = design(pd.concat(sites.values()))
    back = np.diag([1, *(1 / X[:, 1:].std(axis=0))])
    back[0, 1:] = -X[:, 1:].mean(axis=0) / X[:, 1:].std(axis=0)
    return X @ back, y, back


def lasso(Z, y, family, strength, support=None):
    """As a smooth problem in the coefficients' positive and negative parts."""
    cumulant, mean, _ = FAMILIES[family]
    both, slopes = np.hstack([Z, -Z]), np.tile(strength * (np.arange(Z.shape[1]) > 0), 2)

    def objective(parts):
        eta = both @ parts
        return np.mean(cumulant(eta) - y * eta) + slopes @ parts, both.T @ (mean(eta) - y) / len(y) + slopes

    allowed = np.tile(np.ones(Z.shape[1], bool) if support is None else support, 2)
    found = minimize(objective, 0 * slopes, jac=True, bounds=[(0, None if each else 0) for each in allowed], tol=1e-15)
    return np.subtract(*np.split(found.x, 2))


def inverse(Z, variances):
    """By scikit-learn, with the intercept projected out of each regression."""
    W = Z * np.sqrt(variances)[:, None]
    (n, p), size = W.shape, np.sqrt(np.mean(W**2, axis=0))
    W, theta = W / size, np.zeros((p, p))
    for column in range(p):
        others = [i for i in range(1, p) if i != column]
        free = W[:, :1] * (column > 0)
        rest, row = W - free @ (free.T @ W) / n, np.eye(p)[column]
        for _ in range(7):
            penalty = np.sqrt(np.mean((rest @ row) ** 2) * np.log(p) / n)
            row[others] = -Lasso(penalty, fit_intercept=False, tol=1e-10).fit(rest[:, others], rest[:, column]).coef_
        row[0] -= free[:, 0] @ (W @ row) / n
        theta[column] = row / np.mean(W @ row * W[:, column]) / size[column] / size
    return theta


def made_exact(theta, Z, variances, S):
    """First a Newton step within the support, then Theta on the gradient that the step leaves."""
    H, newton = Z.T * variances @ Z / len(Z), np.zeros_like(theta)
    newton[np.ix_(S, S)] = np.linalg.inv(H[np.ix_(S, S)])
    return newton + theta @ (np.eye(len(H)) - H @ newton)


@pytest.mark.parametrize(("method", "published"), [("newton", False), ("newton", True), ("csl", False)])
@pytest.mark.parametrize("family", FAMILIES)
def test_against_the_formulas(family, method, published):
    sites = sparse_sites(family=family, columns=5, unlike=method == "newton")
    options = {"draws": 2000} if method == "csl" else {"published": published}
    fit = Simulation(sites, "y ~ .", family=family, debias=True, method=method, lambda_=0.03, **options).fit()
    (Z, y, back), (_, mean, variance) = standardised(sites), FAMILIES[family]
    b = lasso(Z, y, family, 0.03)
    if method == "newton" and family != "gaussian" and not published:
        b = lasso(Z, y, family, 0.02 * 0.03, b != 0)
    used = slice(None if method == "newton" else len(sites["s0"]))
    theta, scores = inverse(Z[used], variance(Z[used] @ b)), Z * (mean(Z @ b) - y)[:, None]
    if not published:
        theta = made_exact(theta, Z[used], variance(Z[used] @ b), b != 0)
    np.testing.assert_allclose(estimates(fit), back @ (b - theta @ scores.mean(axis=0)), atol=2e-6)
    # The lead's errors come from 2,000 draws, so each is off by 1.6% or so.
    influence = scores @ theta.T
    if family != "gaussian" and not published:
        weighted = Z[used] * np.sqrt(variance(Z[used] @ b))[:, None]
        phi = max(scores.var(axis=0).sum() / np.mean(weighted**2, axis=0).sum(), 1)
        influence *= np.maximum(np.sqrt(phi * np.mean((weighted @ theta.T) ** 2, axis=0)) / influence.std(axis=0), 1)
    expected = (influence @ back.T).std(axis=0) / np.sqrt(len(y))
    np.testing.assert_allclose(errors(fit), expected, rtol=1e-5 if method == "newton" else 0.08)


def test_the_published_average_against_its_formula():
    sites = sparse_sites(columns=5)
    fit = Simulation(sites, "y ~ .", method="debiased-average").fit(published=True)
    total, variances, N = 0, 0, sum(map(len, sites.values()))
    for name, site in sites.items():
        (Z, y, back), n = standardised({name: site}), len(site)
        b = lasso(Z, y, "gaussian", 1e3)
        for _ in range(5):
            b = lasso(Z, y, "gaussian", np.sqrt(np.mean((Z @ b - y) ** 2) * np.log(6) / n))
        influence = Z * (Z @ b - y)[:, None] @ inverse(Z, np.ones(n)).T @ back.T
        total += n * (back @ b - influence.mean(axis=0))
        variances += n**2 * influence.var(axis=0) / (n - np.count_nonzero(b))
    # A site stops tuning once its lambda is within 2%. The intercept's row of Theta depends on the columns' centres.
    assert (np.abs(estimates(fit) - total / N) < 0.02 * errors(fit))[1:].all()
    np.testing.assert_allclose(errors(fit)[1:], np.sqrt(variances[1:]) / N, rtol=2e-3)


def equicorrelated(seed, sites, rows, columns, real, logistic=False):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((sites * rows, columns)) + 2 * rng.standard_normal((sites * rows, 1))
    eta = x[:, :real].sum(axis=1) / np.sqrt(5)
    y = 1.0 * (rng.logistic(size=len(x)) < eta) if logistic else eta + rng.standard_normal(len(x))
    table = pd.DataFrame(x / np.sqrt(5), columns=[f"x{i}" for i in range(columns)]).assign(y=y)
    return {f"s{i:02}": table[i * rows : (i + 1) * rows] for i in range(sites)}


def test_large_logistic_effects_are_not_shrunk():
    found = []
    for seed in range(15):
        fit = Simulation(equicorrelated(seed, 2, 1000, 30, 8, True), "y ~ .", family="binomial", debias=True).fit()
        found.append(((estimates(fit) - 1) / errors(fit))[1:9])
    assert abs(np.mean(found)) < 0.3
    assert np.mean(np.abs(found) < 1.96) > 0.9


def test_csl_tunes_among_strongly_correlated_columns():
    simulation = Simulation(equicorrelated(0, 8, 100, 100, 3), "y ~ .", debias=True, method="csl")
    assert {"x0", "x1", "x2"} <= set(simulation.fit(simultaneous="pooled").selected)


def test_csl_from_a_tiny_lead_does_not_pass_for_converged():
    simulation = Simulation(equicorrelated(0, 40, 30, 60, 20), "y ~ .", debias=True, method="csl")
    with pytest.raises(fedfit.NoFit, match="did not converge"):
        simulation.fit()
    assert not simulation.fit(rounds=2).converged


@pytest.mark.parametrize("family", FAMILIES)
def test_the_average_refits_debiases_and_weights_each_site(family):
    sites = sparse_sites(family=family)
    simulation = Simulation(sites, "y ~ .", family=family, method="debiased-average")
    pooled = simulation.fit(method="newton", debias=True)
    for published in (False, True):
        fit = simulation.fit(published=published)
        assert fit.rounds == SET_UP_ROUNDS + 1
        np.testing.assert_allclose(errors(fit), errors(pooled) if published else np.nan, rtol=0.25)
        assert (np.abs(estimates(fit) - estimates(pooled)) < (3 if published else 2) * errors(pooled)).all()


def test_more_columns_than_any_site_has_rows():
    simulation = Simulation(sparse_sites(sizes=(120, 100, 100), columns=150), "y ~ .", debias=True)
    assert simulation.fit(simultaneous="pooled", level=0.999).selected == REAL


@pytest.mark.parametrize("rounds", [1, 3])
def test_rounds_count_the_debiasing_step(rounds):
    assert len(Simulation(sparse_sites(), "y ~ .", debias=True, method="csl", rounds=rounds).fit().trace) == rounds


def test_a_repeated_column_is_named():
    sites = {name: each.assign(twice=2 * each.x3) for name, each in sparse_sites().items()}
    with pytest.raises(fedfit.NoFit, match="`x3` is constant, or a combination"):
        Simulation(sites, "y ~ .", debias=True).fit()


@pytest.mark.parametrize(("replication", "converged"), [(21, True), (41, False)])
def test_csl_needs_a_lead_with_three_rows_for_each_nonzero_coefficient(replication, converged):
    design = Design("small", "toeplitz", "linear-16", "like")
    fit = design.federate(design.draw(replication), 64).fit(method="csl", rounds=4, seed=replication)
    assert (fit.converged, fit.figures["n_nonzero"] + 1 < 64 / 3) == (converged, converged)
