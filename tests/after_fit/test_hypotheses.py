"""Tests of terms, contrasts and nested fits, against statsmodels on the pooled table."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy.stats import chi2

import fedfit
from tests.tables_for_fits import unlike_sites


def glm(formula, table):
    return smf.glm(formula, table, family=sm.families.Binomial()).fit(tol=1e-12)


def test_members_match_statsmodels(sites, table):
    fit, theirs = sites.fit("real ~ x1 + x2"), smf.ols("real ~ x1 + x2", table).fit()
    for name in ("params", "bse", "tvalues", "pvalues", "nobs", "llf"):
        assert np.asarray(getattr(fit, name)) == approx(np.asarray(getattr(theirs, name)))
    assert fit.conf_int(0.1).to_numpy() == approx(theirs.conf_int(0.1).to_numpy())
    assert fit.cov_params().to_numpy() == approx(theirs.cov_params().to_numpy())
    assert fit.to_frame().loc["x1", "ci_low"] == approx(theirs.conf_int().loc["x1", 0])


def test_likelihood_ratio(sites, table, logistic):
    found = sites.test(logistic, sites.fit("binary ~ x1", family="binomial").study)
    statistic = 2 * (glm("binary ~ x1 + x2 + g", table).llf - glm("binary ~ x1", table).llf)
    (outcome,) = found.outcomes
    assert (outcome.statistic, outcome.df, outcome.p_value) == approx((statistic, 3, chi2.sf(statistic, 3)))
    assert not found.notes


def test_nested_linear_fits_get_an_f_test(sites, table):
    (outcome,) = sites.test(sites.fit("real ~ x1"), sites.fit("real ~ x1 * g")).outcomes
    theirs = smf.ols("real ~ x1 * g", table).fit().compare_f_test(smf.ols("real ~ x1", table).fit())
    assert (outcome.statistic, outcome.p_value, outcome.df) == approx(theirs)


def test_wald(sites, table, logistic):
    theirs = glm("binary ~ x1 + x2 + g", table)
    found = sites.test(logistic, terms="g", contrasts=["2*x1 - gb = 1 + x2", "gb - gc"]).outcomes
    term, contrast = "g[T.b] = 0, g[T.c] = 0", "2*x1 - g[T.b] = 1 + x2"
    for ours, text in zip(found, [term, contrast, "g[T.b] = g[T.c]", f"{term}, {contrast}"], strict=True):
        expected = theirs.wald_test(text, scalar=True)
        assert (ours.statistic, ours.p_value) == approx((expected.statistic, expected.pvalue), rel=1e-5)
    assert [found[2].ci_low, found[2].ci_high] == approx(theirs.t_test("g[T.b] = g[T.c]").conf_int()[0], rel=1e-5)
    assert [each.hypothesis for each in sites.test(logistic).outcomes] == ["x1", "x2", "g"]


@pytest.mark.parametrize("text", ["x9", "x1 x2", "x1 +", "x1 = 1 = 2", "3", "x1 - x1", "x11", ""])
def test_unreadable_contrasts(sites, logistic, text):
    with pytest.raises(fedfit.BadInput, match="cannot be read"):
        sites.test(logistic, contrasts=[text])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("binary ~ x3", {}, "not nested"),
        ("binary ~ g + x2 + x1", {}, "same model"),
        ("binary ~ x1", {"link": "probit"}, "--link"),
        ("binary ~ x1", {"weights": "w"}, "--weights"),
        ("binary ~ x1", {"sites": "s00,s01"}, "--sites"),
        ("binary ~ x1", {"penalty": "ridge", "lambda_": 0.1}, "maximum-likelihood"),
    ],
)
def test_fits_that_cannot_be_compared(sites, logistic, formula, options, words):
    other = sites.fit(formula, family="binomial", **options)
    with pytest.raises(fedfit.BadInput, match=words):
        sites.test(other, logistic)


def test_equal_counts_of_other_rows_are_not_enough():
    frames = unlike_sites()
    for frame in frames.values():
        frame.loc[:19, "x2"], frame.loc[20:39, "x3"] = np.nan, np.nan
    with fedfit.rehearse(frames) as sites:
        small, large = sites.fit("real ~ x1", complete="x3"), sites.fit("real ~ x1 + x2")
        assert small.n == large.n
        with pytest.raises(fedfit.BadInput, match="--complete x1,x2,real,x3"):
            sites.test(small, large)
        assert sites.test(sites.fit("real ~ x1", complete="x2"), large).outcomes[0].df == 1


def test_a_table_that_changed_between_the_fits(tmp_path):
    frames = unlike_sites()
    with fedfit.rehearse(frames, home=tmp_path) as sites:
        small = sites.fit("real ~ x1")
    frames["s01"]["x1"] += 1
    with fedfit.rehearse(frames, home=tmp_path) as sites, pytest.raises(fedfit.BadInput, match="table at s01 changed"):
        sites.test(small, sites.fit("real ~ x1 + x2"))
