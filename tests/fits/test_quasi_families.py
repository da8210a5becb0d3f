import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import f

import fedfit
from fedfit.simulation import Simulation
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites


def made_up(seed=0):
    rng = np.random.default_rng(seed)
    return {
        name: each.assign(y=3 * rng.poisson(np.exp(0.5 * each.x1)), share=rng.beta(2 * np.exp(each.x1), 2))
        for name, each in unlike_sites(seed).items()
    }


SITES = made_up()
ALL = pooled(SITES)
CASES = {"quasi-poisson": ("y", sm.families.Poisson()), "quasi-binomial": ("share", sm.families.Binomial())}


@pytest.mark.parametrize("family", CASES)
def test_fits_tests_predictions_and_validation(family):
    outcome, kind = CASES[family]
    small, large = (
        sm.GLM(ALL[outcome], sm.add_constant(ALL[terms]), kind).fit(scale="X2", use_t=True, tol=1e-13)
        for terms in (["x1"], ["x1", "x2"])
    )
    with fedfit.rehearse(SITES) as sites:
        less, fit = (sites.fit(f"{outcome} ~ {terms}", family=family) for terms in ("x1", "x1 + x2"))
        test, validation = sites.test(less, fit).records()[0], sites.validate(fit)
        assert fit.family.title in sites.report(fit)
    assert_allclose(estimates(fit), large.params, rtol=1e-7)
    assert_allclose(errors(fit), large.bse, rtol=1e-6)
    assert_allclose(fit.pvalues, large.pvalues, rtol=1e-4)
    assert fit.to_dict()["aic"] is None and fit.figures["dispersion"] == pytest.approx(large.scale)
    assert test["p_value"] == pytest.approx(f.sf((small.deviance - large.deviance) / large.scale, 1, large.df_resid))
    assert_allclose(fit.predict(ALL.drop(columns="site")).prediction, large.fittedvalues, rtol=1e-7)
    assert validation.figures["mean_deviance"] == pytest.approx(large.deviance / len(ALL))


@pytest.mark.parametrize("method", ["admm", "csl", "hydra", "one-step"])
def test_a_plain_family_needs_nothing_more_for_other_methods(method):
    sites = Simulation(SITES, "y ~ x1 + x2", family="quasi-poisson", policy="standard")
    exact, found = sites.fit(), sites.fit(method=method)
    assert np.all(np.abs(estimates(found) - estimates(exact)) < 0.01 * errors(exact))
    assert_allclose(errors(found), errors(exact), rtol=1e-3)


def test_intervals_cover_where_poissons_do_not():
    slopes = [Simulation(made_up(seed), "y ~ x1", family="quasi-poisson").fit().coefficients[1] for seed in range(80)]
    assert np.mean([each.ci_low < 0.5 < each.ci_high for each in slopes]) >= 0.9
