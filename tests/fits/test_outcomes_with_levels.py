"""The ordinal and multinomial families, under the standard policy."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import chi2, gumbel_l
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

import fedfit
from fedfit.simulation import Simulation
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites

LEVELS, CUTS = ["none", "mild", "severe", "dead"], [-1, 0.3, 1.5]
FAMILIES = ["ordinal", "multinomial"]


def made_up(seed=0, sizes=(300, 150, 90)):
    rng, sites = np.random.default_rng(seed), unlike_sites(seed, sizes)
    for frame in sites.values():
        frame["code"] = np.searchsorted(CUTS, 0.8 * frame.x1 - 0.5 * frame.x2 + rng.logistic(size=len(frame)))
        frame["grade"] = pd.Categorical.from_codes(frame.code, LEVELS)
    return sites


SITES = made_up()
ALL = pooled(SITES)
X = ALL[["x1", "x2"]].to_numpy()


@pytest.fixture(scope="module")
def sites():
    with fedfit.rehearse(SITES) as rehearsal:
        yield rehearsal


def fitted(family, formula="grade ~ x1 + x2", frames=SITES, **options):
    return Simulation(frames, formula, family=family, policy="standard", **options).fit()


def probabilities(family, b, x):
    if family == "ordinal":
        return np.diff(expit(b[2:] - (x @ b[:2])[:, None]), prepend=0, append=1)
    odds = np.exp(sm.add_constant(x, has_constant="add") @ np.vstack([np.zeros(3), b.reshape(3, 3)]).T)
    return odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("link", "law"), [("logit", "logit"), ("probit", "probit"), ("cloglog", gumbel_l)])
def test_ordinal(sites, link, law):
    fit = sites.fit("grade ~ x1 + x2 + offset(x3 / 4)", family="ordinal", link=link)
    model = OrderedModel(ALL.code.to_numpy(), X, offset=ALL.x3.to_numpy() / 4, distr=law)
    want = model.fit(model.fit(method="bfgs", disp=0).params, method="newton", disp=0)

    def plain(params):  # statsmodels fits the logs of the gaps between thresholds
        return np.append(params[:2], model.transform_threshold_params(params)[1:-1])

    J = approx_fprime(want.params, plain, centered=True)
    assert fit.terms == ("x1", "x2", "none|mild", "mild|severe", "severe|dead")
    assert_allclose(estimates(fit), plain(want.params), atol=1e-6)
    assert_allclose(errors(fit), np.sqrt(np.diag(J @ want.cov_params() @ J.T)), rtol=1e-4)
    assert (fit.llf, fit.aic) == pytest.approx((want.llf, want.aic))
    assert "none < mild < severe < dead" in fit.summary()


@pytest.mark.parametrize(("se", "kind"), [("model", "nonrobust"), ("robust", "HC0")])
def test_multinomial(sites, se, kind):
    fit = sites.fit("grade ~ x1 + x2", family="multinomial", se=se)
    want = sm.MNLogit(ALL.code.to_numpy(), sm.add_constant(X)).fit(disp=0, tol=1e-12, cov_type=kind)
    assert fit.terms[:4] == ("mild:(Intercept)", "mild:x1", "mild:x2", "severe:(Intercept)")
    assert_allclose(estimates(fit), want.params.T.ravel(), rtol=1e-7)
    assert_allclose(errors(fit), want.bse.T.ravel(), rtol=1e-6)
    assert (fit.llf, fit.figures["null_deviance"]) == pytest.approx((want.llf, -2 * want.llnull))
    assert fit.to_dict()["outcome_levels"] == LEVELS and fit.rounds <= 9


@pytest.mark.parametrize("family", FAMILIES)
def test_weighted_robust_errors_are_the_sandwich(family):
    fit = fitted(family, weights="w", se="robust")

    def row_scores(b):
        return approx_fprime(
            b, lambda c: ALL.w * np.log(probabilities(family, c, X)[ALL.index, ALL.code]), 1e-5, centered=True
        )

    scores = row_scores(estimates(fit))
    bread = np.linalg.inv(approx_fprime(estimates(fit), lambda b: row_scores(b).sum(axis=0), 1e-4, centered=True))
    assert np.abs(scores.sum(axis=0)).max() < 1e-5
    assert_allclose(fit.covariance, bread @ scores.T @ scores @ bread.T, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_two_levels_are_logistic_regression(family):
    got, want = (estimates(fitted(each, "binary ~ x1 + x2")) for each in (family, "binomial"))
    assert_allclose(got, want if family == "multinomial" else [*want[1:], -want[0]], rtol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_aliased_and_ill_conditioned_columns(family):
    frames = {name: each.assign(twice=2 * each.x1, year=2000 + each.x2) for name, each in SITES.items()}
    fit, plain = (
        fitted(family, "grade ~ x1 + twice + year + I(year^2)", frames),
        fitted(family, "grade ~ x1 + x2 + I(x2^2)"),
    )
    assert fit.aliased == [each for each in fit.terms if each.endswith("twice")] != []
    assert fit.llf == pytest.approx(plain.llf, abs=1e-5)


def test_intervals_cover():
    fits = [fitted("ordinal", frames=made_up(seed, (120, 80, 60))) for seed in range(60)]
    low, high = (
        np.array([[getattr(each, end) for each in fit.coefficients] for fit in fits]) for end in ("ci_low", "ci_high")
    )
    assert 0.91 <= np.mean((low < [0.8, -0.5, *CUTS]) & (high > [0.8, -0.5, *CUTS])) <= 0.985


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions(sites, family):
    fit = sites.fit("grade ~ x1 + x2", family=family)
    found = fit.predict(pd.DataFrame({"x1": [0.5, np.nan, -2], "x2": [1, 1, 0.2]}))
    x = np.array([[0.5, 1], [-2, 0.2]])
    J = approx_fprime(estimates(fit), lambda b: logit(probabilities(family, b, x)).ravel(), centered=True)
    assert_allclose(found.prediction[[0, 2]], probabilities(family, estimates(fit), x))
    assert_allclose(found.std_error[[0, 2]].ravel(), np.sqrt(np.diag(J @ fit.covariance @ J.T)), rtol=1e-6)
    assert np.isnan(found.prediction[1]).all() and "1 of the rows (2)" in found.summary()
    assert [(each["row"], each["level"]) for each in found.records()[3:5]] == [(1, "dead"), (2, "none")]


@pytest.mark.parametrize("family", FAMILIES)
def test_validation_and_the_report(sites, family):
    fit = sites.fit("grade ~ x1 + x2", family=family)
    found, P = sites.validate(fit), probabilities(family, estimates(fit), X)
    events = {"above mild": [2, 3]} if family == "ordinal" else {"none": [0], "severe": [2]}
    for name, levels in events.items():
        y, risk, figures = ALL.code.isin(levels), P[:, levels].sum(axis=1), found.outcomes[name].figures
        assert figures["brier"] == pytest.approx(brier_score_loss(y, risk))
        assert abs(figures["auc"] - roc_auc_score(y, risk)) <= min(figures["auc_bound"], 0.01)
        slope = sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=0).params.iloc[1]
        assert figures["calibration_slope"] == pytest.approx(slope, abs=1e-5)
    held_out, by_site = sites.validate(fit, leave_one_out=True), sites.heterogeneity(fit)
    assert len(held_out.records()) == 3 * len(found.outcomes)
    assert_allclose(by_site.estimates[0], estimates(fitted(family, frames={"one": SITES["s00"]})), atol=1e-6)
    page = sites.report(fit, found, held_out, by_site)
    assert page.count("<img") == 4 and fit.family.title in page


@pytest.mark.parametrize(("family", "df"), [("ordinal", 2), ("multinomial", 6)])
def test_tests_of_a_term(sites, family, df):
    small, large = (sites.fit(f"grade ~ x1{more}", family=family) for more in ("", " + g"))
    ratio, wald = sites.test(small, large).records()[0], sites.test(large, terms="g").records()[0]
    assert ratio["df"] == wald["df"] == df
    assert ratio["p_value"] == pytest.approx(chi2.sf(2 * (large.llf - small.llf), df))
    assert wald["statistic"] == pytest.approx(ratio["statistic"], rel=0.1)


def test_an_order_comes_from_codes_numbers_or_the_analyst_and_never_the_alphabet(tmp_path):
    want = estimates(fitted("ordinal"))
    texts = {name: each.assign(grade=each.grade.astype(str), score=5 * each.code) for name, each in SITES.items()}
    with pytest.raises(fedfit.BadInput, match="does not say which of dead, mild, none, severe is higher"):
        fitted("ordinal", frames=texts)
    listed = {"version": 1, "columns": {"grade": {"type": "text", "levels": LEVELS}}}
    assert_allclose(estimates(fitted("ordinal", frames=texts, dictionary=listed)), want)
    assert_allclose(estimates(fitted("ordinal", "score ~ x1 + x2", texts)), want)
    for name, each in SITES.items():
        labels = {"code": dict(enumerate(LEVELS))}
        pyreadstat.write_dta(each[["code", "x1", "x2"]], str(tmp_path / f"{name}.dta"), variable_value_labels=labels)
    with fedfit.rehearse(tmp_path) as labelled:
        assert_allclose(estimates(labelled.fit("code ~ x1 + x2", family="ordinal")), want)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_level_that_one_site_lacks_or_that_none_has(family):
    frames = SITES | {"s02": SITES["s02"].query("code == 0")}
    fit = fitted(family, "factor(code, levels = 0:4) ~ x1 + x2", frames)
    assert_allclose(
        estimates(fit), estimates(fitted(family, "code ~ x1 + x2", {"all": pooled(frames).drop(columns="site")}))
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_what_has_no_fit_or_is_not_allowed(family):
    with pytest.raises(fedfit.NoFit, match="separation"):
        fitted(family, "grade ~ x1 + I(code == 3)")
    rare = SITES | {"s00": SITES["s00"].assign(code=np.append([9, 9], SITES["s00"].code[2:]))}
    with pytest.raises(fedfit.Refused, match="cells"):
        fitted(family, "factor(code, levels = c(0:3, 9)) ~ x1", rare)
    with pytest.raises(fedfit.Refused, match="level"):
        fitted(family, "real ~ x1")
    for options in ({"penalty": "lasso"}, {"method": "aee"}, {"method": "csl"}):
        with pytest.raises(fedfit.BadInput, match=f"The {family} family does not suit"):
            fitted(family, **options)
