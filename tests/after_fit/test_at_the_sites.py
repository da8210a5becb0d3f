"""Validation and heterogeneity, against scikit-learn and statsmodels."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy.special import logit
from sklearn import metrics
from statsmodels.stats.meta_analysis import combine_effects

import fedfit
from fedfit.results.kinds import presented
from fedfit.studies.validation import CELL
from fedfit_common.wire import encode
from tests.logs import replayed
from tests.tables_for_fits import unlike_sites

FORMULA = "binary ~ x1 + x2 + g"


def glm(table):
    return smf.glm(FORMULA, table, family=sm.families.Binomial()).fit(tol=1e-12)


def assert_measures(found, y, risk):
    """The AUC is within its own bound, which is under 0.04 here. Groups have soft edges. The rest is exact."""
    figures = found.figures
    assert abs(figures["auc"] - metrics.roc_auc_score(y, risk)) <= min(figures["auc_bound"], 0.005)
    assert figures["auc_bound"] < 0.04
    assert figures["brier"] == approx(metrics.brier_score_loss(y, risk))
    assert figures["mean_deviance"] == approx(2 * metrics.log_loss(y, risk))
    assert figures["calibration_slope"] == approx(sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=0).params.iloc[1])
    order, ends = np.argsort(risk.to_numpy()), np.cumsum([each["rows"] for each in found.records()])
    for group, rows in zip(found.records(), np.split(order, ends[:-1]), strict=True):
        assert group["expected"] == approx(risk.iloc[rows].mean(), abs=0.02)
        assert group["observed"] == approx(y.iloc[rows].mean(), abs=3 / len(rows))
        assert min(group["observed"], 1 - group["observed"]) * (group["rows"] + 1) >= CELL
    assert ends[-1] == len(y)


def test_validation(sites, table, logistic):
    found = sites.validate(logistic)
    assert_measures(found, table.binary, glm(table).fittedvalues)
    assert found.to_dict()["masked"]


def test_leaving_one_site_out(sites, table, logistic):
    found = sites.validate(logistic, leave_one_out=True)
    for site, own in table.groupby("site"):
        assert_measures(found.validations[site], own.binary, glm(table[table.site != site]).predict(own))


def test_validation_of_counts_on_other_rows(sites, table):
    fit = sites.fit("count ~ x1 + offset(log(exposure))", family="poisson", subset="x3 > 0")
    figures, rest = sites.validate(fit, subset="x3 <= 0").figures, table[table.x3 <= 0]
    mean = rest.exposure * np.exp(fit.params.iloc[0] + fit.params.iloc[1] * rest.x1)
    assert figures["r_squared"] == approx(metrics.r2_score(rest["count"], mean))
    assert figures["mean_deviance"] == approx(metrics.mean_poisson_deviance(rest["count"], mean))


def test_grouped_trials_count_as_their_rows(sites, table):
    fit = sites.fit("cbind(hits, trials - hits) ~ x1", family="binomial")
    figures, risk = sites.validate(fit).figures, np.tile(fit.predict(table).prediction, 2)
    y, weights = np.repeat([1, 0], len(table)), np.concatenate([table.hits, table.trials - table.hits])
    assert abs(figures["auc"] - metrics.roc_auc_score(y, risk, sample_weight=weights)) <= figures["auc_bound"]
    assert figures["brier"] == approx(metrics.brier_score_loss(y, risk, sample_weight=weights))


def test_constant_predictions(sites):
    found = sites.validate(sites.fit("binary ~ 1", family="binomial")).to_dict()
    assert (found["auc"], found["calibration_slope"], len(found["calibration"])) == (approx(0.5), None, 1)


def test_steep_coefficients_trip_the_wire(sites, logistic, monkeypatch):
    monkeypatch.setattr("fedfit.coordinator.studies.check_is_stored", lambda *_: None)  # a coordinator that departs
    steep = fedfit.Fit(type(logistic.result).FromString(logistic.result.SerializeToString()))
    steep.result.estimates.data = (50 * logistic.estimates).tobytes()
    with pytest.raises(fedfit.Refused, match="tripwire"):
        sites.validate(steep)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_heterogeneity(sites, table):
    found = sites.heterogeneity(sites.fit(f"{FORMULA} + site", family="binomial"))
    assert found.to_dict()["formula"] == FORMULA
    own = [glm(rows) for _, rows in table.groupby("site")]
    for term, name in {"x1": "x1", "x2": "x2", "gb": "g[T.b]"}.items():
        estimates, errors = (np.array([getattr(each, field)[name] for each in own]) for field in ("params", "bse"))
        at = found.terms.index(term)
        assert (found.estimates[:, at], found.errors[:, at]) == (approx(estimates), approx(errors))
        theirs, ours = combine_effects(estimates, errors**2, method_re="dl"), found.spreads[at]
        assert (ours.q, ours.p_value, ours.fixed) == approx(
            (theirs.q, theirs.test_homogeneity().pvalue, theirs.mean_effect_fe)
        )
        assert (ours.i_squared, ours.tau_squared) == approx((max(theirs.i2, 0), max(theirs.tau2, 0)))


def test_a_site_without_a_fit_is_left_out_by_name():
    frames = unlike_sites()
    frames["s01"]["g"] = frames["s01"].g.replace("c", "a")
    with fedfit.rehearse(frames) as sites:
        found = sites.heterogeneity(sites.fit(FORMULA, family="binomial"))
        assert (found.sites, found.without_fit) == (["s00", "s02"], ["s01"])
        assert replayed(sites.home, found.study) == found.result


def test_a_site_that_does_not_pass_alone_is_in_every_fit_and_never_shown():
    frames = unlike_sites(sizes=(300, 200, 100, 6))
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("real ~ x1")
        found, held_out = sites.heterogeneity(fit), sites.validate(fit, leave_one_out=True)
    assert (found.sites, found.withheld_by) == (["s00", "s01", "s02"], ["s03"])
    assert (list(held_out.validations), list(held_out.failures)) == (["s00", "s01", "s02"], ["s03"])
    rest = pd.concat(frames).drop("s00")
    errors = smf.ols("real ~ x1", rest).fit().predict(frames["s00"]) - frames["s00"].real
    assert held_out.validations["s00"].figures["rmse"] == approx(np.sqrt(np.mean(errors**2)))


def test_a_site_that_allows_only_newton_shows_no_coefficients_of_its_own():
    with fedfit.rehearse(unlike_sites(), policy={"methods": ["newton"]}) as sites:
        fit = sites.fit("real ~ x1")
        for follow_up in (sites.heterogeneity, partial(sites.validate, leave_one_out=True)):
            with pytest.raises(fedfit.Refused) as caught:
                follow_up(fit)
            assert set(caught.value.by.values()) == {"methods"}


def test_both_replay_and_show(sites, logistic):
    for found in (sites.validate(logistic), sites.heterogeneity(logistic)):
        assert presented(replayed(sites.home, found.study)).to_dict() == found.to_dict()
        assert sites.show(found.study).summary() == found.summary()
        with pytest.raises(fedfit.BadInput, match="not a fit"):
            sites.validate(found.study)


def test_only_a_stored_fit_can_be_validated(sites):
    fit = sites.fit("binary ~ x1", family="binomial")
    fit.result.estimates.CopyFrom(encode([0.0, 5.0]))
    with pytest.raises(fedfit.BadInput, match="Only a fit that this coordinator holds"):
        sites.validate(fedfit.Fit(fit.result))


def test_a_refusal_names_every_site_and_its_rule():
    """Its text names only the first eight."""
    rehearsal = fedfit.rehearse(unlike_sites(sizes=(40,) * 10), policy={"methods": ["admm"]})
    with rehearsal as sites, pytest.raises(fedfit.Refused, match="and 2 more") as caught:
        sites.fit("real ~ x1")
    assert caught.value.by == {f"s{site:02}": "methods" for site in range(10)}


def test_one_study_never_stands_in_the_way_of_another():
    frames = unlike_sites(sizes=(120, 100, 80))
    for frame in frames.values():
        frame["arm"], frame["smoker"] = np.resize(["p", "q"], len(frame)), np.resize(["no", "no", "yes"], len(frame))
    small = frames["s02"]
    small.loc[small.index[(small.arm == "p") & (small.smoker == "yes")][1:], "smoker"] = "no"
    with fedfit.rehearse(frames) as sites:
        first = sites.describe("smoker", by="arm")
        assert sites.heterogeneity(sites.fit("real ~ arm + smoker")).sites == list(frames)
        assert sites.describe("smoker", by="arm")["smoker"].groups[1].counts == first["smoker"].groups[1].counts
