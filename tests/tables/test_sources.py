import datetime
import decimal
import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from fedfit_client.tables import Source, frame_table, open_table
from fedfit_client.tables.frozen import freeze, thaw
from fedfit_common.errors import BadInput
from fedfit_common.ordering import in_order

DATA = {"x": [1 / 3, None, 1.25e-12], "n": [1, 2, 3], "sex": ["M", "F", None], "day": [datetime.date(2024, 1, 31)] * 3}
EXPECTED = {**DATA, "day": ["2024-01-31"] * 3}
WRITERS = {
    "parquet": lambda frame, path: frame.set_axis([7, 3, 5]).to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


def python(code, *arguments, stdin=b""):
    done = subprocess.run([sys.executable, "-c", code, *arguments], input=stdin, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


@pytest.mark.parametrize("suffix", WRITERS)
def test_format_reads_as_csv_does(tmp_path, load, cells, suffix):
    WRITERS[suffix](pd.DataFrame(DATA), str(tmp_path / f"site.{suffix}"))
    table, csv = load(name=f"site.{suffix}"), load(pd.DataFrame(DATA).to_csv(index=False))
    assert {name: cells(table, name) for name in table.names} == EXPECTED
    assert (table.parts[0].fingerprints(DATA) == csv.parts[0].fingerprints(DATA)).all()


@pytest.mark.parametrize("suffix", WRITERS)
def test_damaged_or_absent_file(load, suffix):
    for content in (None, "not a table"):
        with pytest.raises(BadInput):
            load(content, f"site.{suffix}")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frame(make, cells):
    table = frame_table(make(DATA))
    assert {name: cells(table, name) for name in table.names} == EXPECTED


@pytest.mark.parametrize("make", [lambda data: pd.DataFrame(data, copy=False), pl.DataFrame, pa.table])
def test_frame_is_copied(make, cells):
    values = np.ones(3)
    table = frame_table(make({"x": values}))
    values[:] = 2
    assert cells(table, "x") == [1, 1, 1]


def test_categoricals_are_text(tmp_path, load, cells):
    frame = pd.DataFrame({"x": pd.Categorical([1, 2, None]), "y": pd.Categorical(["a"] * 3, ["A", "a"])})
    frame.to_parquet(tmp_path / "site.parquet")
    polars = pl.DataFrame({"x": ["1", "2", None], "y": ["a"] * 3}).cast(pl.Categorical)
    for table in (frame_table(frame), frame_table(polars), load(name="site.parquet")):
        assert (cells(table, "x"), cells(table, "y")) == (["1", "2", None], ["a"] * 3)


def test_odd_columns_spoil_no_other(tmp_path, load, cells):
    frame = pd.DataFrame({"x": [decimal.Decimal("0.1")] * 3, "lists": [[1]] * 3})
    frame.to_parquet(tmp_path / "site.parquet")
    for table in (frame_table(frame.assign(mixed=[1, 2, "x"])), load(name="site.parquet")):
        assert cells(table, "x") == [0.1] * 3
        table.parts[0].fingerprints(table.names)
        for name in table.names[1:]:
            with pytest.raises(BadInput):
                table.kind(name)


def test_value_labels(tmp_path, load, cells):
    labels = {"race": {1: "White", 2: "Black"}, "age": {99: "Refused"}}
    frame = pd.DataFrame({"race": [1, 2], "age": [40, 99]})
    pyreadstat.write_sav(frame, str(tmp_path / "site.sav"), variable_value_labels=labels)
    table = load(name="site.sav", missing=["99"])
    assert (cells(table, "race"), cells(table, "age")) == (["White", "Black"], [40, None])
    assert cells(load(name="site.sav", types={"race": "number"}), "race") == [1, 2]


@pytest.mark.parametrize("above", [0, 1])
def test_workbook_with_sheets_and_a_title(tmp_path, load, cells, above):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [[]] * above + [["Title"], ["Wave 2"], [], ["x", "ok", "code"], [1.5, True, "007"], [2, False, "A"]]:
        sheet.append(row)
    book.save(tmp_path / "site.xlsx")
    with pytest.raises(BadInput, match="`sheet`"):
        load(name="site.xlsx")
    for table in (load(name="site.xlsx", sheet=2), load(name="site.xlsx", sheet="Data", skip_rows=above + 3)):
        assert [cells(table, name) for name in table.names] == [[1.5, 2], [1, 0], ["007", "A"]]


def test_codes_in_text_cells_keep_their_zeros(tmp_path, load, cells):
    pd.DataFrame({"icd": ["0117", 117, "NA"], "x": ["1.5", 2, 3]}).to_excel(tmp_path / "site.xlsx", index=False)
    table = load(name="site.xlsx")
    assert (cells(table, "icd"), cells(table, "x")) == (["0117", "117", None], [1.5, 2, 3])


@pytest.mark.parametrize(("value", "cause"), [(99999999, "not dates"), (-1e15, "cannot be read"), ("#SPILL!", None)])
def test_a_bad_cell_in_a_sheet_spoils_only_its_column(tmp_path, load, cells, value, cause):
    book = openpyxl.Workbook()
    for row in [["x", "seen"], [1, 45322], [2, 45322], [3, value]]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "yyyy-mm-dd"
    if cause is None:
        book.active["B4"].data_type = "e"
    book.save(tmp_path / "site.xlsx")
    table = load(name="site.xlsx")
    assert cells(table, "x") == [1, 2, 3]
    if cause is None:
        assert cells(table, "seen") == ["2024-01-31", "2024-01-31", None]
    else:
        with pytest.raises(BadInput, match=cause):
            table.kind("seen")


def test_parts_without_a_suffix_or_behind_a_link(tmp_path, load, cells):
    site = tmp_path / "site"
    for row, name in enumerate(["site/000000_0", "archive/part.parquet", "single"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"x": [row]}), tmp_path / name)
    (site / "README.md").write_text("Notes")
    for name, target in {"a": "archive", "b": "single", "loop": "site"}.items():
        (site / name).symlink_to(tmp_path / target)
    table = load(name="site")
    assert cells(table, "x") == [0, 1, 2]
    for name, target, cause in [
        ("again", "archive", "twice"),
        ("old", "gone", "broken"),
        ("000001_0", "site/README.md", "not Parquet"),
    ]:
        (site / name).symlink_to(tmp_path / target)
        assert table.stale()
        with pytest.raises(BadInput, match=cause) as caught:
            load(name="site")
        assert name in caught.value.detail
        (site / name).unlink()


def test_folder_of_parts(tmp_path, load, cells):
    parts = {"year=2023": {"x": [1], "g": [None]}, "year=2024": {"g": ["a"], "x": [2.5]}, "_temporary": {"z": [0]}}
    for folder, data in parts.items():
        (tmp_path / "site" / folder).mkdir(parents=True)
        pq.write_table(pa.table(data), tmp_path / "site" / folder / "part.parquet")
    table = load(name="site")
    assert [cells(table, name) for name in table.names] == [[1, 2.5], [None, "a"], [2023, 2024]]
    pq.write_table(pa.table({"z": [0]}), tmp_path / "site" / "other.parquet")
    assert table.stale()
    with pytest.raises(BadInput, match="different columns"):
        load(name="site")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_snapshot_outlives_its_source(tmp_path, load, cells, suffix):
    path = tmp_path / f"site.{suffix}"
    getattr(pl.DataFrame({"x": [1, 2]}), f"write_{suffix}")(path)
    table = load(name=path.name)
    assert not table.stale()
    path.write_bytes(bytes(path.stat().st_size))
    assert table.stale() and cells(table, "x") == [1, 2]


def test_snapshots_are_removed_when_unused(tmp_path, load):
    (tmp_path / "spool" / "snapshot-of-a-dead-process").mkdir(parents=True)
    part = load("x\n1\n").parts[0]
    load("x\n2\n")
    gc.collect()
    assert len(list((tmp_path / "spool").iterdir())) == 1
    assert part.read(["x"])["x"].values == [1]
    del part
    assert not list((tmp_path / "spool").iterdir())


def test_large_table_across_threads_and_processes(tmp_path, load):
    rows = 300_000
    data = {"x": np.arange(rows), "g": np.array(["a", "b", "c"])[np.arange(rows) // 100_000]}
    padding = {f"pad{place}": pa.nulls(rows) for place in range(98)}
    pq.write_table(pa.table(data | padding), tmp_path / "site.parquet", row_group_size=70_000)
    table = load(name="site.parquet")
    assert [part.rows for part in table.parts] == [2**24 // 100, rows - 2**24 // 100]
    pickled = pickle.dumps(table.parts[1])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).read(['x'])['x'].values[-1])"
    assert len(pickled) < 4000 and python(code, stdin=pickled) == "299999.0"
    with ThreadPoolExecutor(4) as pool:
        reads = list(pool.map(lambda part: part.read(["x", "g"]), table.parts * 2))[:2]
    assert (np.concatenate([read["x"].values for read in reads]) == data["x"]).all()
    assert (np.concatenate([np.array(read["g"].levels)[read["g"].codes] for read in reads]) == data["g"]).all()


def test_reading_imports_nothing_heavy(tmp_path):
    pd.DataFrame(DATA).to_parquet(tmp_path / "site.parquet")
    pd.DataFrame(DATA).to_csv(tmp_path / "site.csv")
    code = """
import sys, pathlib
from fedfit_client.tables import Source, open_table
for path in pathlib.Path(sys.argv[1]).glob("site.*"):
    table = open_table(Source(path), path.parent / "spool")
    table.parts[0].read(table.names), table.parts[0].fingerprints(table.names)
print({"pandas", "polars", "pyarrow.dataset", "sqlalchemy"} & set(sys.modules))
"""
    assert python(code, tmp_path) == "set()"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_wide_table_is_read_by_many_threads_and_still_pickles(load, cells, tmp_path, suffix):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(9, size=(3000, 120)) / 4).add_prefix("x").assign(g=rng.choice(["a", "b"], 3000))
    if suffix == "csv":
        frame.to_csv(tmp_path / "site.csv", index=False)
    else:
        frame.to_parquet(tmp_path / "site.parquet", row_group_size=700)
    table = load(name=f"site.{suffix}")
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda name: cells(table, name), frame)) == [frame[name].tolist() for name in frame]
    copy = pickle.loads(pickle.dumps(table.parts[0]))  # noqa: S301
    assert copy.read(["x7"])["x7"].values.tolist() == frame.x7.tolist()


