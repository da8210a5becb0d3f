import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.linalg import block_diag
from scipy.special import expit

import fedfit
from fedfit.simulation import Simulation
from tests.groups.patients import all_rows, visits
from tests.tables_for_fits import errors, estimates, write_sites

SITES = visits()
ALL = all_rows(SITES)
X = np.column_stack([np.ones(len(ALL)), ALL.x, ALL.time])


def fitted(formula, sites=SITES, **options):
    return Simulation(sites, formula, policy="standard", **options).fit()


def dense(covariances, sigma, reml):
    """The deviance, estimates and covariance, straight from the marginal normal distribution."""
    V = sigma**2 * np.eye(len(ALL))
    for (group, columns), covariance in covariances.items():
        Z = np.column_stack([np.ones(len(ALL)) if each == "(Intercept)" else ALL[each] for each in columns])
        members = ALL["site" if group == "site" else "patient"].to_numpy()
        V += (members[:, None] == members) * (Z @ covariance @ Z.T)
    information = X.T @ np.linalg.solve(V, X)
    b = np.linalg.solve(information, X.T @ np.linalg.solve(V, ALL.y))
    r, df = ALL.y - X @ b, len(ALL) - 3 * reml
    deviance = np.linalg.slogdet(V)[1] + r @ np.linalg.solve(V, r) + reml * np.linalg.slogdet(information)[1]
    return deviance + df * np.log(2 * np.pi), b, np.linalg.inv(information)


def covariances_of(fit):
    return {
        (each.group, tuple(each.columns)): np.frombuffer(each.covariance.data).reshape(each.covariance.shape)
        for each in fit.result.random.terms
    }


@pytest.mark.parametrize(
    ("random", "ml"),
    [
        ("(1 | site)", False),
        ("(1 | id)", True),
        ("(1 + time | id)", False),
        ("(1 | id) + (0 + time | id)", True),
        ("(1 | site/id)", False),
        ("(1 + x | site) + (1 + time | id)", True),
    ],
)
def test_lmer_is_a_maximum_of_the_marginal_likelihood(random, ml):
    fit = Simulation(SITES, f"y ~ x + time + {random}", ml=ml).fit()
    found, sigma = covariances_of(fit), fit.figures["sigma"]
    deviance, b, covariance = dense(found, sigma, not ml)
    assert -2 * fit.llf == pytest.approx(deviance, abs=1e-7) and fit.rounds <= 15
    assert_allclose(estimates(fit), b, rtol=1e-8)
    assert_allclose(fit.covariance, covariance, rtol=1e-6)
    for key, value in found.items():
        for stretch in np.eye(len(value)) * 0.01:
            for sign in (1, -1):
                moved = value * np.outer(1 + sign * stretch, 1 + sign * stretch)
                assert dense(found | {key: moved}, sigma, not ml)[0] >= deviance - 1e-9


def test_lmer_against_statsmodels():
    theirs = smf.mixedlm("y ~ x + time", ALL, groups="patient", re_formula="time").fit(method="nm", maxiter=2000)
    fit = fitted("y ~ x + time + (1 + time | id)")
    assert fit.llf == pytest.approx(theirs.llf, abs=1e-6)
    assert_allclose(covariances_of(fit)["id", ("(Intercept)", "time")], theirs.cov_re, rtol=2e-3)


def test_satterthwaite_gives_a_balanced_designs_exact_tests():
    sites = visits(rows=(4,), slopes=0)
    rows, fit = all_rows(sites), fitted("y ~ arm + time + (1 | id)", sites)
    means = rows.groupby("patient").agg(y=("y", "mean"), arm=("arm", "first"))
    between = stats.ttest_ind(means.y[means.arm == "b"], means.y[means.arm == "a"])
    _, arm, time = fit.coefficients
    assert (arm.df, time.df) == pytest.approx((len(means) - 2, len(rows) - len(means) - 1), rel=1e-4)
    assert arm.p_value == pytest.approx(between.pvalue, rel=1e-4)
    assert (arm.ci_low, arm.ci_high) == pytest.approx(between.confidence_interval(), rel=1e-4)
    assert_allclose(fit.conf_int().loc["armb"], (arm.ci_low, arm.ci_high))


SMALL = visits(1, (14, 10, 8), slopes=0.5)


