import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.duration.hazard_regression import PHReg

import fedfit
from fedfit.simulation import Simulation
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites


def with_outcomes(frame, index, rng):
    eta, n = 0.5 * frame.x1 - 0.4 * frame.x2, len(frame)
    lifetime, watched = rng.exponential(10 * (1 + index) * np.exp(-eta)), rng.uniform(2, 40, n)
    return frame.assign(
        time=np.minimum(lifetime, watched),
        day=np.ceil(np.minimum(lifetime, watched)),
        event=(lifetime < watched) * 1,
        spread=rng.poisson(frame.exposure * np.exp(1 + eta) * rng.gamma(2, 0.5, n)),
        heavy=3 + eta + rng.standard_t(2, n),
    )


def made_up(seed=0):
    rng = np.random.default_rng(seed)
    return {name: with_outcomes(each, i, rng) for i, (name, each) in enumerate(unlike_sites(seed).items())}


SITES = made_up()
ALL = pooled(SITES)
X = ALL[["x1", "x2"]].to_numpy()
COX = "Surv(day, event) ~ x1 + x2 + strata(site)"


@pytest.fixture(scope="module")
def sites():
    with fedfit.rehearse(SITES) as rehearsal:
        yield rehearsal


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("strata", ["", " + strata(g)"])
def test_cox(sites, ties, strata):
    fit = sites.fit(COX + strata, family="cox", ties=ties)
    want = PHReg(ALL.day, X, ALL.event, strata=(ALL.site + (ALL.g if strata else "")).to_numpy(), ties=ties).fit()
    assert fit.terms == ("x1", "x2")
    assert_allclose(estimates(fit), want.params, rtol=1e-8)
    assert_allclose(errors(fit), want.bse, rtol=1e-6)
    assert_allclose(fit.figures["log_likelihood"], want.llf, rtol=1e-10)
    assert_allclose(fit.figures["null_log_likelihood"], want.model.loglike(np.zeros(2)), rtol=1e-10)


def test_cox_robust_errors_are_the_infinitesimal_jackknife():
    frames, options = {name: each[:25] for name, each in SITES.items()}, {"family": "cox", "ties": "breslow"}
    fit = Simulation(frames, COX, se="robust", **options).fit()

    def refit(site, row, weight):
        weighted = {
            name: each.assign(w=np.where((name == site) & (each.index == row), weight, 1.0))
            for name, each in frames.items()
        }
        return estimates(Simulation(weighted, COX, weights="w", **options).fit())

    influence = np.array(
        [(refit(site, row, 1.001) - refit(site, row, 0.999)) / 0.002 for site in frames for row in range(25)]
    )
    assert_allclose(errors(fit), np.sqrt((influence**2).sum(axis=0)), rtol=1e-5)


def test_cox_event_codings_and_aliasing(sites):
    want = estimates(sites.fit(COX, family="cox"))
    for event in ("event + 1", "event == 1"):
        assert_allclose(estimates(sites.fit(COX.replace("event", event), family="cox")), want, rtol=1e-9)
    fit = sites.fit(COX + " + site", family="cox")
    assert fit.aliased == ["sites01", "sites02"]
    assert_allclose(estimates(fit)[:2], want, rtol=1e-8)


def test_cox_refuses_a_shared_baseline(sites):
    with pytest.raises(fedfit.BadInput, match=r"strata\(site\)"):
        sites.fit("Surv(day, event) ~ x1", family="cox")


def test_cox_lasso_meets_its_optimality_conditions(sites):
    fit = sites.fit(COX + " + x3", family="cox", penalty="lasso", lambda_=0.08)
    x, b = ALL[["x1", "x2", "x3"]].to_numpy(), estimates(fit)
    score = PHReg(ALL.day, x, ALL.event, strata=ALL.site.to_numpy(), ties="efron").score(b) / len(ALL) / x.std(axis=0)
    assert b[2] == 0
    assert abs(score[2]) < 0.08
    assert_allclose(score[:2], 0.08 * np.sign(b[:2]), atol=1e-6)


def test_negative_binomial(sites):
    fit = sites.fit("spread ~ x1 + x2 + offset(log(exposure))", family="negative-binomial")
    model = sm.NegativeBinomial(ALL.spread.to_numpy(), sm.add_constant(X), exposure=ALL.exposure.to_numpy())
    want = model.fit(model.fit(disp=0).params, method="newton", tol=1e-12, disp=0)
    assert_allclose([*estimates(fit), 1 / fit.figures["theta"]], want.params, rtol=1e-7)
    assert_allclose([fit.figures["log_likelihood"], fit.figures["aic"]], [want.llf, want.aic], rtol=1e-10)
    family = sm.families.NegativeBinomial(alpha=want.params[-1])
    assert_allclose(
        errors(fit), sm.GLM(model.endog, model.exog, family, exposure=ALL.exposure).fit(tol=1e-13).bse, rtol=1e-6
    )


def test_counts_without_overdispersion_have_no_theta(sites):
    with pytest.raises(fedfit.NoFit, match="family poisson"):
        sites.fit("trials ~ x1", family="negative-binomial")


def test_huber(sites):
    fit = sites.fit("heavy ~ x1 + x2", family="huber")
    want = sm.RLM(ALL.heavy.to_numpy(), sm.add_constant(X)).fit(tol=1e-14, maxiter=500, conv="coefs")
    assert_allclose(estimates(fit), want.params, rtol=1e-5)
    assert_allclose(errors(fit), want.bse, rtol=1e-3)
    assert_allclose(fit.figures["scale"], want.scale, rtol=1e-4)


@pytest.mark.parametrize("method", ["admm", "csl"])
@pytest.mark.parametrize(
    ("formula", "family"), [(COX, "cox"), ("spread ~ x1 + x2", "negative-binomial"), ("heavy ~ x1 + x2", "huber")]
)
def test_other_methods_agree_with_newton(formula, family, method):
    simulation = Simulation(SITES, formula, family=family)
    fit, want = simulation.fit(method=method), simulation.fit()
    assert_allclose(estimates(fit), estimates(want), atol=1e-6)
    assert_allclose(errors(fit), errors(want), rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        (COX.replace("day", "time"), "cox"),
        ("spread ~ x1 + x2 + offset(log(exposure))", "negative-binomial"),
        ("heavy ~ x1 + x2", "huber"),
    ],
)
def test_intervals_cover_the_truth(formula, family):
    fits = [Simulation(made_up(seed), formula, family=family).fit().coefficients[-2:] for seed in range(60)]
    assert (
        np.mean(
            [each.ci_low < true < each.ci_high for fit in fits for each, true in zip(fit, (0.5, -0.4), strict=True)]
        )
        > 0.89
    )
