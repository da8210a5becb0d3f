from pathlib import Path

import numpy as np
import pytest

from fedfit_client.tables import Source, is_table, stem
from fedfit_common.errors import BadInput
from fedfit_common.spelling import level_key


def column(*values):
    return "id,x\n" + "".join(f'{row},"{value}"\n' for row, value in enumerate(values))


@pytest.mark.parametrize(
    ("written", "settings", "kind", "read"),
    [
        (["TRUE", "false", "NA"], {}, "logical", [1, 0, None]),
        (["T", "F"], {}, "logical", [1, 0]),
        (["yes", "No"], {"types": {"x": "logical"}}, "logical", [1, 0]),
        (["", "NA"], {}, "empty", [None, None]),
        (["-99.0", "+1e3", "\u22122"], {"missing": ["-99"]}, "number", [None, 1000, -2]),
        (["01", "2", "3a"], {"types": {"X": "text"}}, "text", ["01", "2", "3a"]),
        (["NA", "ZA"], {"not_missing": ["NA"]}, "text", ["NA", "ZA"]),
        (["New  York", "new york"], {"merge_levels": True}, "text", ["new york"] * 2),
        (["AA", "Aa"], {"spellings": ["AA", "Aa"]}, "text", ["AA", "Aa"]),
        (["e\u0301", "\u00e9"], {}, "text", ["\u00e9"] * 2),
        (["01/02/2024"], {"date_format": "%d/%m/%Y"}, "date", ["2024-02-01"]),
        (["20240201"], {"date_format": "%Y%m%d", "types": {"x": "date"}}, "date", ["2024-02-01"]),
        *(
            ([day, ""], {}, "date", ["2024-01-31", None])
            for day in ("2024-01-31", "2024-01-31 00:00:00", "31.01.2024", "1/31/2024", "31JAN2024", "Jan 31, 2024")
        ),
        *(
            (levels, {}, "text", levels)
            for levels in (["F", "F"], ["F", "M"], ["T", "F", "U"], ["yes", "no"], ["None", "null", "-"], ["<5", "5-9"])
        ),
        *(
            (levels, {}, "text", levels)
            for levels in (["0", "1", "2", "3+"], ["1", "2", "3", "4 or more"], ["0", "1", "1", "many", "many"])
        ),
        (["Bath\0", "Bath"], {}, "text", ["Bath"] * 2),
    ],
)
def test_kind(load, cells, written, settings, kind, read):
    table = load(column(*written), **settings)
    assert (table.kind("x"), cells(table, "x")) == (kind, read)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["1", "2", "<0.1"], "not numbers"),
        (["0", "1", "1", "oops"], "not numbers"),
        (["0", "1", "1", "-", "-"], "not numbers"),
        (["0", "1", "1", "#REF!", "#REF!"], "not numbers"),
        (["0.5", "1", "2", "3+"], "not numbers"),
        ([*map(str, range(30)), "none", "none"], "not numbers"),
        ([*map(str, range(30)), "90+"], "not numbers"),
        (["Bath", "Bath."], "full stop"),
        (["$5", "$6"], "signs"),
        (["5%", "6%"], "signs"),
        (["01/02/2024"], "day or the month"),
        (["2024-01-01", "2024-01-02", "soon"], "not dates"),
    ],
)
def test_unusable_column_spoils_no_other(load, written, cause):
    table = load(column(*written))
    with pytest.raises(BadInput, match=cause):
        table.kind("x")
    assert table.kind("id") == "number"
    assert len(set(table.parts[0].fingerprints(["x"]))) == len(set(written))


def test_text_that_starts_as_numbers_keeps_its_spelling(load, cells, monkeypatch):
    monkeypatch.setattr("fedfit_client.tables.stores.PART_ROWS", 2)
    written = ["01", "1.0", "a", "b", "c"]
    assert cells(load(column(*written)), "x") == written


@pytest.mark.parametrize(
    ("distinct", "rows", "expected"),
    [(20, 20, False), (21, 41, True), (21, 42, False), (90_000, 170_000, True), (80_000, 170_000, False)],
)
def test_identifier_like(load, distinct, rows, expected):
    table = load(column(*(f"p{row % distinct}" for row in range(rows))))
    assert (table.identifier_like("x"), table.identifier_like("id")) == (expected, False)


def test_find(load):
    table = load("Age,age, Sex \n1,2,F\n")
    assert [table.find(name) for name in ("age", "AGE", "sex", "other")] == ["age", None, "Sex", None]


def test_fingerprints_follow_content_alone(load):
    first = load("a,b\n1,x\n0,y\n,x\n").parts[0].fingerprints(["a", "b"])
    assert (load("B,A\nx,1.0\ny,-0\nx,NA\n").parts[0].fingerprints(["b", "a"]) == first).all()
    assert (load("a,b\n1,x\n0,y\n,x\nbad,x\n").parts[0].fingerprints(["a", "b"])[:3] == first).all()


def test_fingerprints_never_change(load):
    assert load("a,b\n1.5,é\n,\u00a0x\n").parts[0].fingerprints(["a", "b"]).tolist() == [
        9643069769084993328,
        9457561637994935159,
    ]


def test_fingerprints_are_well_mixed(load):
    table = load("a,b\n" + "".join(f"{a},{b}\n" for a in range(200) for b in range(200)))
    hashes = table.parts[0].fingerprints(["a", "b"])
    assert len(np.unique(hashes)) == table.rows
    assert np.abs(np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64).mean(axis=0) - 0.5).max() < 0.015


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"path": "a.csv", "delimeter": ";"}, "`delimiter`"),
        ({"path": "a.csv", "skip_rows": True}, "such as 2"),
        ({"path": "a.csv", "missing": "NA"}, "a list"),
        ({"path": "a.csv", "encoding": "zip"}, "cp1252"),
        ({"path": "a.csv", "types": {"x": "numbr"}}, '"number", "text"'),
        ({"path": "a.csv", "types": {"x": "empty"}}, '"number", "text"'),
        ({"path": "a.csv", "sheet": 1}, "does not apply"),
        ({"url_env": "URL"}, "`query`"),
        ({}, "exactly one"),
    ],
)
def test_bad_settings(tmp_path, settings, advice):
    with pytest.raises(BadInput, match=advice):
        Source.from_settings(settings, tmp_path)


def test_names_of_files_and_levels():
    assert stem(Path("st.mary.CSV.gz")) == "st.mary"
    assert [is_table(Path(name)) for name in ("a.csv.gz", "a.toml", "~$a.xlsx")] == [True, False, False]
    assert level_key("New  York") == level_key("new york") != level_key("Newark")
    assert level_key("\uff2dale") == level_key("Male")
