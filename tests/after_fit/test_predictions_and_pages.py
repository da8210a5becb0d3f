import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import fedfit
from tests.tables_for_fits import unlike_sites, write_sites


def test_predictions(sites, table, tmp_path):
    fit = sites.fit("count ~ x1 * g + site + offset(log(exposure))", family="poisson")
    theirs = smf.glm("count ~ x1 * g + site", table, exposure=table.exposure, family=sm.families.Poisson()).fit()
    new = table[["x1", "g", "site", "exposure"]].sample(40, random_state=0)
    expected = theirs.get_prediction(new, exposure=new.exposure.to_numpy()).summary_frame().drop(columns="mean_se")
    new.iloc[3, 0] = expected.iloc[3] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    found = fit.predict(tmp_path / "new.csv").to_frame()[["prediction", "ci_low", "ci_high"]]
    assert found.to_numpy() == approx(expected.to_numpy(), nan_ok=True)
    with pytest.raises(fedfit.BadInput, match="--site"):
        fit.predict(new.drop(columns="site"))
    with pytest.raises(fedfit.BadInput, match="never saw a site `moon`"):
        fit.predict(new, site="moon")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"g": ["a", "z"]}, "Row 2 has the level `z` of `g`"), ({"x1": ["u", "v"]}, "another type"), ({"g": 1}, "type")],
)
def test_tables_that_do_not_match(table, logistic, change, words):
    with pytest.raises(fedfit.BadInput, match=words):
        logistic.predict(table[:2].assign(**change))


def test_a_value_outside_the_declared_levels_is_an_error(sites, table):
    fit = sites.fit('real ~ factor(g, levels = c("a", "b"))')
    with pytest.raises(fedfit.BadInput, match="never saw"):
        fit.predict(table)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("x1,note\n1,a\n,\n2,c\n,\n", [1, np.nan, 2, np.nan]),
        ("x1\n1\n\n2\n", [1, np.nan, 2]),
        ("\nx1,note\n1,a\n\n2,c\n\n", [1, 2]),
        (None, [1, np.nan, 2]),
    ],
)
def test_a_blank_row_keeps_its_place(sites, tmp_path, content, rows):
    fit, path = sites.fit("real ~ x1"), tmp_path / ("new.csv" if content else "new.xlsx")
    if content:
        path.write_text(content)
    else:
        pd.DataFrame({"x1": rows}).to_excel(path, index=False)
    assert fit.predict(path).prediction == approx(fit.estimates[0] + fit.estimates[1] * np.array(rows), nan_ok=True)


def test_table_settings_go_beside_the_file(command, tmp_path):
    home, new = ["--home", tmp_path / "home"], tmp_path / "new.csv"
    data = write_sites(unlike_sites(), tmp_path / "sites")
    fit = json.loads(command("fedfit", "fit", "real ~ 0 + x1", "--data", data, "--json", *home).out)
    new.write_text('x1\n"1,200"\nunknown\n3\n')
    assert "new.toml" in command("fedfit", "predict", fit["study"], new, *home, status=2).err
    new.with_suffix(".toml").write_text('thousands = ","\nmissing = ["unknown"]\ncolumns = "all"')
    done, slope = command("fedfit", "predict", fit["study"], new, "--json", *home), fit["coefficients"][0]["estimate"]
    assert [each["prediction"] for each in json.loads(done.out)["predictions"]] == approx(
        [1200 * slope, None, 3 * slope]
    )
    assert "1 of the rows (2)" in done.err


@pytest.mark.parametrize("term", ["g", "factor(g)"])
@pytest.mark.parametrize("levels", [("0117", "117", "4019"), ("0", "1", "2+"), ("N/A", "yes", "no"), ("T", "F", "U")])
def test_a_file_is_typed_as_the_fit_was(term, levels, tmp_path):
    frames = {name: each.assign(g=np.array(levels)[each.index % 3]) for name, each in unlike_sites().items()}
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit(f"real ~ {term}")
    (tmp_path / "new.csv").write_text(f"g\n{levels[0]}\n{levels[1]}\n")
    means = pd.concat(frames.values()).groupby("g").real.mean()
    assert fit.predict(tmp_path / "new.csv").prediction == approx(means[list(levels[:2])].to_numpy())


def test_a_stored_fit_predicts_with_its_own_order(sites, table):
    """Its levels may be in an order that today's rules would not give."""
    fit = sites.fit('real ~ relevel(g, ref = "c")')
    stored = type(fit.result)()
    stored.CopyFrom(fit.result)
    stored.analysis.CopyFrom(sites.fit("real ~ g").result.analysis)
    assert type(fit)(stored).references == {"g": "c"}
    assert type(fit)(stored).predict(table).prediction == approx(table.groupby("g").real.transform("mean").to_numpy())


def test_names_stay_text():
    names = {"a": "_", "b": "<script>alert(1)</script>", "c": "$x$\x1b[2J"}
    frames = {
        site: frame.assign(g=frame.g.replace(names), **{"=1+1": frame.x1}) for site, frame in unlike_sites().items()
    }
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("real ~ g + `=1+1`")
        table = sites.describe(["g", "=1+1"])
        tests = sites.test(fit, contrasts="-`=1+1` + g<script>alert(1)</script>")
        page = sites.report(table, table.study, fit, tests, sites.heterogeneity(fit))
        assert sites.show(table.study)["g"].groups[0].counts == table["g"].groups[0].counts
    assert "<script" not in page and "&lt;script&gt;" in page and "\x1b" not in page + fit.summary()
    assert fit.result.audit_hash in page and "Masked: rows" in page and "Not masked: rows" in page
    assert list(csv.reader(io.StringIO(tests.to_csv())))[1][0].startswith("'-")