def laplace(point, outcome):
    """(1 | site) + (1 + time | id), with dense matrices and a general optimiser."""
    rows = all_rows(SMALL).sort_values("patient")
    factor, y = np.array([[point[2], 0], point[3:5]]), rows[outcome].to_numpy()
    inner = block_diag(
        *(np.column_stack([np.ones(len(each)), each.time]) @ factor for _, each in rows.groupby("patient"))
    )
    A, u = np.column_stack([inner, point[5] * pd.get_dummies(rows.site).to_numpy(float)]), 0
    for _ in range(12):
        eta = point[0] + point[1] * rows.time.to_numpy() + A @ (u + np.zeros(A.shape[1]))
        mean = expit(eta) if outcome == "ill" else np.exp(eta)
        H = np.eye(A.shape[1]) + (A.T * (mean * (1 - mean) if outcome == "ill" else mean)) @ A
        u = u + np.linalg.solve(H, A.T @ (y - mean) - u)
    law = stats.bernoulli if outcome == "ill" else stats.poisson
    return -2 * law.logpmf(y, mean).sum() + u @ u + np.linalg.slogdet(H)[1]


@pytest.mark.parametrize(("outcome", "family"), [("ill", "binomial"), ("count", "poisson")])
def test_glmer_is_a_minimum_of_laplaces_deviance(outcome, family):
    fit = Simulation(SMALL, f"{outcome} ~ time + (1 | site) + (1 + time | id)", family=family).fit()
    (inner, outer) = covariances_of(fit).values()
    factor = np.linalg.cholesky(inner + 1e-14 * np.eye(2))
    point = np.array([*estimates(fit), *factor[np.tril_indices(2)], np.sqrt(outer[0, 0])])
    assert laplace(point, outcome) == pytest.approx(-2 * fit.llf, abs=1e-6)
    for step in np.eye(6) * 0.003:
        assert min(laplace(point + step, outcome), laplace(point - step, outcome)) > -2 * fit.llf


