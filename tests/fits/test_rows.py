"""Terms are evaluated first and rows dropped after, as in R, and every dropped row is counted or said to be hidden."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fedfit
from fedfit.studies.requests import build_analysis
from fedfit_common.studies.rows import set_names
from fedfit_common.wire import Rows
from tests.tables_for_fits import estimates, pooled, unlike_sites

FRAMES = {
    name: each.assign(x1=each.x1.mask(each.index % 4 == 0), g=each.g.mask(each.index % 5 == 0))
    for name, each in unlike_sites().items()
}
TABLE = pooled(FRAMES)
# pandas's nullable booleans have R's logic.
HIGH, OTHER = TABLE.x1.astype("Float64") > 0, TABLE.x2 > 0


@pytest.fixture(scope="module")
def sites():
    with fedfit.rehearse(FRAMES) as rehearsal:
        yield rehearsal


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("is.na(x1)", TABLE.x1.isna()),
        ("is.na(log(x1^2))", TABLE.x1.isna()),
        ('I(g %in% c("a", "b"))', TABLE.g.isin(["a", "b"])),
        ("I(x1 > 0 & x2 > 0)", HIGH & OTHER),
        ("factor(x1 > 0 | x2 > 0)", HIGH | OTHER),
        ("I(!is.na(x1) & x1 > 0)", HIGH.fillna(False)),
        ("I(x2 * (x1 > 0 & x2 > 0))", TABLE.x2 * (HIGH & OTHER).astype("Float64")),
        ('I(factor(g, levels = c("a", "b")) == "a")', TABLE.g.map({"a": 1, "b": 0})),
    ],
)
def test_a_row_is_dropped_only_if_a_term_is_missing(sites, term, values):
    fit, kept = sites.fit(f"real ~ {term}"), values.notna()
    slope, intercept = np.polyfit(values[kept].astype(float), TABLE.real[kept], 1)
    assert (fit.n, fit.to_dict()["n_dropped"]) == (kept.sum(), (~kept).sum())
    assert_allclose(estimates(fit), [intercept, slope], rtol=1e-9)
    if "levels" not in term:
        expected = (intercept + slope * values.astype("Float64")).to_numpy(float, na_value=np.nan)
        assert_allclose(fit.predict(TABLE).prediction, expected, rtol=1e-9)


@pytest.mark.parametrize("term", ["log(x2)", "factor(sqrt(x2) > 1)"])
def test_an_undefined_value_is_not_taken_for_a_missing_one(sites, term):
    with pytest.raises(fedfit.BadInput, match="undefined"):
        sites.fit(f"real ~ {term}")


def test_a_site_without_a_column_still_counts_in_is_na():
    with fedfit.rehearse(FRAMES | {"s02": FRAMES["s02"].assign(x1=np.nan)}) as sites:
        assert sites.fit("real ~ is.na(x1)").n == len(TABLE)


def test_one_missing_value_is_a_small_cell():
    frames = unlike_sites()
    frames["s00"].loc[0, "x1"] = np.nan
    with fedfit.rehearse(frames) as sites, pytest.raises(fedfit.Refused):
        sites.fit("real ~ is.na(x1)")


def test_row_sets_share_a_name_only_if_they_hold_the_same_rows():
    def name(right):
        return set_names(Rows(model=build_analysis(f"real ~ {right}").model))[0]

    assert name("is.na(x1)") == name("1")
    unlike = ["1", "x1", "x1 + x2", "I(x1 > 0 & x2 > 0)", "I(x1 > 0 | x2 > 0)", "I(x1 > 0 & x2 > 1)", "Site"]
    assert len(set(map(name, unlike))) == len(unlike)


def test_nested_fits_are_compared_only_on_the_same_rows(sites):
    small, both = sites.fit("real ~ x3"), "real ~ x3 + I(x1 > 0 & x2 > 0)"
    assert sites.test(small, sites.fit("real ~ x3 + is.na(x1)")).records()[0]["df"] == 1
    with pytest.raises(fedfit.BadInput, match="--complete x3,real,x1,x2"):
        sites.test(small, sites.fit(both))


@pytest.mark.parametrize(("rows", "policy", "told"), [(2, "standard", None), (10, "standard", 10), (2, "open", 2)])
def test_a_site_that_loses_all_its_rows(rows, policy, told):
    frames = unlike_sites() | {"tiny": pd.DataFrame({"real": [1.0] * rows, "x1": np.nan})}
    with fedfit.rehearse(frames, policy=policy) as sites:
        fit = sites.fit("real ~ x1")
        assert fit.to_dict()["n_dropped"] == sites.validate(fit).to_dict()["n_dropped"] == told
    assert ("withheld" in fit.summary()) == (told is None)
    assert "No usable rows at: tiny. Every row there is incomplete." in fit.summary()


def test_a_count_that_a_subset_leaves_short_is_withheld(sites):
    assert sites.fit("real ~ x1", subset="x3 > 0").to_dict()["n_dropped"] == TABLE.x1.isna().sum()
    assert sites.fit("real ~ x1", subset='site != "s02"').to_dict()["n_dropped"] is None
    assert sites.fit("real ~ I(x1 > 0 & x2 > 0)", subset="x3 > 0").to_dict()["n_dropped"] is None


@pytest.mark.parametrize(
    ("formula", "named", "family"),
    [
        ("Surv(positive, binary) ~ . + strata(site)", "Surv(positive, binary) ~ x1 + x2 + strata(site)", "cox"),
        ("Surv(POSITIVE, binary) ~ strata(site) + . - x1", "Surv(positive, binary) ~ x2 + strata(site)", "cox"),
        ("positive ~ .^2", "positive ~ (binary + x1 + x2)^2", "gaussian"),
    ],
)
def test_a_dot_is_the_other_columns(formula, named, family):
    with fedfit.rehearse({k: v[["positive", "binary", "x1", "x2"]] for k, v in FRAMES.items()}) as sites:
        dotted, spelt = (sites.fit(each, family=family) for each in (formula, named))
        assert dotted.terms == spelt.terms
        assert_allclose(estimates(dotted), estimates(spelt), rtol=1e-12)
        assert sites.heterogeneity(dotted).records()


def test_a_table_by_missingness(sites):
    groups = sites.describe("real", by="is.na(x1)")["real"].groups
    assert [each.n for each in groups] == [len(TABLE), TABLE.x1.notna().sum(), TABLE.x1.isna().sum()]
