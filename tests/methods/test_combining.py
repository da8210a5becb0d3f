"""The methods in memory, against statsmodels and the papers' formulas."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose

from fedfit.simulation import Simulation
from fedfit_common.errors import BadInput, NoFit
from tests.tables_for_fits import SET_UP_ROUNDS, errors, estimates, open_policy, pooled, unlike_sites

SITES, SMALL = unlike_sites(sizes=(900, 600, 400)), unlike_sites()
FAMILIES = {
    "gaussian": ("real", sm.families.Gaussian),
    "binomial": ("binary", sm.families.Binomial),
    "poisson": ("count", sm.families.Poisson),
    "gamma": ("positive", sm.families.Gamma),
}
NEED_OWN_FITS, SAFEGUARDED = ["average", "wald-cd", "rao-cd"], ["one-step", "aee", "admm", "csl"]
pytestmark = pytest.mark.filterwarnings("ignore:The InversePower")


def design(frame):
    return np.column_stack([np.ones(len(frame)), frame.x1, frame.x2, frame.x3])


def glm(frame, family, offset=None, weights=None, **options):
    outcome, kind = FAMILIES[family]
    model = sm.GLM(frame[outcome].to_numpy(float), design(frame), kind(), offset=offset, var_weights=weights)
    return model.fit(tol=1e-13, tol_criterion="params", **options)


def simulation(family, sites=SITES, terms="x1 + x2 + x3", **options):
    return Simulation(sites, f"{FAMILIES[family][0]} ~ {terms}", family=family, **options)


def sums(fit, b):
    """G, A and V."""
    scores = fit.model.score_obs(b, scale=1.0)
    return -scores.sum(axis=0), -fit.model.hessian(b, scale=1.0), scores.T @ scores


def assert_fit(fit, b, covariance):
    assert_allclose(estimates(fit), b, atol=1e-6, rtol=0)
    assert_allclose(errors(fit), np.sqrt(np.diag(covariance)), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_published_formulas(family):
    sites, whole = simulation(family), glm(pooled(SITES), family)
    own = [glm(frame, family) for frame in SITES.values()]
    b, w = np.array([each.params for each in own]), np.array([each.nobs for each in own]) / whole.nobs
    _, A, V = map(np.array, zip(*(sums(each, each.params) for each in own), strict=True))

    variance = sum(share**2 * each.cov_params() for share, each in zip(w, own, strict=True))
    assert_fit(sites.fit(method="average", published=True), w @ b, variance)
    g, H, meat = sums(whole, w @ b)
    assert_fit(sites.fit(method="one-step", published=True, se="robust"), w @ b - solve(H, g), inv(H) @ meat @ inv(H))
    bread = inv(A.sum(axis=0))
    fit = sites.fit(method="aee", published=True, se="robust")
    assert_fit(fit, bread @ np.einsum("jkl,jl->k", A, b), bread @ V.sum(axis=0) @ bread)
    J = A @ inv(V) @ A
    variance = inv(J.sum(axis=0))
    assert_fit(sites.fit(method="wald-cd", published=True), variance @ np.einsum("jkl,jl->k", J, b), variance)
    for published in (False, True):
        fit = sites.fit(method="rao-cd", published=published)
        G, moved, _ = map(np.array, zip(*(sums(each, estimates(fit)) for each in own), strict=True))
        score = np.einsum("jkl,jl->k", (moved if published else A) @ inv(V), G)
        assert_allclose(variance @ score, 0, atol=1e-6)
    assert_allclose(errors(fit), np.sqrt(np.diag(variance)), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", SAFEGUARDED)
def test_defaults_with_weights_and_an_offset(family, method):
    rows = pooled(SITES)
    want = glm(rows, family, rows.exposure.to_numpy() / 50, rows.w.to_numpy())
    fit = simulation(family, terms="x1 + x2 + x3 + offset(exposure / 50)", weights="w").fit(method=method)
    if method in ("admm", "csl") or family == "gaussian":
        assert_fit(fit, want.params, want.cov_params())
        assert not fit.result.approximate
    else:
        assert np.all(np.abs(estimates(fit) - want.params) < 0.5 * want.bse)
        assert_allclose(errors(fit), want.bse, rtol=0.05)
        assert "Approximate" in fit.summary()


def test_rounds_after_set_up():
    sites = simulation("binomial")
    for method, rounds in {"average": 1, "aee": 1, "wald-cd": 1, "one-step": 2}.items():
        assert sites.fit(method=method, published=True).rounds - SET_UP_ROUNDS == rounds
        assert sites.fit(method=method).rounds - SET_UP_ROUNDS == rounds + 1


def test_aee_is_exact_for_least_squares():
    want = glm(pooled(SITES), "gaussian")
    assert_allclose(estimates(simulation("gaussian").fit(method="aee", published=True)), want.params, 0, 1e-10)
    shifted = {name: frame.assign(real=frame.real + 1e7) for name, frame in SITES.items()}
    assert_allclose(errors(simulation("gaussian", shifted).fit(method="aee")), want.bse, rtol=1e-6)


def test_rounds_at_8_sites_and_20_columns():
    frames = unlike_sites(1, (2000, 1200, 900, 700, 500, 400, 300, 200), 19)
    sites = simulation("binomial", frames, " + ".join(f"x{i + 1}" for i in range(19)))
    admm, textbook, csl = sites.fit(method="admm"), sites.fit(method="admm", published=True), sites.fit(method="csl")
    for fit in (admm, textbook, csl):
        assert_allclose(estimates(fit), estimates(sites.fit()), 0, 1e-6)
    assert len(admm.trace) <= min(15, len(textbook.trace) / 5)
    assert len(csl.trace) <= 35
    with pytest.raises(NoFit, match="diverged"):
        sites.fit(method="csl", published=True)


def test_one_step_needs_two_rounds():
    with pytest.raises(BadInput, match="2 or more"):
        simulation("binomial").fit(method="one-step", rounds=1)


@pytest.mark.parametrize(
    "awkward",
    [SMALL["s02"].query("g != 'c'"), SMALL["s02"][:30].assign(binary=lambda rows: 1 * (rows.x1 > 0)), SMALL["s02"][:3]],
    ids=["absent level", "separated", "fewer rows than columns"],
)
def test_a_site_without_a_fit_of_its_own(awkward):
    sites = simulation("binomial", SMALL | {"s02": awkward}, "x1 + g")
    want = sites.fit()
    for method in NEED_OWN_FITS:
        with pytest.raises(NoFit, match=r"site s02.*newton"):
            sites.fit(method=method)
    for method, within in zip(SAFEGUARDED, (0.1, 1, 1e-6, 1e-6), strict=True):
        assert np.all(np.abs(estimates(sites.fit(method=method)) - estimates(want)) < within * errors(want))


@pytest.mark.parametrize("outcome", [lambda rows: 1 * (rows.x1 > 0), lambda rows: rows.binary * (rows.g != "c")])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_pooled_separation_is_never_a_fit(outcome, link):
    frames = {name: frame.assign(binary=outcome) for name, frame in SMALL.items()}
    sites = simulation("binomial", frames, "x1 + g", link=link)
    for method in [*NEED_OWN_FITS, "one-step", "aee", "admm", "csl"]:
        with pytest.raises(NoFit):
            sites.fit(method=method)


def test_pooled_separation_without_matrices():
    frames = {name: frame.assign(binary=frame.binary * (frame.g != "c")) for name, frame in SMALL.items()}
    with pytest.raises(NoFit, match="separation"):
        simulation("binomial", frames, "x1 + g", policy=open_policy(matrices=False)).fit(method="admm")


@pytest.mark.parametrize("method", ["newton", "admm", "csl"])
def test_cluster_errors(method):
    frames = unlike_sites(sizes=range(80, 200, 10))
    rows = pooled(frames)
    groups = {"groups": rows.site.factorize()[0], "use_correction": False}
    want = glm(rows, "binomial", cov_type="cluster", cov_kwds=groups)
    fit = simulation("binomial", frames).fit(method=method, se="cluster")
    assert_fit(fit, want.params, want.cov_params() * 12 / 11)
