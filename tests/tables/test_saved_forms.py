import gzip
import unicodedata

import pytest

from fedfit_common.errors import BadInput

CLEAN = "âge,dose,sex\n61,1.5,Male\n47,,Female\n1200,0.25,Male\n"
EXPECTED = {"âge": [61, 47, 1200], "dose": [1.5, None, 0.25], "sex": ["Male", "Female", "Male"]}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
NOTED = "âge,dose,sex,note\n61,1.5,Male,one\n47,,Female,two\n1200,0.25,Male,three\n"
# As R's write.table gives it.
ROW_NAMES = '"âge" "dose" "sex"\n"1" 61 1.5 "Male"\n"2" 47 NA "Female"\n"7" 1200 0.25 "Male"\n'

SAME = {
    "padded titles": "Secret study,,\nWave 2,,\n,,\n" + CLEAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "a decimal mark for each column": CLEAN.replace("61", '"61,0"'),
    "and with semicolons": SEMICOLONS.replace("61", "61.0"),
    "row names": ROW_NAMES,
    "row names and commas": ROW_NAMES.replace(" ", ","),
    "unquoted row names": ROW_NAMES.replace(" ", "\t").replace('"', ""),
    "inches": NOTED.replace(",two", ',2" wide'),
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace("Male", ' "Male"'),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": SEMICOLONS,
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "quoted newlines": CLEAN.replace("sex\n", "sex,note\n").replace("ale\n", 'ale,"one,\ntwo"\n'),
    "header case": CLEAN.replace("âge,dose", "ÂGE,Dose"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    **{
        f"missing as {m}": CLEAN.replace(",,", f",{m},") for m in ("NA", "?", ".", "N/A", "#N/A", "NULL", "null", "NaN")
    },
}
SETTLED = {
    "title": ("Secret study\n\n" + CLEAN, {"skip_rows": 2}),
    "no header": (CLEAN.partition("\n")[2], {"names": list(EXPECTED)}),
    "totals": (CLEAN + "Total,1.75,\n", {"skip_footer": 1}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "thousands": (CLEAN.replace("1200", '"1,200"'), {"thousands": ","}),
    "thousands as points": (SEMICOLONS.replace("1200", "1.200"), {"thousands": "."}),
    "thousands as spaces": (CLEAN.replace("1200", "1\u00a0200"), {"thousands": " "}),
    "points that could part thousands": (SEMICOLONS.replace("61", "61.000"), {"decimals": {"âge": "."}}),
    "stray quotes": (NOTED.replace(",one", ',"Secret').replace(",three", ',2"'), {"quotes": False}),
    "a cell like two rows": (NOTED.replace(",one", ',"Secret\n1,2,3,4"'), {"quotes": True}),
    "own marker": (CLEAN.replace(",,", ",Secret,"), {"missing": ["Secret"]}),
    "infinity": (CLEAN.replace(",,", ",Inf,"), {"missing": ["Inf"]}),
    "level case": (CLEAN.replace("5,Male", "5,male", 1), {"spellings": ["Male"]}),
    "level spacing": (CLEAN.replace("5,Male", "5,Ma le", 1), {"spellings": ["Male"]}),
    "duplicate header": (CLEAN.replace("sex", "dose"), {"names": list(EXPECTED), "skip_rows": 1}),
}


@pytest.mark.parametrize("form", SAME)
def test_form_reads_as_the_clean_file(load, cells, form):
    table = load(SAME[form])
    assert {name: cells(table, name) for name in EXPECTED} == EXPECTED
    assert (table.parts[0].fingerprints(EXPECTED) == load(CLEAN).parts[0].fingerprints(EXPECTED)).all()


@pytest.mark.parametrize("form", SETTLED)
def test_ambiguous_form_names_the_setting_that_settles_it(load, cells, form):
    content, settings = SETTLED[form]
    with pytest.raises(BadInput) as caught:
        table = load(content)
        [cells(table, name) for name in EXPECTED]
    assert f"`{next(iter(settings))}" in caught.value.message
    assert not any(cell in caught.value.message for cell in ("Secret", "200", "61", "ale"))
    assert caught.value.detail
    table = load(content, **settings)
    assert {name: cells(table, name) for name in EXPECTED} == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause", "detail"),
    [
        (CLEAN.replace("47,,", "47,"), "short row", "line 3"),
        (CLEAN + "1,2,Male,4\n", "more cells", "line 5"),
        (CLEAN.replace("Female", '"Female'), "never closed", "Female"),
        ('a\tb\n"x\t1\ny\t2\nz"\t3\n', "stray quote", "y"),
        ('a,b,c\r1,"x,1\r2,y,2\r3,"z",3\r', "stray quote", "y"),
        ('a,b,c\n"x,1,2\n3,y",4\n', "stray quote", "line 2"),
        ("a\tb\n1\t2\t\n3\t4\t\n", "more cells", "line 2"),
        ("id,dose\n1,2,5\n2,3,5\n", "row names", "line 2"),
        (CLEAN + CLEAN, "repeats its header", "row 4"),
        ("a;b,c\n1;2,5\n", "`delimiter`", ";"),
        ("", "empty", ""),
    ],
)
def test_broken_file(load, content, cause, detail):
    with pytest.raises(BadInput, match=cause) as caught:
        load(content)
    assert detail in caught.value.detail


def test_gzip(load, cells):
    packed = gzip.compress(CLEAN.encode())
    assert cells(load(packed, "site.csv.gz"), "dose") == EXPECTED["dose"]
    with pytest.raises(BadInput):
        load(packed[:-12], "site.csv.gz")


def test_type_changes_late(load, cells):
    table = load("x,y,z\n" + "1,2,3\n" * 300_000 + "1.7,oops,4\n")
    assert [(part.start, part.rows) for part in table.parts] == [(0, 2**18), (2**18, 300_001 - 2**18)]
    assert cells(table, "x")[-2:] == [1, 1.7]
    with pytest.raises(BadInput, match="not numbers") as caught:
        table.kind("y")
    assert "line 300002" in caught.value.detail


def test_bad_bytes_spoil_only_their_column(load, cells):
    table = load("x,town\n1,Orléans\n".encode("cp1252"))
    assert cells(table, "x") == [1]
    assert len(table.parts[0].fingerprints(table.names)) == 1
    with pytest.raises(BadInput, match="`encoding`"):
        table.kind("town")


def test_header_alone(load):
    table = load("x,y\n")
    assert (table.rows, table.parts, table.kind("x")) == (0, (), "empty")


@pytest.mark.parametrize("written", [["1,2", "3"], ["1,200", "5"], ["12,5", "2.25"]])
def test_a_decimal_mark_is_not_guessed(load, written):
    with pytest.raises(BadInput, match="`decimals`"):
        load("x,y\n" + "".join(f'"{each}",0.5\n' for each in written)).kind("x")
