import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.genmod.families import links

import fedfit
from fedfit.simulation import Simulation
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites

SITES = unlike_sites()
ALL = pooled(SITES)
X = np.column_stack([np.ones(len(ALL)), ALL.x1, ALL.x2, ALL.g == "b", ALL.g == "c"])
FAMILIES = {
    "gaussian": ("real", sm.families.Gaussian),
    "binomial": ("binary", sm.families.Binomial),
    "poisson": ("count", sm.families.Poisson),
    "gamma": ("positive", sm.families.Gamma),
}
LINKS = {
    "identity": links.Identity,
    "log": links.Log,
    "inverse": links.InversePower,
    "sqrt": links.Sqrt,
    "logit": links.Logit,
    "probit": links.Probit,
    "cauchit": links.Cauchy,
    "cloglog": links.CLogLog,
}
PAIRS = [
    *(("gaussian", link) for link in ("identity", "log", "inverse")),
    *(("binomial", link) for link in ("logit", "probit", "cloglog", "cauchit")),
    *(("poisson", link) for link in ("log", "sqrt")),
    *(("gamma", link) for link in ("inverse", "log", "identity")),
]


@pytest.fixture(scope="module")
def sites():
    with fedfit.rehearse(SITES) as rehearsal:
        yield rehearsal


