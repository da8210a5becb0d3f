import csv
import io

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import fedfit
from tests.tables_for_fits import unlike_sites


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


def test_names_stay_text():
    names = {"b": "<script>alert(1)</script>", "c": "$x$\x1b[2J"}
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
