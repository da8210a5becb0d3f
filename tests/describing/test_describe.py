import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fedfit
from tests.logs import replies_of

# Of a deviation.
QUARTILE_BOUND = 1 / 900


def assert_matches(group, values):
    values = values.dropna()
    assert group.n == len(values)
    if group.counts:
        assert {level: n for level, n in group.counts.items() if n} == values.astype(str).value_counts().to_dict()
    else:
        assert (group.mean, group.sd) == pytest.approx((values.mean(), values.std()), rel=1e-9)
        expected = values.quantile([0.25, 0.5, 0.75]).tolist()
        assert [group.q1, group.median, group.q3] == pytest.approx(expected, abs=QUARTILE_BOUND * values.std())


def test_a_table_by_group_and_site_agrees_with_pandas_on_the_rows_of_the_fit(frames):
    for frame in frames.values():
        frame["age"] += 10**9  # raw squares would lose the deviation
    with fedfit.rehearse(frames) as sites:
        table = sites.describe("age,cost,died", by="arm", by_site=True)
        assert sites.fit("died ~ cost + arm", family="binomial").n == table.n
    whole = pd.concat(frames)
    rows = whole.dropna()
    assert table.table_rows == len(whole)
    for column in table.columns:
        assert column.missing == whole[column.name].isna().sum()
        assert [each.group or each.site for each in column.groups] == [None, "drug", "placebo", "a", "b", "c"]
        for each in column.groups:
            part = rows.loc[each.site] if each.site else rows[rows.arm == each.group] if each.group else rows
            assert_matches(each, part[column.name])
    assert table["age"].groups[0].median == rows.age.median()
    assert json.loads(json.dumps(table.to_dict(), allow_nan=False))["n"] == len(rows)
    assert len(table.to_frame()) == 6 * 4


def test_own_rows_and_a_subset(frames):
    with fedfit.rehearse(frames) as sites:
        table = sites.describe(["age", "cost"], own_rows=True, subset="died == 1", by="grade > 1")
    rows = pd.concat(frames).query("died == 1")
    for name in ("age", "cost"):
        assert_matches(table[name].groups[0], rows[name])
        assert_matches(table[name].groups[2], rows[rows.grade > 1][name])
    assert "own rows" in table.summary()


def test_a_small_count_of_missing_values_is_hidden_with_its_margin(frames):
    frames = {site: frame[["age", "arm", "died"]].copy() for site, frame in frames.items()}
    frames["a"].loc[:1, "age"] = np.nan
    with fedfit.rehearse(frames) as sites:
        table = sites.describe()
        assert sites.fit("died ~ age").n == 368
    assert (table["age"].missing, table["arm"].missing, table.table_rows, table.n) == (None, 0, None, 368)
    assert "hidden" in table.summary()
    assert not (table.result.table_one.columns[0].HasField("missing") or table.result.rows or table.result.rows_dropped)


def test_the_sites_own_cell_size_hides_a_count_of_missing_values(frames):
    frames["a"].loc[:5, "age"] = np.nan
    with fedfit.rehearse(frames, policy={"min_cell": 10}) as sites:
        table, own = sites.describe("age,cost"), sites.describe("age,died", own_rows=True)
    assert (table["age"].missing, table.table_rows) == (None, None)
    assert table["cost"].missing == pd.concat(frames).cost.isna().sum()
    assert own["died"].groups[0].n == 370 and not own["age"].groups


def test_a_table_is_one_study_in_few_rounds(frames):
    with fedfit.rehearse(frames) as sites:
        table = sites.describe("age,cost,died", by="arm", name="table-1")
        assert [(each.name, each.analysis.name) for each in sites.studies()] == [(table.study, "table-1")]
        assert sites.show("table-1").to_dict() == table.to_dict()
    assert table.to_dict()["rounds"] <= 9


def test_nothing_is_said_of_a_site_that_does_not_pass_alone(frames):
    frames["tiny"] = frames["a"].head(3).assign(arm="placebo", died=0, grade=1, cost=np.nan)
    with fedfit.rehearse(frames) as sites:
        tables = [sites.describe(list_only=True), sites.describe("arm,died,grade"), sites.describe("age", by="arm")]
        said = [each.reply.opened for each in replies_of(sites.home, "tiny") if each.reply.HasField("opened")]
    assert tables[1].n == 373
    for table in tables:
        assert not any("tiny" in text for each in table.columns for text in [*each.warnings, *each.empty_at])
    assert said and not any(variable.levels or variable.values for each in said for variable in each.variables)


