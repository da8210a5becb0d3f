"""Row sets that differ by many rows, but by one within a level."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fedfit
from tests.privacy.people import PATIENT, bindings, consortium, refused, total

Y = 12.345
# One row of level p, and five of level q.
DROP_SEVERAL = " & ".join(f"number != {number}" for number in (2006, 1001, 1004, 2001, 3001, 3004))
SQUARE, SPLINE = "code + I(code^2)", "ns(code, knots = 2, Boundary.knots = c(1, 3))"


def with_target():
    tables = consortium(60, 60, 60)
    for table in tables.values():
        table["code"] = table.group.map({"p": 1, "q": 2, "r": 3})
        table["old"] = np.resize([1.0, 0.0], 60)
    tables["b"].loc[6, "y"] = Y
    return tables


def first_level(term, **options):
    def level_sum(sites):
        fit = sites.fit(f"y ~ 0 + {term}", **options)
        return fit.coefficients[0].estimate * fit.figures["dispersion"] / fit.covariance[0, 0]

    return level_sum


def first_value(terms):
    """With a column for each value, the fitted mean at the first is its rows' mean."""

    def value_sum(sites, **options):
        fit = sites.fit(f"y ~ {terms}", **options)
        at = fit.predict(pd.DataFrame({"code": [1]}))
        return at.prediction[0] * (59 if options else 60)

    return value_sum


def subset_sum(subset):
    return lambda sites: total(sites.fit("y ~ 1", subset=subset))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "pair",
    [
        (first_level("group"), subset_sum('group == "p" & number != 2006')),
        (first_level("factor(code)"), subset_sum("code < 2 & number != 2006")),
        (first_level("old"), subset_sum("old == 1 & number != 2006")),
        (first_level("group:old"), subset_sum('group == "p" & old == 1 & number != 2006')),
        (first_level("group"), first_level("group", subset=DROP_SEVERAL)),
        (first_value(SQUARE), subset_sum("code == 1 & number != 2006")),
        (first_value(SQUARE), partial(first_value("log(code) + sqrt(code)"), subset=DROP_SEVERAL)),
        (first_value(SPLINE), partial(first_value(SPLINE), subset=DROP_SEVERAL)),
    ],
    ids=["text", "codes", "two values", "interaction", "several dropped", "square", "other forms", "spline"],
)
def test_a_level_less_one_person(pair, order):
    first, second = pair[::order]
    with fedfit.rehearse(with_target(), policy="open") as sites:
        assert order * (first(sites) - second(sites)) == pytest.approx(Y, rel=1e-8)
    with fedfit.rehearse(with_target()) as sites:
        first(sites)
        with refused("differences", "site b"):
            second(sites)


def test_a_rare_value_is_a_cell_once_the_columns_tell_it_apart():
    tables = with_target()
    for table in tables.values():
        table["code"] = np.resize([2, 3], 60)
    tables["b"].loc[6, "code"] = 1
    with fedfit.rehearse(tables, policy="open") as sites:
        assert sites.fit(f"y ~ {SQUARE}").predict(pd.DataFrame({"code": [1]})).prediction[0] == pytest.approx(Y)
    with fedfit.rehearse(tables) as sites:
        assert sites.fit("y ~ code").n == 180
        with refused("cells", "site b", "`code`"):
            sites.fit(f"y ~ {SQUARE}")


def test_different_rare_values_do_not_hide_each_other():
    tables = with_target()
    for table, rare in zip(tables.values(), (1, 4, 4), strict=True):
        table["code"] = [rare, *np.resize([2, 3], 59)]
    with fedfit.rehearse(tables) as sites, refused("cells", "`code`"):
        sites.fit(f"y ~ {SQUARE} + I(code^3)")


def test_other_sites_rows_hide_a_difference_in_a_value():
    with fedfit.rehearse(with_target()) as sites:
        sites.fit(f"y ~ {SQUARE}")
        assert sites.fit(f"y ~ {SQUARE}", subset=f"{DROP_SEVERAL} & number != 1006 & number != 3006").n == 172


def test_the_remedies():
    tables = with_target()
    tables["a"].loc[[0, 1, 4, 7], "z"] = np.nan
    with fedfit.rehearse(tables) as sites:
        sites.fit("y ~ group + z")
        with refused("differences", "`group`", "--complete"):
            sites.fit("y ~ group")
        assert sites.fit("y ~ group", complete="z").n == 176
        assert sites.fit("y ~ x").n == 180
    with fedfit.rehearse(tables) as sites:
        sites.fit("y ~ group")
        with refused("differences", "at least 3 rows in each level"):
            sites.fit("y ~ group + z")
        assert sites.fit("y ~ group + z", subset="number != 1003 & number != 1006").n == 174


def test_a_column_that_is_new_to_those_rows_shows_no_difference():
    with fedfit.rehearse(with_target()) as sites:
        sites.fit("y ~ x")
        assert sites.fit("y ~ group", subset=DROP_SEVERAL).n == 174


@pytest.mark.parametrize(("formula", "subset"), [("y ~ group", ""), ("y ~ 1", 'group == "p" & ')])
def test_other_sites_rows_hide_a_difference(formula, subset):
    with fedfit.rehearse(with_target()) as sites:
        sites.fit("y ~ group")
        with refused("ledger" if not subset else "differences"):
            sites.fit(formula, subset=f"{subset}number != 1006 & number != 2006")
        fit = sites.fit(formula, subset=f"{subset}number != 1006 & number != 2006 & number != 3006")
    assert [sites for sites, _ in bindings(fit)] == ["abc"]


def test_they_do_not_where_both_models_show_each_site():
    dropped = [1000 * site + row for site in (1, 2, 3) for row in (0, 1, 4, 7)]
    subset = " & ".join(f"number != {number}" for number in dropped)
    with fedfit.rehearse(with_target(), policy=PATIENT) as sites:
        sites.fit("y ~ site * group")
        with refused("differences"):
            sites.fit("y ~ site * group", subset=subset)
        assert sites.fit("y ~ group", subset=subset).n == 168


def test_a_refreshed_and_reordered_table(tmp_path):
    def refit(home, groups):
        tables = with_target()
        with fedfit.rehearse(tables, home=home) as sites:
            sites.fit("y ~ group")
        added = tables["c"].head(len(groups)).assign(group=list(groups))
        tables["a"] = pd.concat([added, tables["a"]]).sample(frac=1, random_state=0)
        with fedfit.rehearse(tables, home=home) as sites:
            return sites.fit("y ~ group")

    with refused("differences", "site a"):
        refit(tmp_path / "one", "pqqq")
    assert refit(tmp_path / "three", "pppqqq").n == 186
