import numpy as np
import pandas as pd
import pytest

import fedfit
from fedfit.inference.bands import BOOTSTRAPS
from fedfit.simulation import Simulation
from tests.debiasing.sparse_tables import REAL, design, half_widths, sparse_sites
from tests.tables_for_fits import errors, estimates


@pytest.fixture(scope="module")
def like():
    return Simulation(sparse_sites(), "y ~ .", debias=True, lambda_="cv")


@pytest.fixture(scope="module")
def unlike():
    return Simulation(sparse_sites(unlike=True), "y ~ .", debias=True, lambda_="cv")


@pytest.mark.parametrize("kind", BOOTSTRAPS)
def test_each_bootstrap_against_its_formula(kind):
    sites = sparse_sites(columns=5, sizes=(100, 60, 70, 80, 50, 90), family="poisson")
    options = {"se": "robust"} if kind == "pooled" else {"published": True}
    fit = Simulation(sites, "y ~ .", family="poisson").fit(simultaneous=kind, draws=40_000, **options)
    X, y = design(pd.concat(sites.values()))
    m, N = np.exp(X @ estimates(fit)), len(y)
    scores = X * (m - y)[:, None]
    parts = np.split(scores, np.cumsum([len(each) for each in sites.values()])[:-1])
    if kind == "k-grad":
        scores = np.array([each.sum(axis=0) for each in parts])
    elif kind == "n+k-1-grad":
        scores = np.vstack([parts[0], *(each.sum(axis=0) / np.sqrt(len(each)) for each in parts[1:])])
        scores *= np.sqrt(N / len(scores))
    loadings = (scores @ np.linalg.inv(X.T * m @ X))[:, 1:]
    units = np.linalg.norm(loadings, axis=0) if kind == "pooled" else np.ones(5)
    maxima = np.abs(np.random.default_rng(1).standard_normal((20_000, len(scores))) @ loadings / units).max(axis=1)
    np.testing.assert_allclose(half_widths(fit)[1:], np.quantile(maxima, 0.95) * units, rtol=0.025)
    beyond = (maxima[:, None] >= np.abs(estimates(fit)[1:]) / units).mean(axis=0)
    np.testing.assert_allclose([each.p_adjusted for each in fit.coefficients[1:]], beyond, atol=0.02)


@pytest.mark.parametrize("kind", BOOTSTRAPS)
def test_the_leads_band_is_near_the_pooled_inverses(like, kind):
    lead, pooled = (like.fit(method=method, simultaneous=kind, draws=2000) for method in ("csl", "newton"))
    np.testing.assert_allclose(half_widths(lead)[1:].mean(), half_widths(pooled)[1:].mean(), rtol=0.15)


def test_the_leads_own_gradients_do_not_narrow_the_band_below_its_coverage():
    """Strong logistic effects, where the lead's inverse is at its roughest."""
    truth, covered = 1.0 * (np.arange(40) < 8), []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = np.sqrt(0.8) * rng.standard_normal((2400, 1)) + np.sqrt(0.2) * rng.standard_normal((2400, 40))
        rows = pd.DataFrame(X).add_prefix("x").assign(y=1 * (rng.logistic(size=2400) < X @ truth))
        simulation = Simulation({f"s{i}": rows[i::6] for i in range(6)}, "y ~ .", family="binomial", debias=True)
        fit = simulation.fit(method="csl", simultaneous="n+k-1-grad", rounds=4)
        if fit.converged:
            covered.append((np.abs(estimates(fit)[1:] - truth) < half_widths(fit)[1:]).all())
    assert len(covered) > 18 and np.mean(covered) > 0.8


def test_coverage_on_unlike_sites():
    covered, truth = 0, np.array([0.8, -0.8, 0, 0, 0, 0, 0, 0])
    for seed in range(60):
        sites = sparse_sites(seed, (300, 200, 100), 8, unlike=True)
        fit = Simulation(sites, "y ~ .", debias=True).fit(simultaneous="pooled", level=0.8, draws=500, seed=seed)
        covered += (np.abs(estimates(fit)[1:] - truth) <= half_widths(fit)[1:]).all()
    assert 41 <= covered <= 55  # 48 are expected, give or take 3


@pytest.mark.parametrize("method", ["newton", "csl"])
def test_band_terms(like, method):
    options = {"method": method, "simultaneous": "pooled", "draws": 2000}
    one, two = like.fit(**options, band_terms="x5"), like.fit(**options, band_terms="x1,(Intercept)")
    assert np.flatnonzero(~np.isnan(half_widths(one))).tolist() == [6]
    assert half_widths(one)[6] / errors(one)[6] == pytest.approx(1.96, abs=0.2)
    assert two.selected == ["(Intercept)", "x1"]
    with pytest.raises(fedfit.BadInput, match="`x55`, which is not in the model"):
        like.fit(**options, band_terms="x55")


def test_selection_agrees_with_the_adjusted_p_values(like):
    for level in (0.05, 0.5, 0.95):
        fit = like.fit(simultaneous="pooled", level=level)
        assert fit.selected == [each.term for each in fit.coefficients if each.p_adjusted <= 1 - level]


@pytest.mark.parametrize("method", ["newton", "csl"])
@pytest.mark.parametrize("kind", BOOTSTRAPS)
def test_rounds_do_not_depend_on_draws(like, kind, method):
    assert len({like.fit(method=method, simultaneous=kind, draws=draws).rounds for draws in (20, 1000)}) == 1


@pytest.mark.parametrize("kind", BOOTSTRAPS[1:])
def test_unlike_sites_are_refused_unless_published(unlike, kind):
    with pytest.raises(fedfit.NoFit, match="Use --simultaneous pooled"):
        unlike.fit(simultaneous=kind)
    published = unlike.fit(simultaneous=kind, published=True)
    assert np.isfinite(half_widths(published)[1:]).all()
    assert not published.converged and "NOT CONVERGED" in published.summary()
    assert unlike.fit(simultaneous="pooled").selected == REAL


@pytest.mark.parametrize("options", [{}, {"simultaneous": "pooled"}, {"simultaneous": "k-grad"}, {"lambda_": 0.05}])
def test_an_unlike_lead_is_refused_unless_published(unlike, options):
    with pytest.raises(fedfit.NoFit, match="Use --method newton"):
        unlike.fit(method="csl", **options)
    published = unlike.fit(method="csl", published=True, rounds=1)
    assert np.isfinite(errors(published)).all() and "The sites differ" in published.result.notes[-1]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_like_sites_pass_though_small_and_with_a_rare_column(family):
    for seed in range(2):
        rng, sites = np.random.default_rng(seed), sparse_sites(seed, (500, *[30] * 12), 6, family)
        sites = {name: each.assign(rare=1.0 * (rng.random(len(each)) < 0.02)) for name, each in sites.items()}
        simulation = Simulation(sites, "y ~ .", family=family, debias=True, method="csl", rounds=1)
        simulation.fit(simultaneous="k-grad", draws=20)


def test_only_the_coordinators_draws_follow_from_the_seed(like):
    def repeats(method, kind, **options):
        fits = (like.fit(method=method, simultaneous=kind, seed=7, **options) for _ in range(2))
        first, second = (half_widths(fit)[1:] for fit in fits)
        return np.array_equal(first, second)

    assert repeats("newton", "pooled") and repeats("csl", "k-grad", published=True)
    assert not repeats("csl", "pooled") and not repeats("csl", "n+k-1-grad")