def test_rare_cells_suppress_whole_columns(frames):
    for name in ("w", "x", "y", "z"):
        for frame in frames.values():
            frame[name] = np.where(frame.arm == "drug", "p", "q")
        frames["a"].loc[0, name] = "q" if frames["a"].arm[0] == "drug" else "p"
    with fedfit.rehearse(frames) as sites:
        table = sites.describe("w,x,y,z,age", by="arm")
        assert sites.fit("died ~ age").n == 370
    assert table["age"].groups
    assert all("`cells` rule" in table[name].suppressed for name in "wxyz")
    assert not any(table[name].groups for name in "wxyz")


def test_a_small_site_is_pooled_and_never_shown_alone(frames):
    frames["c"] = frames["c"].head(6)
    with fedfit.rehearse(frames) as sites:
        table = sites.describe("age", by_site=True)
    assert [each.n for each in table["age"].groups] == [276]
    assert table["age"].suppressed_by_site


def test_a_site_that_finds_late_that_it_needs_the_others_counts(frames):
    frames["c"] = frames["c"].head(12).assign(age=[50] * 6 + [51] * 5 + [89])
    with fedfit.rehearse(frames) as sites:
        table = sites.describe("age")
        assert sites.validate(sites.fit("died ~ age", family="binomial")).to_dict()["n"] == 282
    assert_matches(table["age"].groups[0], pd.concat(frames).age)


def test_a_small_group_has_no_quartiles(frames):
    frames["a"].loc[:11, "arm"] = "other"
    with fedfit.rehearse(frames) as sites:
        other = sites.describe("age", by="arm")["age"].groups[2]
    assert (other.group, other.n) == ("other", 12)
    assert np.isnan([other.q1, other.median, other.q3]).all()


def test_the_list_points_out_what_differs_between_sites(frames):
    frames["a"]["cost"] = 0
    frames["b"]["grade"] = frames["b"].died
    frames["c"]["died"] = frames["c"].arm
    frames["c"]["extra"] = 1
    for site, frame in frames.items():
        frame["id"] = [f"{site}-{row}" for row in frame.index]
    with fedfit.rehearse(frames) as sites:
        table = sites.describe(list_only=True)
        with pytest.raises(fedfit.BadInput, match="Did you mean `age`"):
            sites.describe("agee")
        with pytest.raises(fedfit.BadInput, match="no option `family`"):
            sites.describe(family="binomial")
    assert "0 at a" in table["cost"].warnings[0]
    assert "0 or 1 at b" in table["grade"].warnings[0]
    assert "text at c" in table["died"].suppressed
    assert "Not served by a, b" in table["extra"].suppressed
    assert "identifier" in table["id"].suppressed
    assert not any(each.groups or each.counted for each in table.columns)


def test_the_command_keeps_text_as_text(frames, folder, tmp_path):
    for frame in frames.values():
        frame["arm"] = frame.arm.replace({"drug": "=1+1", "placebo": "\x1b[31mred"})
        frame["a `b`"] = frame.pop("grade")
        frame["cost"] = frame.cost.where(frame.index < 20)
    command = [sys.executable, "-m", "fedfit", "describe", "--data", folder(), "--by", "died"]
    done = subprocess.run([*command, "--csv", tmp_path / "out.csv"], capture_output=True, text=True, check=True)
    assert "\x1b" not in done.stdout + done.stderr
    assert "The 370 rows" in done.stdout
    assert "Not described: cost" in done.stdout
    with open(tmp_path / "out.csv", newline="") as file:
        assert "'=1+1" in {row["level"] for row in csv.DictReader(file)}


def test_too_many_columns_are_refused_before_any_is_read():
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((50, 201))).add_prefix("x")
    with fedfit.rehearse({"a": frame}) as consortium:
        with pytest.raises(fedfit.BadInput, match="at most 200 columns"):
            consortium.describe()
        assert len(consortium.studies()) == 1


def test_quartiles_of_a_skewed_column_are_right_or_withheld():
    rng = np.random.default_rng(0)
    cost, dose, stays = rng.lognormal(0, 1.8, 900), rng.normal(0.3, 0.1, 900), np.zeros(900)
    dose[::50], stays[::10] = 9999, rng.integers(1, 9, 90)
    table = pd.DataFrame({"cost": cost, "dose": dose, "stays": stays})
    with fedfit.rehearse({name: table[at::3] for at, name in enumerate("abc")}, policy="open") as sites:
        described = sites.describe(list(table))
    found = {name: described[name].groups[0] for name in table}
    quartiles = {name: [each.q1, each.median, each.q3] for name, each in found.items()}
    assert quartiles["cost"] == pytest.approx(np.quantile(cost, [0.25, 0.5, 0.75]), abs=cost.std() / 900)
    assert quartiles["stays"] == [0, 0, 0]
    assert np.isnan(quartiles["dose"]).all() and "quartiles cannot be found" in described.summary()
