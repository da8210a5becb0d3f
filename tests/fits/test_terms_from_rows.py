"""ifelse(), and the terms whose constants come from the pooled rows."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import fedfit
from fedfit.simulation import Simulation
from tests.tables_for_fits import errors, estimates, pooled, unlike_sites

SITES = {name: each.assign(gappy=each.x2.where(each.x3 < 1)) for name, each in unlike_sites().items()}
ALL = pooled(SITES)


def fitted(formula, sites=SITES, **options):
    return Simulation(sites, formula, policy="standard", **options).fit()


def poly(x, degree):
    """As R does it."""
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return (q * np.sign(np.diag(r)))[:, 1:]


def scale(x):
    return (x - x.mean()) / x.std()


def assert_is_ols(fit, y, *columns, **options):
    theirs = sm.WLS(y, sm.add_constant(np.column_stack(columns)), **options).fit()
    assert_allclose(estimates(fit) / theirs.bse, theirs.tvalues, atol=1e-6)
    assert_allclose(errors(fit), theirs.bse, rtol=1e-6)
    return theirs


def test_poly_and_scale_are_the_pooled_ones_and_predict_keeps_them():
    with fedfit.rehearse(SITES) as sites:
        fit = sites.fit("scale(real) ~ poly(x1, 3) + scale(x2) * x3", weights="w")
        smaller = sites.fit("scale(real) ~ poly(x1, 2) + x2", weights="w")
        assert sites.test(smaller, fit).records()[0]["df"] == 3
        assert sites.validate(fit).figures["mean_deviance"] < 1
        assert len(sites.heterogeneity(smaller).records()) > 0
    columns = poly(ALL.x1, 3), scale(ALL.x2), ALL.x3, scale(ALL.x2) * ALL.x3
    theirs = assert_is_ols(fit, scale(ALL.real), *columns, weights=ALL.w)
    assert fit.terms[1:5] == ("poly(x1, 3)1", "poly(x1, 3)2", "poly(x1, 3)3", "scale(x2)")
    assert_allclose(fit.predict(ALL.head(3).drop(columns="site")).prediction, theirs.fittedvalues[:3], rtol=1e-7)


@pytest.mark.parametrize(("shift", "degree"), [(0, 6), (1e9, 2)])
def test_skew_and_a_large_mean_lose_no_digits(shift, degree):
    sites = {name: each.assign(x=np.exp(each.x1 / 2) + shift, z=each.x2 + shift) for name, each in SITES.items()}
    rows, fit = pooled(sites), Simulation(sites, f"real ~ poly(x, {degree}) + scale(z)").fit()
    assert_is_ols(fit, rows.real, poly(rows.x - shift, degree), scale(rows.z - shift))


def test_their_options_and_the_rows_that_they_use():
    rows = ALL.dropna()
    fit = fitted("real ~ poly(x1, 2, raw = TRUE) + scale(gappy, scale = FALSE) + scale(x3, center = FALSE)")
    spread = np.sqrt((rows.x3**2).sum() / (len(rows) - 1))
    assert_is_ols(fit, rows.real, rows.x1, rows.x1**2, rows.gappy - rows.gappy.mean(), rows.x3 / spread)


def test_a_spline_by_its_df_is_the_formula_that_it_prints():
    with fedfit.rehearse(SITES) as sites:
        fit = sites.fit("binary ~ ns(x1, df = 3)", family="binomial")
        explicit = sites.fit(f"binary ~ {fit.explicit_terms['ns(x1, df = 3)']}", family="binomial")
        assert sites.validate(fit).figures == pytest.approx(sites.validate(explicit).figures)
    assert_allclose(estimates(fit), estimates(explicit), rtol=1e-9)
    assert_allclose(fit.result.design.variables[0].constants, ALL.x1.quantile([0.05, 0.35, 0.65, 0.95]), atol=0.06)
    new = ALL.head(5).drop(columns="site")
    assert_allclose(fit.predict(new).prediction, explicit.predict(new).prediction)


def test_knots_from_the_rows_are_judged_beside_the_other_thresholds():
    knot = fitted("real ~ ns(x1, df = 2)").result.design.variables[0].constants[1]
    one_above = ALL.x1[ALL.x1 > knot].nsmallest(2).mean()
    with pytest.raises(fedfit.Refused, match="row sets"):
        fitted(f"real ~ ns(x1, df = 2) + I(x1 > {one_above})")


@pytest.mark.parametrize("term", ["poly(binary, 2)", "ns(binary, df = 3)", "scale(0 * x1 + 7)"])
def test_too_few_values(term):
    with pytest.raises(fedfit.BadInput, match="too few well-separated values"):
        Simulation(SITES, f"real ~ {term}").fit()


def test_ifelse_keeps_the_rows_that_r_keeps():
    fit = fitted('real ~ ifelse(is.na(gappy), 0, gappy) + ifelse(x1 > 0, "high", "Low")')
    assert fit.terms[2] == 'ifelse(x1 > 0, "high", "Low")Low'
    assert_is_ols(fit, ALL.real, ALL.gappy.fillna(0), ALL.x1 <= 0)
    kept = ALL[(ALL.x1 <= 0) | ALL.gappy.notna()]
    fit = fitted("real ~ ifelse(x1 > 0, gappy, x3)")
    assert_is_ols(fit, kept.real, kept.gappy.where(kept.x1 > 0, kept.x3))
    assert fit.result.rows_dropped == len(ALL) - len(kept)
    with pytest.raises(fedfit.BadInput, match="text in some rows and numbers in others"):
        fitted('real ~ ifelse(x1 > 0, "high", 0)')


def test_ifelse_cannot_pick_out_one_row():
    top = ALL.nlargest(2, "x1").x1.mean()
    with pytest.raises(fedfit.Refused):
        fitted(f"real ~ ifelse(x1 > {top}, x2, x2 + 1)")


def test_ifelse_does_not_pass_an_undefined_value_off_as_missing():
    assert fitted("real ~ ifelse(x1 > 0, sqrt(x1), gappy)").converged
    with pytest.raises(fedfit.BadInput, match="infinite or undefined"):
        fitted("real ~ ifelse(x3 > 0, sqrt(x1), 0)")


def test_predict_reads_as_text_what_a_term_compares_with_text(tmp_path):
    sites = {name: each.assign(g=each.g.map({"a": "1", "b": "2", "c": "3+"})) for name, each in SITES.items()}
    fit = fitted('real ~ ifelse(g == "1", x1, 0)', sites)
    (tmp_path / "new.csv").write_text("g,x1\n1,2\n")
    assert fit.predict(tmp_path / "new.csv").prediction == pytest.approx(estimates(fit) @ [1, 2])


def test_each_site_left_out_would_scale_the_outcome_anew():
    with fedfit.rehearse(SITES) as sites, pytest.raises(fedfit.BadInput, match="scale"):
        sites.validate(sites.fit("scale(real) ~ x1"), leave_one_out=True)
