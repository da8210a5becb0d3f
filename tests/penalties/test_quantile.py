import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, t

import fedfit
from fedfit.simulation import Simulation
from tests.penalties.answers import check_loss, design, exact_quantile, formula, nid_errors
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites

NOISE = {
    "normal": lambda rng, x, signal: signal + rng.standard_normal(len(x)),
    "cauchy": lambda rng, x, signal: signal + rng.standard_cauchy(len(x)),
    "skewed": lambda rng, x, signal: signal + (1 + x) * rng.lognormal(size=len(x)),
    "counts": lambda rng, x, signal: rng.poisson(3 + 2 * x),
    "zeros": lambda rng, x, signal: np.maximum(signal + 2 * rng.standard_normal(len(x)) - 1, 0),
}


def sites_with(noise, rows, seed=0, columns=3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((rows, columns)), columns=[f"x{i + 1}" for i in range(columns)])
    frame["y"] = NOISE[noise](rng, frame.x1.to_numpy(), (1 + frame.x1 - frame.x2).to_numpy())
    return {"a": frame[: rows // 3], "b": frame[rows // 3 :]}


def fitted(sites, tau, outcome="y", **options):
    return Simulation(sites, formula(sites, outcome), family="quantile", tau=tau, **options).fit()


@pytest.mark.parametrize(("rows", "tau"), [(300, 0.5), (300, 0.25), (600, 0.9), (2000, 0.01), (2000, 0.99)])
@pytest.mark.parametrize("noise", NOISE)
def test_the_objective_is_that_of_the_linear_programme(noise, rows, tau):
    sites = sites_with(noise, rows)
    (X, y), fit = design(sites, "y"), fitted(sites, tau)
    objective = check_loss(X, y, estimates(fit), tau)
    assert objective < check_loss(X, y, exact_quantile(X, y, tau), tau) * (1 + 1e-4)
    assert fit.figures["objective"] == pytest.approx(objective, rel=1e-9)
    assert np.all(errors(fit) > 0) and fit.rounds <= 30
    assert "smoothed" in fit.result.notes[0]


@pytest.mark.parametrize("rows", [25, 60])
def test_small_samples(rows):
    for seed in range(5):
        sites = sites_with("normal", rows, seed)
        (X, y), fit = design(sites, "y"), fitted(sites, 0.5)
        assert np.all(np.abs(estimates(fit) - exact_quantile(X, y, 0.5)) < errors(fit))


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.75])
@pytest.mark.parametrize("noise", ["normal", "skewed"])
def test_errors_are_hendricks_and_koenkers(noise, tau):
    sites = sites_with(noise, 800)
    np.testing.assert_allclose(errors(fitted(sites, tau)), nid_errors(*design(sites, "y"), tau), rtol=0.1)


@pytest.mark.parametrize(
    ("noise", "tau", "shift", "rows", "columns", "repeats"),
    [
        ("normal", 0.25, norm.ppf(0.25), 200, 3, 60),
        ("normal", 0.95, norm.ppf(0.95), 600, 3, 60),
        ("cauchy", 0.7, t.ppf(0.7, 1), 400, 3, 60),
        ("normal", 0.25, norm.ppf(0.25), 1000, 35, 10),
    ],
)
def test_intervals_cover(noise, tau, shift, rows, columns, repeats):
    truth = np.r_[1 + shift, 1, -1, np.zeros(columns - 2)]
    fits = [fitted(sites_with(noise, rows, seed, columns), tau) for seed in range(repeats)]
    assert 0.89 < np.mean([np.abs(estimates(fit) - truth) < 1.96 * errors(fit) for fit in fits]) < 0.99


@pytest.mark.parametrize("penalty", [None, "lasso", "elastic-net", "scad"])
@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_the_outcome_s_units_do_not_matter(factor, penalty):
    sites = sites_with("skewed", 500)
    plain, scaled = (fitted(sites, 0.3, each, penalty=penalty) for each in ("y", f"I(y * {factor})"))
    np.testing.assert_allclose(estimates(scaled) / factor, estimates(plain), atol=1e-6)
    np.testing.assert_allclose(errors(scaled) / factor, errors(plain), rtol=1e-5)


def test_weights_an_offset_and_an_aliased_column():
    sites = unlike_sites()
    frame, (X, y) = pooled(sites), design(sites, "real")
    y, w = y - frame.exposure.to_numpy(), frame.w.to_numpy()
    model = formula(sites, "real") + " + I(x1 + x2) + offset(exposure)"
    fit = Simulation(sites, model, family="quantile", tau=0.8, weights="w").fit()
    assert fit.aliased == ["I(x1 + x2)"]
    best = check_loss(X, y, exact_quantile(X, y, 0.8, w), 0.8, w)
    assert check_loss(X, y, estimates(fit)[:-1], 0.8, w) < best * (1 + 1e-4)


def test_an_exact_fit():
    sites = {name: frame.assign(y=1 + 2 * frame.x1) for name, frame in sites_with("normal", 200).items()}
    np.testing.assert_allclose(estimates(fitted(sites, 0.3)), [1, 2, 0, 0], atol=1e-6)


def test_a_small_site_with_wide_residuals_widens_the_kernel():
    sites = sites_with("normal", 600)
    sites["c"] = sites_with("normal", 75, seed=1)["a"].eval("y = 4 * y")
    X, y = design(sites, "y")
    with fedfit.rehearse(sites) as consortium:
        fit = consortium.fit("y ~ x1 + x2 + x3", family="quantile")
        assert np.all(np.abs(estimates(fit) - exact_quantile(X, y, 0.5)) < errors(fit) / 2)
        assert consortium.fit("y ~ x1 + x2 + x3", family="quantile", penalty="lasso").converged