def reference(y, x, family, link=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kind = FAMILIES[family][1]
        model = sm.GLM(np.asarray(y, float), x, kind(LINKS[link]()) if link else kind(), **options)
        return model.fit(tol=1e-13, tol_criterion="params", maxiter=300)


def assert_same(fit, want):
    assert_allclose(estimates(fit), want.params, rtol=1e-8, atol=1e-10)
    assert_allclose(errors(fit), want.bse, rtol=1e-6)
    assert_allclose(fit.figures["deviance"], want.deviance, rtol=1e-9)


@pytest.mark.parametrize(("family", "link"), PAIRS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_estimates_errors_and_deviances(sites, family, link, weights):
    outcome = FAMILIES[family][0]
    fit = sites.fit(f"{outcome} ~ x1 + x2 + g", family=family, link=link, weights=weights)
    want = reference(ALL[outcome], X, family, link, var_weights=ALL.w.to_numpy() if weights else None)
    assert fit.terms == ("(Intercept)", "x1", "x2", "gb", "gc")
    assert_same(fit, want)
    assert_allclose(fit.figures["null_deviance"], want.null_deviance, rtol=1e-9)
    assert_allclose(fit.figures["dispersion"], want.scale, rtol=1e-6)
    assert_allclose(fit.covariance, want.cov_params(), rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
def test_robust_errors(sites, family):
    outcome = FAMILIES[family][0]
    want = reference(ALL[outcome], X, family)
    want = want.model.fit(start_params=want.params, cov_type="HC0", tol=1e-13)
    assert_allclose(errors(sites.fit(f"{outcome} ~ x1 + x2 + g", family=family, se="robust")), want.bse, rtol=1e-6)


def test_linear_tests_intervals_and_likelihood(sites):
    fit, want = sites.fit("real ~ x1 + x2 + g", level=0.9), sm.OLS(ALL.real.to_numpy(), X).fit()
    assert_allclose([each.p_value for each in fit.coefficients], want.pvalues, rtol=1e-7)
    assert_allclose([(each.ci_low, each.ci_high) for each in fit.coefficients], want.conf_int(0.1), rtol=1e-9)
    assert_allclose(fit.figures["log_likelihood"], want.llf, rtol=1e-11)
    assert_allclose(fit.figures["aic"], want.aic + 2, rtol=1e-11)  # R counts the variance too
    assert fit.rounds == 3


def test_offset_and_site_effects(sites):
    fit = sites.fit("count ~ x1 + site + offset(log(exposure))", family="poisson")
    x = np.column_stack([X[:, :2], ALL.site == "s01", ALL.site == "s02"])
    offset = np.log(ALL.exposure.to_numpy())
    want = reference(ALL["count"], x, "poisson", offset=offset)
    assert_same(fit, want)
    assert_allclose([each.p_value for each in fit.coefficients], want.pvalues, rtol=1e-4)
    assert_allclose(fit.figures["aic"], want.aic, rtol=1e-10)
    null = reference(ALL["count"], X[:, :1], "poisson", offset=offset)
    assert_allclose(fit.figures["null_deviance"], null.deviance, rtol=1e-10)


def test_counts_and_proportions_are_one_binomial_model(sites):
    want = reference(np.column_stack([ALL.hits, ALL.trials - ALL.hits]), X, "binomial")
    for fit in (
        sites.fit("cbind(hits, trials - hits) ~ x1 + x2 + g", family="binomial"),
        sites.fit("I(hits / trials) ~ x1 + x2 + g", family="binomial", weights="trials"),
    ):
        assert_same(fit, want)
        assert_allclose(fit.figures["log_likelihood"], want.llf, rtol=1e-10)


def test_logical_and_two_level_outcomes():
    frames = {
        name: each.assign(flag=each.binary == 1, word=np.where(each.binary, "yes", "no"))
        for name, each in SITES.items()
    }
    with fedfit.rehearse(frames) as sites:
        for outcome in ("flag", "word", "factor(binary)", "I(binary > 0)"):
            assert_same(sites.fit(f"{outcome} ~ x1 + x2 + g", family="binomial"), reference(ALL.binary, X, "binomial"))


@pytest.mark.parametrize("family", FAMILIES)
def test_no_intercept(sites, family):
    outcome = FAMILIES[family][0]
    fit = sites.fit(f"{outcome} ~ 0 + g", family=family)
    assert fit.terms == ("ga", "gb", "gc")
    assert_same(fit, reference(ALL[outcome], pd.get_dummies(ALL.g).to_numpy(float), family))


def test_aliased_columns_are_named_and_later_ones_give_way(sites):
    fit = sites.fit("binary ~ x1 + x2 + I(x1 + x2) + g", family="binomial")
    want = reference(ALL.binary, X, "binomial")
    assert fit.aliased == ["I(x1 + x2)"]
    assert_allclose(np.delete(estimates(fit), 3), want.params, rtol=1e-8)
    assert fit.to_dict()["coefficients"][3]["estimate"] is None
    assert_allclose(fit.figures["aic"], want.aic, rtol=1e-10)


def test_a_cubic_in_calendar_year_keeps_its_digits():
    frames = {name: each.assign(year=2005 + np.round(6 * each.x1)) for name, each in SITES.items()}
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("real ~ year + I(year^2) + I(year^3)")
    want = sm.OLS(ALL.real.to_numpy(), np.vander(pooled(frames).year - 2005, 4, increasing=True)).fit()
    assert_allclose([estimates(fit)[3], errors(fit)[3]], [want.params[3], want.bse[3]], rtol=1e-7)


def test_factors_with_many_levels_in_many_blocks():
    rng = np.random.default_rng(1)
    frames = {
        name: each.assign(a=rng.integers(12, size=len(each)), b=rng.integers(9, size=len(each)))
        for name, each in unlike_sites(sizes=(70_000, 9_000, 3_000)).items()
    }
    table = pooled(frames)
    dummies = [pd.get_dummies(table[name], drop_first=True) for name in "ab"]
    x = np.column_stack([np.ones(len(table)), dummies[0], table.x1, dummies[1]]).astype(float)
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("binary ~ factor(a) + x1 + factor(b)", family="binomial")
    assert_same(fit, reference(table.binary, x, "binomial"))


def test_a_hessian_of_2000_columns_gets_through():
    rng = np.random.default_rng(2)
    frames = {name: pd.DataFrame({"g": np.arange(8000) % 2000, "y": rng.standard_normal(8000)}) for name in "abc"}
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("y ~ 0 + factor(g)")
    assert fit.masked
    assert_allclose(estimates(fit), pooled(frames).groupby("g").y.mean(), atol=1e-12)


def test_intervals_cover_the_truth():
    truth = 0.8 * np.array([1, -1, 1]) / np.sqrt(3)
    fits = [Simulation(unlike_sites(seed), "binary ~ x1 + x2 + x3", family="binomial").fit() for seed in range(150)]
    covered = [
        each.ci_low < true < each.ci_high
        for fit in fits
        for each, true in zip(fit.coefficients[1:], truth, strict=True)
    ]
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("link", ["log", "identity"])
def test_risk_ratios_and_differences(sites, link):
    fit = sites.fit("binary ~ g", family="binomial", link=link)
    assert_same(fit, reference(ALL.binary, X[:, [0, 3, 4]], "binomial", link))


def test_weights_with_many_site_effects():
    frames = unlike_sites(sizes=(40,) * 12)
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("real ~ x1 + site", weights="w")
    table = pooled(frames)
    x = np.column_stack([np.ones(len(table)), table.x1, pd.get_dummies(table.site, drop_first=True)]).astype(float)
    assert_same(fit, reference(table.real, x, "gaussian", var_weights=table.w.to_numpy()))


def test_a_site_whose_outcomes_all_lie_near_the_pooled_mean():
    rng = np.random.default_rng(3)
    frames = {name: each.assign(y=rng.poisson(150 * np.exp(0.3 * each.x1))) for name, each in SITES.items()}
    frames["van"] = frames["s02"][:12].assign(
        x1=rng.normal(1, 0.1, 12), y=round(pooled(frames).y.mean()) + rng.integers(9, size=12)
    )
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("y ~ x1", family="poisson")
    assert_same(fit, reference(pooled(frames).y, sm.add_constant(pooled(frames).x1.to_numpy()), "poisson"))
