"""Ordinary but awkward tables, under the standard policy: a fit is right, or there is none."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

from fedfit.simulation import Simulation
from fedfit_common.errors import NoFit
from tests.penalties.answers import exact_quantile
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites

COX = "Surv(time, died) ~ x + strata(site)"


def fit(formula, columns, **options):
    table = pd.DataFrame(columns)
    sites = {name: table.loc[rows] for name, rows in zip("abc", np.array_split(table.index, 3), strict=True)}
    return Simulation(sites, formula, policy="standard", **options).fit()


@pytest.mark.parametrize("method", ["newton", "csl"])
@pytest.mark.parametrize("tau", [0.1, 0.25])
def test_a_low_quantile_of_costs(tau, method):
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    cost, X = np.exp(7 + 0.3 * x + 2 * rng.normal(size=3000)), sm.add_constant(x)
    found = fit("cost ~ x", {"cost": cost, "x": x}, family="quantile", tau=tau, method=method)
    assert np.all(np.abs(estimates(found) - exact_quantile(X, cost, tau)) < sm.QuantReg(cost, X).fit(tau).bse / 2)


@pytest.mark.parametrize("family", ["quantile", "huber"])
def test_robust_families_errors_do_not_follow_outliers(family):
    rng = np.random.default_rng(2)
    x = rng.normal(size=900)
    y = x + rng.normal(size=900)
    clean, wild = (
        fit("y ~ x", {"y": each, "x": x}, family=family) for each in (y, y + 1e7 * (np.arange(900) % 75 == 5))
    )
    assert_allclose(errors(wild), errors(clean), rtol=0.25)
    assert np.all(np.abs(estimates(wild) - estimates(clean)) < errors(clean))


def test_a_method_that_stalls_has_not_converged(monkeypatch):
    monkeypatch.setattr("fedfit.solvers.iteration.Iteration.moved", lambda self, _: setattr(self, "converged", True))
    with pytest.raises(NoFit, match="stalled"):
        Simulation(unlike_sites(), "real ~ x1 + x2 + x3", method="hydra").fit()


@pytest.mark.parametrize("method", ["average", "aee", "wald-cd", "rao-cd"])
def test_an_approximate_fit_says_how_far_it_is(method):
    sites = Simulation(unlike_sites(), "binary ~ x1 + x2 + x3", family="binomial", se="robust", policy="standard")
    exact, found = sites.fit(), sites.fit(method=method)
    distance = np.max(np.abs(estimates(found) - estimates(exact)) / errors(exact))
    assert found.figures["distance"] == pytest.approx(distance, rel=0.15)
    assert "standard errors from the pooled fit" in found.summary()


def test_a_separated_site_takes_aee_too_far():
    rng = np.random.default_rng(3)
    x = rng.normal(size=1500)
    columns = {"died": np.where(np.arange(1500) < 500, x > 0, rng.random(1500) < expit(0.3 * x)), "x": x}
    with pytest.raises(NoFit, match="from the pooled fit"):
        fit("died ~ x", columns, family="binomial", method="aee")


def test_a_distance_is_not_hidden_by_the_errors_that_it_swells():
    """The first site is fitted almost exactly, so it outweighs the rest. A few rows then rule the robust errors."""
    rng = np.random.default_rng(4)
    x = rng.lognormal(0, 1.2, 1500)
    y = np.where(np.arange(1500) < 500, 1e-3 * rng.normal(size=1500), x + rng.normal(size=1500))
    with pytest.raises(NoFit, match="from the pooled fit"):
        fit("y ~ x", {"y": y, "x": x}, method="wald-cd")


def clustered_fit(rng, sizes):
    frames = {
        f"s{at:02}": pd.DataFrame({"x": (x := rng.normal(size=n)), "y": x * rng.normal(0, 0.5) + rng.normal(size=n)})
        for at, n in enumerate(sizes)
    }
    return Simulation(frames, "y ~ x", se="cluster").fit()


def test_cluster_errors_are_withheld_when_one_site_has_most_rows():
    found = clustered_fit(np.random.default_rng(5), [1300] + [30] * 29)
    assert np.isnan(errors(found)).all() and "(1 | site)" in found.summary()


def test_cluster_errors_cover_when_sites_share_the_rows():
    rng = np.random.default_rng(6)
    slopes = [clustered_fit(rng, range(30, 66, 3)).coefficients[1] for _ in range(80)]
    assert np.mean([each.ci_low < 0 < each.ci_high for each in slopes]) >= 0.9


@pytest.mark.parametrize("shifted", ["y", "x"])
@pytest.mark.parametrize("options", [{}, {"penalty": "ridge", "lambda_": 0.5}, {"penalty": "lasso", "lambda_": 0.1}])
def test_a_large_mean_moves_no_slope(options, shifted):
    rng = np.random.default_rng(7)
    columns = {"x": (x := rng.normal(size=600)), "y": x + rng.normal(size=600)}
    moved = columns | {shifted: columns[shifted] + (1e9 if shifted == "y" else 1e6)}
    assert estimates(fit("y ~ x", moved, **options))[1] == pytest.approx(
        estimates(fit("y ~ x", columns, **options))[1], rel=1e-5
    )


@pytest.mark.parametrize("method", ["newton", "admm", "csl", "one-step", "aee", "average"])
def test_a_log_binomial_model_on_the_edge_is_an_error(method):
    rng = np.random.default_rng(8)
    x = rng.normal(size=600)
    with pytest.raises(NoFit):
        fit("y ~ x", {"y": rng.random(600) < expit(1 + 3 * x), "x": x}, family="binomial", link="log", method=method)


def test_robust_errors_are_taken_at_the_estimate():
    frames = unlike_sites()
    rows = pooled(frames)
    want = sm.GLM(rows.binary, sm.add_constant(rows[["x1", "x2"]]), sm.families.Binomial()).fit(
        tol=1e-14, cov_type="HC0"
    )
    found = Simulation(frames, "binary ~ x1 + x2", family="binomial", se="robust", policy="standard").fit()
    assert_allclose(errors(found), want.bse, rtol=1e-7)


def lifetimes():
    rng = np.random.default_rng(9)
    x = rng.normal(size=450)
    return rng, {"x": x, "time": np.ceil(4 * rng.exponential(np.exp(-0.5 * x))) / 10, "died": rng.random(450) < 0.7}


def test_cox_ties_times_that_differ_by_rounding():
    rng, columns = lifetimes()
    entry = rng.uniform(40, 80, 450).round(1)
    blurred = columns | {"time": (entry + columns["time"]).round(1) - entry}
    assert len(set(blurred["time"])) > len(set(columns["time"]))
    assert_allclose(estimates(fit(COX, blurred, family="cox")), estimates(fit(COX, columns, family="cox")), rtol=1e-10)


@pytest.mark.parametrize(("step", "kind"), [(1, "model"), (0.5, "robust")])
def test_cox_turns_to_robust_errors_for_fractional_weights(step, kind):
    rng, columns = lifetimes()
    assert fit(COX, columns | {"w": step * rng.integers(1, 5, 450)}, family="cox", weights="w").result.se == kind


def test_small_weights_can_make_a_cox_log_likelihood_positive():
    """With every weight w, Breslow's is w (l - events log w)."""
    _, columns = lifetimes()
    plain, light = (
        fit(COX, columns | {"w": w}, family="cox", weights="w", ties="breslow").figures["log_likelihood"]
        for w in (1, 1e-3)
    )
    assert 0 < light == pytest.approx(1e-3 * (plain - columns["died"].sum() * np.log(1e-3)))


def test_free_terms_rescale_lambda_as_in_glmnet():
    rng = np.random.default_rng(10)
    x, free = rng.normal(size=(2, 600))
    y = 0.5 * x + free + rng.normal(size=600)
    x_left, y_left = (sm.OLS(each, sm.add_constant(free)).fit().resid for each in (x, y))
    found = fit("y ~ x + free", {"y": y, "x": x, "free": free}, penalty="lasso", lambda_=0.1, unpenalised="free")
    assert estimates(found)[1] == pytest.approx((x_left @ y_left - 600 * 2 * 0.1 * x.std()) / (x_left @ x_left))


@pytest.mark.parametrize("method", ["newton", "aee"])
def test_an_exact_fit_has_no_tests(method):
    entry, stay, age = np.random.default_rng(11).integers(1, 900, (3, 600))
    found = fit("y ~ entry + stay + age", {"y": entry + stay, "entry": entry, "stay": stay, "age": age}, method=method)
    assert_allclose(estimates(found), [0, 1, 1, 0], atol=1e-9)
    assert np.isnan(errors(found)).all() and "exactly" in found.summary()
