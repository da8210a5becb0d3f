"""A dictionary's derived columns, and each site's own names and codes."""

import numpy as np
import pytest
import tomlkit
from numpy.testing import assert_allclose

import fedfit
from fedfit.simulation import Simulation
from fedfit_common.dictionary import as_settings, load_dictionary
from tests.tables_for_fits import estimates, pooled, unlike_sites, write_sites

CLEAN = {
    name: each.assign(sex=np.where(each.x2 > 0, "male", "female"), kg=75 + 9 * each.x1, m=1.7 + each.x3 / 20)[
        ["real", "sex", "kg", "m", "binary"]
    ]
    for name, each in unlike_sites().items()
}
CLEAN["s00"].loc[:4, "m"] = np.nan
AS_HELD = {
    "s00": CLEAN["s00"].fillna(-9),
    "s01": CLEAN["s01"].assign(sex=CLEAN["s01"].sex.map({"male": 1, "female": 2}), bmi=0),
    "s02": CLEAN["s02"]
    .assign(geschlecht=CLEAN["s02"].sex.str[0], sex="unused", binary=CLEAN["s02"].binary.map({0: "no", 1: "yes"}))
    .rename(columns={"kg": "Gewicht"}),
}
TEXT = """
version = 1
[columns.sex]
type = "text"
levels = ["male", "female"]
sites.s01.codes = { 1 = "male", 2 = "female" }
sites.s02 = { name = "geschlecht", codes = { m = "male", f = "female" } }
[columns.binary]
type = "number"
levels = [0, 1]
sites.s02.codes = { no = 0, yes = 1 }
[columns.real]
type = "number"
[columns.kg]
type = "number"
sites.s02.name = "gewicht"
[columns.m]
type = "number"
range = [1, 2.5]
missing = [-9]
[columns.bmi]
type = "number"
expression = "kg/m^2"
[columns.heavy]
type = "logical"
expression = "bmi > 27"
"""
DICTIONARY = tomlkit.loads(TEXT).unwrap()


def with_columns(**columns):
    return {"version": 1, "columns": DICTIONARY["columns"] | columns}


def test_a_fit_a_description_and_predictions_are_those_of_the_clean_tables(tmp_path):
    clean = Simulation(CLEAN, 'real ~ relevel(factor(sex), "male") + binary + I(kg/m^2) + I(kg/m^2 > 27)').fit()
    rows = pooled(CLEAN).drop(columns="site").dropna()
    with fedfit.rehearse(write_sites(AS_HELD, tmp_path / "sites")) as sites:
        fit = sites.fit("real ~ sex + binary + bmi + heavy", dictionary=DICTIONARY)
        table = sites.describe("bmi,sex", by="heavy", dictionary=DICTIONARY).records()
        assert "bmi is kg/m^2" in fit.summary() and "kg/m^2" in sites.plan(fit)
    assert fit.terms[1:] == ("sexfemale", "binary", "bmi", "heavyTRUE") and fit.result.rows_dropped == 5
    assert_allclose(estimates(fit), estimates(clean), rtol=1e-9)
    assert table[0]["mean"] == pytest.approx((rows.kg / rows.m**2).mean())
    for new in (rows, rows.assign(bmi=rows.kg / rows.m**2).drop(columns=["kg", "m"])):
        assert_allclose(fit.predict(new).prediction, clean.predict(rows).prediction)


def test_it_is_written_out_as_it_was_read():
    assert load_dictionary(as_settings(loaded := load_dictionary(DICTIONARY))) == loaded


def test_stand_ins_have_each_sites_own_names_and_codes(tmp_path):
    fedfit.simulate(DICTIONARY, sites="s00,s01,s02", rows=200, out=tmp_path / "made-up")
    assert "geschlecht" in (tmp_path / "made-up" / "s02.csv").read_text()
    with fedfit.rehearse(tmp_path / "made-up") as sites:
        assert sites.fit("binary ~ sex + bmi", family="binomial", dictionary=DICTIONARY).converged


def test_a_derived_columns_thresholds_are_judged():
    top = pooled(CLEAN).kg.nlargest(2).mean()
    dictionary = with_columns(capped={"type": "number", "expression": f"pmin(kg, {top})"})
    with pytest.raises(fedfit.Refused, match="row sets"):
        Simulation(AS_HELD, "real ~ kg + capped", policy="standard", dictionary=dictionary).fit()


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"type": "number", "expression": "new + 1"}, "cannot use `new`"),
        ({"type": "logical", "expression": 'site == "s00"'}, "cannot use `site`"),
        ({"type": "number", "expression": "scale(kg)"}, "only a formula"),
        ({"type": "number", "expression": "kg +"}, r"\[columns.new\], the `expression` cannot be read"),
        ({"type": "number", "expression": "log(binary)"}, "`new` is infinite or undefined"),
        ({"type": "number", "expression": "kg > 70"}, "not of type number"),
        ({"type": "number", "expression": "nothing + 1"}, "no column `nothing`"),
        ({"type": "number", "sites": {"s00": {"codes": {"1": 2}}}}, "need the column's `levels`"),
        ({"type": "text", "levels": ["a"], "sites": {"s00": {"codes": {"1": "b"}}}}, "give `b`"),
    ],
)
def test_mistakes(entry, words):
    with pytest.raises(fedfit.BadInput, match=words):
        Simulation(AS_HELD, "real ~ new", dictionary=with_columns(new=entry)).fit()


@pytest.mark.parametrize("column", ["sex", "binary"])
def test_a_value_with_no_code_is_an_error(column):
    sites = AS_HELD | {"s02": AS_HELD["s02"].replace({"f": "w", "yes": "ja"})}
    with pytest.raises(fedfit.BadInput, match=f"`{column}` has a value outside"):
        Simulation(sites, f"real ~ {column}", dictionary=DICTIONARY).fit()


def test_a_derived_factor_keeps_its_expressions_order():
    band = 'cut(kg, breaks = c(0, 75, Inf), labels = c("low", "high"))'
    dictionary = with_columns(band={"type": "text", "expression": band})
    derived = Simulation(AS_HELD, "band ~ real", family="binomial", dictionary=dictionary).fit()
    assert derived.outcome_level == "high"
    assert_allclose(estimates(derived), estimates(Simulation(CLEAN, f"{band} ~ real", family="binomial").fit()))
    with pytest.raises(fedfit.BadInput, match="which levels it has"):
        load_dictionary(with_columns(band={"type": "text", "expression": 'relevel(sex, "female")'}))


def test_a_misspelt_site_is_an_error():
    dictionary = with_columns(real={"type": "number", "sites": {"S01": {"name": "other"}}})
    with fedfit.rehearse(AS_HELD) as sites, pytest.raises(fedfit.BadInput, match="a site `S01`"):
        sites.fit("real ~ kg", dictionary=dictionary)
