"""Each rule alone: it refuses just past its limit, its setting turns it off, and its remedy works."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from tests.privacy.people import PATIENT, consortium, operate, people, refused


def fit(table, formula, policy="standard", **options):
    with fedfit.rehearse({"a": table}, policy=policy) as sites:
        return sites.fit(formula, **options)


def marked(rows, value=1.0, rest=0.0):
    return people(60, 1).assign(mark=[value] * rows + [rest] * (60 - rows))


def test_rows():
    with fedfit.rehearse(consortium(30, 30, 30), policy=PATIENT) as sites:
        with refused("rows", "site a", "widen --subset", "--sites"):
            sites.fit("y ~ x", sites="a", subset="number < 1009")
        assert sites.fit("y ~ x", subset="number < 1009 | number >= 2000").n == 69
    assert fit(people(30, 1), "y ~ x", subset="number < 1010").n == 10
    assert fit(people(9, 1), "y ~ x", {"min_rows": 9}).n == 9


@pytest.mark.parametrize(
    ("formula", "family", "term"),
    [
        ("y ~ mark", "gaussian", "mark"),
        ("y ~ factor(mark, levels = c(1, 0))", "gaussian", "factor(mark"),
        ("mark ~ 1", "binomial", "mark"),
        ("cbind(mark * number, number) ~ 1", "binomial", "mark * number"),
    ],
)
def test_cells(formula, family, term):
    policy = {"plain_forms_only": False}
    with refused("cells", f"`{term}"):
        fit(marked(2), formula, policy, family=family)
    assert fit(marked(3), formula, policy, family=family).n == 60
    assert fit(marked(2), formula, policy | {"min_cell": 2}, family=family).n == 60


def test_cells_of_an_interaction():
    with fedfit.rehearse({"a": marked(8)}) as sites:
        with refused("cells", "`group:mark`", "merge levels", "drop the term"):
            sites.fit("y ~ group * mark")
        assert sites.fit("y ~ group + mark").n == 60
        assert sites.fit('y ~ factor(group, levels = c("p", "q", "r"), labels = c(1, 2, 2)) * mark').n == 60


def test_rows_of_no_weight_do_not_fill_a_cell():
    table = marked(6).assign(w=[0.0] * 4 + [1.0] * 56)
    with refused("cells", "`mark`"):
        fit(table, "y ~ mark", weights="w")
    assert fit(table, "y ~ mark").n == 60


def test_rows_of_almost_no_weight_do_not_hide_a_row():
    with refused("share", "`mark`"):
        fit(marked(6).assign(w=[1e-9] * 5 + [1.0] * 55), "y ~ mark", weights="w")


def test_a_rare_value_counts_even_if_another_site_has_many():
    tables = {"a": marked(2), "b": people(40, 2).assign(mark=np.arange(40.0))}
    with fedfit.rehearse(tables) as sites, refused("cells", "site a", "`mark`"):
        sites.fit("y ~ mark")


def test_columns():
    with refused("columns", "drop terms"):
        fit(people(11, 1), "y ~ x + z + bmi")
    assert fit(people(11, 1), "y ~ x + z").n == 11
    assert fit(people(12, 1), "y ~ x + z + bmi").n == 12
    assert fit(people(11, 1), "y ~ x + z + bmi", {"rows_per_column": 2}).n == 11


def test_share():
    table = people(60, 1)
    table.loc[0, "bmi"] = 300
    with refused("share", "`bmi`", "use its log"):
        fit(table, "y ~ bmi")
    with refused("share", "`bmi`"):
        fit(table, "bmi ~ x")
    assert fit(table, "y ~ log(bmi)").n == 60
    assert fit(table, "y ~ bmi", {"max_share": 1}).n == 60


def test_cut_points():
    with fedfit.rehearse({"a": people(60, 1)}) as sites:
        with refused("ledger", "`number > 1057`", "another cut point"):
            sites.fit("y ~ pmin(number, 1057)")
        assert sites.fit("y ~ pmin(number, 1056)").n == 60


def test_the_ledger_and_its_remedies():
    table = people(60, 1)
    table.loc[:1, "z"] = np.nan
    with fedfit.rehearse({"a": table}) as sites:
        sites.fit("y ~ x + z")
        with refused("ledger", "--complete"):
            sites.fit("y ~ x")
        assert sites.fit("y ~ x", complete="z").n == 58
    with fedfit.rehearse({"a": table}) as sites:
        sites.fit("y ~ x")
        with refused("ledger", "differ from them by at least 3 rows"):
            sites.fit("y ~ x + z")
        assert sites.fit("y ~ x + z", subset="number != 1030").n == 57
    with fedfit.rehearse({"a": table}, policy={"ledger": False}) as sites:
        assert [sites.fit(formula).n for formula in ("y ~ x", "y ~ z")] == [60, 58]


def test_a_rare_level_is_never_named(tap):
    tables, passed = consortium(30, 30, 30), tap()
    for table in tables.values():
        table.loc[0, "group"] = "secret"
    with fedfit.rehearse(tables) as sites:
        with refused("level names", "`group`", "declare the levels"):
            sites.fit("y ~ group")
        assert len(passed) > 3
        assert not any(b"secret" in reply.SerializeToString() for _, _, reply in passed)
        assert sites.fit('y ~ factor(group, levels = c("p", "q", "r", "secret"))').n == 90


def test_a_tiny_site_cannot_be_a_level():
    with fedfit.rehearse(consortium(30, 30, 30, 2)) as sites:
        with refused("cells", "site d", "`site`", "leave this site out with --sites"):
            sites.fit("y ~ site")
        assert sites.fit("y ~ site", sites="a,b,c").n == 90


def test_identifiers():
    table = people(60, 1)[["y", "x"]].assign(name=[f"person {i}" for i in range(60)])
    with fedfit.rehearse({"a": table}) as sites:
        with refused("identifiers", "`name`", "y ~ . - name"):
            sites.fit("y ~ .")
        with refused("identifiers"):
            sites.fit("y ~ x", subset='name != "person 3"')
        assert sites.fit("y ~ . - name").terms == ("(Intercept)", "x")


def test_only_listed_columns_are_served(tmp_path):
    people(30, 1).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "a.toml").write_text('columns = ["y", "x"]')
    with fedfit.rehearse(tmp_path) as sites:
        assert sites.fit("y ~ .").terms == ("(Intercept)", "x")
        for options in ({"subset": "bmi > 25"}, {"weights": "bmi"}, {"complete": "bmi"}):
            with pytest.raises(fedfit.BadInput, match="no column `bmi` among those served"):
                sites.fit("y ~ x", **options)


def test_plain_forms():
    with fedfit.rehearse(consortium(60, 60, 60)) as sites:
        for term in (
            "log(bmi) + sqrt(bmi) + I(x^2) + I(x^3) + log1p(visits)",
            "I(x / bmi) + I(x + 2 * z) + x:z + offset(log(bmi))",
            "cut(bmi, c(0, 25, 30, 99)) + I(x > 0) + pmax(z, 0)",
            "ns(bmi, knots = c(25, 30), Boundary.knots = c(20, 36))",
        ):
            assert sites.fit(f"y ~ {term}").n == 180
        for term in ("I(x^4)", "exp(x)", "I(x * z)", "I(x > 0 & z > 0)", "offset(abs(x))"):
            with refused("plain forms", "operator"):
                sites.fit(f"y ~ {term}")
        with refused("plain forms", "`x > z`"):
            sites.fit("y ~ x", subset="x > z")
        assert sites.fit("y ~ x").n == 180  # none of those depended on the data, so none was counted


def test_the_tripwire_refuses_a_steep_offset():
    formula = "visits ~ offset(3 * x)"
    with refused("tripwire", "check the offset"):
        fit(people(60, 1), formula, family="poisson")
    assert fit(people(60, 1), formula, {"tripwire": False}, family="poisson").n == 60


def test_the_tripwire_lets_through_a_site_whose_outcomes_are_all_alike():
    tables = consortium(40, 40, 40)
    tables["b"]["ill"], tables["c"]["ill"] = 1.0, 0.0
    with fedfit.rehearse(tables) as sites:
        assert sites.fit("ill ~ x", family="binomial").converged


def test_the_round_cap():
    rounds = fit(people(60, 1), "ill ~ x", family="binomial").rounds
    assert fit(people(60, 1), "ill ~ x", {"max_rounds": rounds}, family="binomial").converged
    with refused("rounds", f"the {rounds - 1} rounds"):
        fit(people(60, 1), "ill ~ x", {"max_rounds": rounds - 1}, family="binomial")


def test_refusals_and_errors_are_counted_until_forgiven(tmp_path):
    with fedfit.rehearse({"a": marked(2)}, home=tmp_path) as sites:
        for _ in range(2):
            with refused("cells"):
                sites.fit("y ~ mark")
        with pytest.raises(fedfit.BadInput, match="no column"):
            sites.fit("y ~ typo")
        assert sites.fit("y ~ x").n == 60
        with pytest.raises(fedfit.BadInput, match="infinite or undefined"):
            sites.fit("y ~ log(x)")
    with fedfit.rehearse({"a": marked(2)}, home=tmp_path) as sites:
        with refused("refusals", "`operator`", "fedfit-site forgive"):
            sites.fit("y ~ x")
        assert "Cleared 3" in operate(tmp_path, "a", "forgive", "operator")
        assert sites.fit("y ~ x").n == 60


def test_a_paper_runs_under_one_cohort():
    tables = consortium(300, 290, 120, 200)
    for seed, table in enumerate(tables.values()):
        table.loc[seed, "z"] = table.loc[10 + seed, "visits"] = np.nan
    terms = ["x", "bmi", "group", "z", "visits", "x:group", "site", "I(bmi^2)"]
    subsets = ["bmi > 25", "bmi <= 25", "bmi > 34.5", "x > 0", "x > 0 & bmi > 30", 'group == "p"', "visits == 0"]
    with fedfit.rehearse(tables) as sites:
        options = {"family": "binomial", "complete": "z,visits"}
        for count in range(1, len(terms) + 1):
            assert sites.fit(f"ill ~ {' + '.join(terms[:count])}", **options).n == 902
        cohort = pd.concat(tables.values()).dropna()
        for subset in subsets:
            assert sites.fit("ill ~ x + z", subset=subset, **options).n == len(cohort.query(subset))
        assert sites.fit("ill ~ site * x", **options).n == 902