def test_quadrature_and_its_errors_against_a_fine_grid():
    rows, u = all_rows(SITES), np.linspace(-7, 7, 141)
    members = pd.get_dummies(rows.patient).to_numpy(float).T

    def loss(point):
        eta = (point[0] + point[1] * rows.x.to_numpy())[:, None] + point[2] * u
        logs = members @ (rows.ill.to_numpy()[:, None] * eta - np.logaddexp(0, eta))
        return -np.log(np.exp(logs) @ stats.norm.pdf(u) * (u[1] - u[0])).sum()

    best = optimize.minimize(loss, [0, 0.5, 1], method="BFGS", jac="3-point", options={"gtol": 1e-6})
    steps = np.eye(3) * 1e-3
    H = [
        [sum(s * t * loss(best.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) / 4e-6 for a in steps]
        for b in steps
    ]
    fit = fitted("ill ~ x + (1 | id)", family="binomial", quadrature=25)
    assert_allclose([*estimates(fit), fit.random[0].sd], best.x, atol=1e-5)
    assert_allclose(errors(fit), np.sqrt(np.diag(np.linalg.inv(H)))[:2], rtol=1e-4)
    assert fit.llf == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize(("outcome", "family", "truth"), [("y", "gaussian", 0.4), ("ill", "binomial", 0.4)])
def test_intervals_cover(outcome, family, truth):
    formula = f"{outcome} ~ arm + x + time + (1 | site/id)"
    arms = [
        Simulation(visits(seed, (30, 20, 15), slopes=0), formula, family=family).fit().coefficients[1]
        for seed in range(30)
    ]
    assert np.mean([each.ci_low < truth < each.ci_high for each in arms]) >= 0.86


def test_counts_are_the_same_model_as_their_rows():
    counts = {
        name: each.groupby(["id", "arm"], as_index=False).agg(yes=("ill", "sum"), n=("ill", "size"))
        for name, each in SITES.items()
    }
    long = Simulation(SITES, "ill ~ arm + (1 | id)", family="binomial").fit()
    short = Simulation(counts, "cbind(yes, n - yes) ~ arm + (1 | id)", family="binomial").fit()
    assert_allclose([*estimates(short), *errors(short)], [*estimates(long), *errors(long)], rtol=1e-4)


def test_units_and_aliased_columns_change_nothing():
    moved = {
        name: each.assign(y=1e9 + 1e3 * each.y, time=2020 + each.time / 365, copy=each.x)
        for name, each in SITES.items()
    }
    usual, fit = fitted("y ~ x + time + (1 + time | id)"), fitted("y ~ x + time + copy + (1 + time | id)", moved)
    assert fit.aliased == ["copy"]
    assert_allclose(fit.tvalues[["x", "time"]], usual.tvalues[["x", "time"]], rtol=1e-5)
    assert fit.random[1].sd == pytest.approx(365e3 * usual.random[1].sd, rel=1e-5)


def test_a_variance_of_zero_is_said_plainly():
    alike = {name: each.assign(y=each.y - each.y.mean()) for name, each in SITES.items()}
    fit = fitted("y ~ 1 + (1 | site)", alike)
    assert fit.singular and fit.random[0].sd == 0 and "Singular fit" in fit.summary()
    assert_allclose(errors(fit), errors(fitted("y ~ 1", alike)), rtol=1e-7)


def test_a_tiny_site_that_separates_a_site_term():
    sites = SITES | {"tiny": SITES["s0"].head(6).assign(ill=1)}
    with pytest.raises(fedfit.NoFit, match=r"--firth.*\(1 \| site\)"):
        fitted("ill ~ x + site", sites, family="binomial")
    assert fitted("ill ~ x + (1 | site)", sites, family="binomial").converged


def test_separation_is_never_a_fit():
    sites = {name: each.assign(sure=each.ill * (each.id % 2)) for name, each in SITES.items()}
    with pytest.raises(fedfit.NoFit, match="separation: `sure`"):
        fitted("ill ~ x + sure + (1 | id)", sites, family="binomial")


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | id) + (1 | arm)", {}, "Crossed or nested"),
        ("y ~ x + (1 | arm/id)", {}, "`arm/id` are not supported"),
        ("y ~ x + (1 + time | id)", {}, "Add `time` as a term"),
        ("y ~ arm + (0 + arm | site)", {}, "random `arma`"),
        ("y ~ x + (1 | id) + (1 + x | id)", {}, "in two terms"),
        ("y ~ x + (1 + x || id)", {}, "uncorrelated"),
        ("y ~ x:(1 | id)", {}, "part of an interaction"),
        ("y ~ site + (1 | site)", {}, "both a fixed and a random"),
        ("y ~ x + (1 | site)", {"sites": "s0"}, "at least 2 sites"),
        ("y ~ time + (1 | x)", {}, "cannot be told from the residuals"),
        ("y ~ arm + (1 + arm | id)", {}, "cannot tell some"),
        ("I(id %% 2) ~ x + (1 | id)", {"family": "binomial"}, "within groups"),
        ("y ~ x + (1 | id)", {"method": "admm"}, "--method admm"),
        ("y ~ x + (1 | id)", {"penalty": "lasso"}, "--penalty"),
        ("y ~ x + (1 | id)", {"weights": "positive"}, "--weights"),
        ("y ~ x + (1 | id)", {"cluster": "id"}, "--cluster"),
        ("y ~ x + (1 | id)", {"se": "robust"}, "--se robust"),
        ("y ~ x", {"ml": True}, "random effects"),
        ("positive ~ x + (1 | id)", {"family": "gamma"}, "gamma family does not suit random effects"),
        ("ill ~ x + (1 | id)", {"family": "binomial", "link": "probit"}, "--link logit"),
        ("ill ~ x + (1 | site/id)", {"family": "binomial", "quadrature": 5}, "single random effect"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(formula, options, words):
    with pytest.raises((fedfit.BadInput, fedfit.NoFit), match=words):
        Simulation(SITES, formula, **options).fit()


def test_tests_predictions_the_report_and_replay(tmp_path, command):
    folder, home = write_sites(SITES, tmp_path / "sites"), tmp_path / "home"
    with fedfit.rehearse(folder, home=home) as sites:
        small, large, reml, plain = (
            sites.fit(f"y ~ x + {rest}", ml=ml)
            for rest, ml in [
                ("(1 | id)", True),
                ("time + (1 | site/id)", True),
                ("time + (1 | id)", None),
                ("time", None),
            ]
        )
        (test,) = sites.test(small, large).records()
        assert (test["df"], test["statistic"]) == (2, pytest.approx(2 * (large.llf - small.llf)))
        assert sites.test(plain, large).records()[0]["df"] == 2
        with pytest.raises(fedfit.BadInput, match="--ml"):
            sites.test(small, reml)
        assert sites.test(large, terms="x").records()[0]["p_value"] == pytest.approx(large.pvalues["x"])
        assert "Satterthwaite" in (page := sites.report(large)) and "id:site" in page
        assert sites.validate(large).figures["mean_deviance"] > 1
    patient, site = (each.sd**2 for each in large.random)
    total = patient + site + large.figures["sigma"] ** 2
    assert large.to_dict()["icc"] == pytest.approx({"id:site": (patient + site) / total, "site": site / total})
    at_zero = large.predict(pd.DataFrame({"x": [0.0], "time": [0]}))
    assert (at_zero.prediction[0], at_zero.ci_low[0]) == pytest.approx(
        (estimates(large)[0], large.coefficients[0].ci_low)
    )
    replayed = json.loads(command("fedfit", "audit", "replay", large.study, "--home", home, "--json").out)
    assert replayed["random"] == large.to_dict()["random"]
