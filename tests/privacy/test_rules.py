"""Each rule alone: it refuses just past its limit, its setting turns it off, and its remedy works."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from tests.privacy.people import consortium, people, refused


def fit(table, formula, policy="standard", **options):
    with fedfit.rehearse({"a": table}, policy=policy) as sites:
        return sites.fit(formula, **options)


def marked(rows, value=1.0, rest=0.0):
    return people(60, 1).assign(mark=[value] * rows + [rest] * (60 - rows))


def test_rows():
    with fedfit.rehearse(consortium(30, 30, 30)) as sites:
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
    with refused("cells", f"`{term}"):
        fit(marked(2), formula, family=family)
    assert fit(marked(3), formula, family=family).n == 60
    assert fit(marked(2), formula, {"min_cell": 2}, family=family).n == 60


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
        with refused("row sets", "`number > 1057`", "another cut point"):
            sites.fit("y ~ pmin(number, 1057)")
        assert sites.fit("y ~ pmin(number, 1056)").n == 60


def test_a_cut_point_beside_its_column_would_give_the_oldest_patients_value():
    tables = {name: table.assign(age=table.bmi + 50) for name, table in consortium(40, 40, 40).items()}
    tables["b"].loc[7, ["age", "y"]] = 93, 12.345
    with fedfit.rehearse(tables, policy="open") as sites:
        oldest = sites.fit("y ~ age + pmin(age, 90)").predict(pd.DataFrame({"age": [93]}))
    assert oldest.prediction[0] == pytest.approx(12.345)
    with fedfit.rehearse(tables) as sites, refused("row sets", "site b", "`age > 90`"):
        sites.fit("y ~ age + pmin(age, 90)")


def test_cut_points_are_judged_together():
    with fedfit.rehearse({"a": people(60, 1)}) as sites:
        with refused("row sets", "`number > 1031`"):
            sites.fit("y ~ I(number > 1030) + I(number > 1031)")
        assert sites.fit("y ~ I(number > 1030) + I(number > 1033)").n == 60


def test_a_rare_value_is_a_cell_once_the_columns_tell_it_apart():
    tables = {name: table.assign(code=np.resize([2, 3], 60)) for name, table in consortium(60, 60, 60).items()}
    tables["b"].loc[6, ["code", "y"]] = 1, 12.345
    with fedfit.rehearse(tables, policy="open") as sites:
        rare = sites.fit("y ~ code + I(code^2)").predict(pd.DataFrame({"code": [1]}))
    assert rare.prediction[0] == pytest.approx(12.345)
    with fedfit.rehearse(tables) as sites:
        assert sites.fit("y ~ code").n == 180
        with refused("cells", "site b", "`code`"):
            sites.fit("y ~ code + I(code^2)")


def test_different_rare_values_do_not_hide_each_other():
    tables = consortium(60, 60, 60)
    for table, rare in zip(tables.values(), (1, 4, 4), strict=True):
        table["code"] = [rare, *np.resize([2, 3], 59)]
    with fedfit.rehearse(tables) as sites, refused("cells", "`code`"):
        sites.fit("y ~ code + I(code^2) + I(code^3)")


def test_rules_count_people_where_a_table_says_who_is_who(tmp_path):
    table = people(60, 1).assign(who=np.repeat(np.arange(12), 5), mark=[1] * 10 + [0] * 50)
    table.to_csv(tmp_path / "a.csv", index=False)
    with fedfit.rehearse(tmp_path) as sites:
        assert sites.fit("y ~ mark").n == 60
    (tmp_path / "a.toml").write_text('columns = ["y", "mark", "number"]\nperson = "who"')
    with fedfit.rehearse(tmp_path) as sites:
        assert sites.fit("y ~ 1").n == 60
        for rule, formula, subset in [
            ("cells", "y ~ mark", None),
            ("rows", "y ~ 1", "number < 1045"),
            ("row sets", "y ~ pmin(number, 1049)", None),
        ]:
            with refused(rule):
                sites.fit(formula, subset=subset)
        with pytest.raises(fedfit.BadInput, match="no column `who`"):
            sites.fit("y ~ who")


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


def test_refusals_are_not_held_against_an_analyst():
    with fedfit.rehearse({"a": marked(2)}) as sites:
        for _ in range(12):
            with refused("cells"):
                sites.fit("y ~ mark")
        assert sites.fit("y ~ x").n == 60


@pytest.mark.parametrize("order", [1, -1])
def test_a_paper_runs_in_any_order_on_rows_that_differ_by_a_few(order):
    tables = consortium(300, 290, 120, 200)
    tables["a"].loc[0, "z"] = tables["b"].loc[:1, "visits"] = np.nan
    terms = ["x", "bmi", "group", "z", "visits", "x:group", "site", "I(bmi^2)"]
    subsets = ["bmi > 25", "bmi <= 25", "bmi > 34.5", "x > 0", "x > 0 & bmi > 30", 'group == "p"', "visits == 0"]
    studies = [(terms[:count], "x > -9") for count in range(1, 9)] + [(["x", "z"], each) for each in subsets]
    rows = pd.concat(tables.values())
    with fedfit.rehearse(tables) as sites:
        for used, subset in studies[::order]:
            expected = rows.query(subset).dropna(subset=[each for each in used if each in rows])
            assert sites.fit(f"ill ~ {' + '.join(used)}", subset=subset, family="binomial").n == len(expected)