CODES = ["0117", "117", "NA", "TRUE"]


@pytest.mark.parametrize("suffix", ["parquet", "dta", "sav", "xpt", None])
def test_strings_in_a_typed_source_stay_text(tmp_path, load, cells, suffix):
    frame = pd.DataFrame({"code": CODES, "digits": ["01", "1", "", "2"]})
    if suffix:
        (pd.DataFrame.to_parquet if suffix == "parquet" else WRITERS[suffix])(frame, str(tmp_path / f"site.{suffix}"))
        asked = load(name=f"site.{suffix}", types={"digits": "number"}, missing=["NA"])
        assert (cells(asked, "digits"), cells(asked, "code")[2]) == ([1, 1, None, 2], None)
    for table in [load(name=f"site.{suffix}")] if suffix else map(frame_table, (frame, pl.from_pandas(frame))):
        assert (cells(table, "code"), cells(table, "digits")) == (CODES, ["01", "1", None, "2"])


def order_of(table, name):
    return in_order(table.parts[0].read([name])[name].places)


def test_a_label_is_never_a_missing_marker(tmp_path, load, cells):
    labels = {"c": {1: "No", 2: " Yes", 3: "N/A"}, "age": {99: "Refused"}, "grade": {"A": "Low", "B": "High"}}
    frame = pd.DataFrame({"c": [3, 2, 1], "age": [40, 99, 50], "grade": ["B", "A", "A"]})
    pyreadstat.write_sav(frame, str(tmp_path / "site.sav"), variable_value_labels=labels)
    table = load(name="site.sav", missing=["Refused"])
    assert (cells(table, "c"), cells(table, "age")) == (["N/A", "Yes", "No"], [40, None, 50])
    assert (order_of(table, "c"), order_of(table, "grade")) == (["No", "Yes", "N/A"], ["Low", "High"])
    assert cells(frame_table(pd.DataFrame({"c": pd.Categorical(["?", "NA"])})), "c") == ["?", "NA"]


