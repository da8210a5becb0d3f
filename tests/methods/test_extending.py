"""The examples of docs/extending.md."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

from fedfit.results.kinds import READERS
from fedfit.studies.conduct import STUDIES
from fedfit_common.maths.families import FAMILIES
from fedfit_common.studies.kinds import KINDS
from tests.tables_for_fits import errors, estimates, pooled

ROOT = Path(__file__).parents[2]
FAMILY, STUDY = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
# As 0.1.0's page had it.
RELEASED = FAMILY.replace('link = "identity"', 'family, link = "pseudo-huber", "identity"')


@pytest.fixture
def run(monkeypatch):
    monkeypatch.chdir(ROOT)
    tables = [(each, set(each)) for each in (FAMILIES, KINDS, STUDIES, READERS)]

    def names_after(code):
        exec(code, names := {"__name__": "__main__"})  # noqa: S102
        return names

    yield names_after
    for table, known in tables:
        for name in table.keys() - known:
            del table[name]


@pytest.mark.parametrize("code", [FAMILY, RELEASED], ids=["today's", "released"])
def test_a_family(run, code):
    example = run(code)
    rows = pooled(example["frames"])
    X = np.column_stack([np.ones(len(rows)), rows.x])
    residuals = rows.y - X @ estimates(example["huber"])
    assert_allclose(X.T @ (residuals / np.hypot(1, residuals)) / len(rows), 0, atol=1e-7)
    want = smf.poisson("y ~ x", rows).fit(disp=0, cov_type="HC0")
    assert_allclose([estimates(example["ratio"]), errors(example["ratio"])], [want.params, want.bse], 1e-6)


def test_a_study(run):
    found = run(STUDY)["found"]
    model = smf.ols("died ~ age + sex + years", pd.concat(map(pd.read_csv, (ROOT / "examples/sites").glob("*.csv"))))
    want = [
        variance_inflation_factor(model.exog, model.exog_names.index(name)) for name in ("age", "sex[T.male]", "years")
    ]
    assert_allclose([each["vif"] for each in found.records()], want)
    assert found.to_dict()["masked"]