def test_categories_in_a_folder_of_parts(tmp_path, load):
    def write(part, *levels):
        frame = pd.DataFrame({"g": pd.Categorical(levels, levels), "k": pd.Categorical([10, 9])})
        frame.to_parquet(tmp_path / "site" / f"{part}.parquet")

    (tmp_path / "site").mkdir()
    write(0, "mid", "high")
    write(1, "low", "mid")
    assert (order_of(load(name="site"), "g"), order_of(load(name="site"), "k")) == (["low", "mid", "high"], ["9", "10"])
    write(2, "high", "low")
    with pytest.raises(BadInput, match="orders its categories differently"):
        order_of(load(name="site"), "g")


def test_a_polars_categorical_has_no_order(tmp_path, load):
    frame = pl.DataFrame({"g": ["b", "a"]}).cast(pl.Categorical)
    frame.write_parquet(tmp_path / "site.parquet")
    assert order_of(frame_table(frame), "g") == order_of(load(name="site.parquet"), "g") == []


def test_a_frozen_snapshot_keeps_its_order(tmp_path, load, cells):
    frame = pd.DataFrame({"g": [1, 2], "code": ["01", "1"]})
    pyreadstat.write_dta(frame, str(tmp_path / "site.dta"), variable_value_labels={"g": {1: "z", 2: "a"}})
    freeze(load(name="site.dta"), folder := tmp_path / "frozen")
    table = thaw(folder, tmp_path / "spool")[0]
    assert (order_of(table, "g"), cells(table, "code")) == (["z", "a"], ["01", "1"])


def test_times_and_durations_are_seconds(tmp_path, load, cells):
    frame = pd.DataFrame({"span": pd.to_timedelta(["30h", None]), "clock": [datetime.time(1, 30), None]})
    frame.to_parquet(tmp_path / "site.parquet")
    seconds = pd.DataFrame({"span": [108_000, None], "clock": [5400, None]})
    pyreadstat.write_sav(seconds, str(tmp_path / "site.sav"), variable_format={"span": "TIME8", "clock": "TIME8"})
    formats = dict.fromkeys(seconds, "%tcHH:MM")
    pyreadstat.write_dta(1000 * seconds, str(tmp_path / "site.dta"), variable_format=formats)
    for table in (frame_table(frame), *(load(name=f"site.{each}") for each in ("parquet", "sav", "dta"))):
        assert (cells(table, "span"), cells(table, "clock")) == ([108_000, None], [5400, None])


@pytest.mark.parametrize("kept", [None, ("day",)])
def test_far_dates_do_not_wrap(tmp_path, cells, kept):
    days = pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)], pa.timestamp("us"))
    path = tmp_path / "site.parquet"
    pq.write_table(pa.table({"day": days, "x": [1, 2]}), path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert cells(open_table(Source(path, kept=kept), tmp_path / "spool"), "day") == ["9999-12-31", "1500-01-01"]


@pytest.mark.parametrize(
    ("suffix", "shown", "day"), [("dta", "%td", 366), ("sav", "EDATE10", 11_934_777_600), ("xpt", "DATE9.", 366)]
)
def test_an_impossible_date_spoils_only_its_column(tmp_path, load, cells, suffix, shown, day):
    frame = pd.DataFrame({"x": [1, 2, 3], "seen": [day, day, 1e15]})
    WRITERS[suffix](frame, str(tmp_path / f"site.{suffix}"), variable_format={"seen": shown})
    table = load(name=f"site.{suffix}")
    assert cells(table, "x") == [1, 2, 3]
    with pytest.raises(BadInput, match="not dates"):
        table.kind("seen")
    expected = "1960-12-25" if suffix == "sav" else "1961-01-01"
    assert cells(load(name=f"site.{suffix}", missing=["1e15"]), "seen") == [expected, expected, None]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_badly_encoded_string_spoils_only_its_column(tmp_path, load, cells, suffix):
    path = tmp_path / f"site.{suffix}"
    WRITERS[suffix](pd.DataFrame({"x": [1, 2], "town": ["OrlXans", "Bath"], "g": ["a", "b"]}), str(path))
    table = load(path.read_bytes().replace(b"OrlXans", b"Orl\xe9ans"), path.name)
    assert (cells(table, "x"), cells(table, "g")) == ([1, 2], ["a", "b"])
    assert len(table.parts[0].fingerprints(table.names)) == 2
    with pytest.raises(BadInput, match="`encoding`"):
        table.kind("town")
    assert cells(load(name=path.name, encoding="cp1252"), "town") == ["Orléans", "Bath"]


def test_a_nested_value_beyond_python_spoils_only_its_column(cells):
    far = pa.array([1608822900000000000] * 2, pa.timestamp("us"))
    table = frame_table(pa.table({"x": [1, 2], "meta": pa.StructArray.from_arrays([far], ["at"])}))
    assert cells(table, "x") == [1, 2] and len(set(table.parts[0].fingerprints(table.names))) == 2
    with pytest.raises(BadInput, match="compound"):
        table.kind("meta")


def test_the_intervals_of_pandas_cut_are_levels(cells):
    table = frame_table(pd.DataFrame({"age": pd.cut([70, 7, np.nan], [5, 10, 100])}))
    assert (cells(table, "age"), order_of(table, "age")) == (["(10, 100]", "(5, 10]", None], ["(5, 10]", "(10, 100]"])
