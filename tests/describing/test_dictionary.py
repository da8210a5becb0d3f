import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fedfit
from fedfit.studies.requests import build_analysis
from fedfit_common.dictionary import load_dictionary
from fedfit_common.model import Model

EXAMPLES = Path(__file__).parents[2] / "examples"


def dictionary(**columns):
    return {"version": 1, "columns": columns}


def number(**keys):
    return {"type": "number", **keys}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"columns": {}}, "version = 1"),
        ({"version": 1, "column": {}}, "`column` is not a setting"),
        (dictionary(x=number(rnage=[0, 1])), "`rnage` is not a setting. Did you mean `range`"),
        (dictionary(x={"type": "factor"}), "give a `type`"),
        (dictionary(x={"type": "text", "range": [0, 1]}), "for a text column, `range` is not a setting"),
        (dictionary(x=number(range=[2, 1])), "lowest, highest"),
        (dictionary(x=number(missing=["?"])), "list of numbers"),
        (dictionary(x=number(levels=[1, 1.0])), "listed twice"),
        (dictionary(x=number(levels=[1, 9], missing=[9])), "in both"),
        (dictionary(x=number(missing=list(range(21)))), "more than 20"),
        (dictionary(x=number(), X=number()), "listed twice"),
        ("absent.toml", "cannot be read"),
    ],
)
def test_a_wrong_dictionary_says_what_is_wrong(settings, words):
    with pytest.raises(fedfit.BadInput, match=words):
        load_dictionary(settings)


def test_the_key_holds_only_what_chooses_the_models_rows():
    def key(**columns):
        return Model.from_wire(build_analysis("y ~ x", dictionary=dictionary(**columns)).model).dictionary_key

    assert key(x=number(range=[0, 1]), z=number(missing=[0])) == ""
    assert key(x=number(missing=[0, 9])) == key(X=number(missing=[9.0, 0], label="X")) != key(x=number(missing=[0]))


def test_missing_codes_and_levels_apply_to_fits_and_descriptions(frames):
    frames["d"] = frames["a"].assign(age=0)
    frames["b"].loc[:9, "arm"] = "refused"
    settings = dictionary(
        age=number(missing=[0], range=[18, 100], label="Age"),
        arm={"type": "text", "levels": ["placebo", "drug"], "missing": ["refused"]},
        grade=number(levels=[3, 2, 1, 4]),
    )
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("died ~ age + arm + factor(grade)", dictionary=settings)
        other = sites.fit('age ~ arm + relevel(factor(grade), ref = "1")', dictionary=settings)
        table = sites.describe("age,arm,grade", dictionary=settings)
    rows = pd.concat(frames).query("age > 0 and arm != 'refused'")
    assert fit.terms[2:] == ("armdrug", "factor(grade)2", "factor(grade)1")
    assert [term[-1] for term in other.terms[2:]] == ["3", "2"]
    assert fit.n == table.n == len(rows)
    assert (table["age"].missing, table["arm"].missing) == (150, 10)
    assert list(table["grade"].groups[0].counts.items()) == [(str(x), sum(rows.grade == x)) for x in (3, 2, 1, 4)]


def test_a_mismatch_names_the_site_and_column_but_not_the_value(frames):
    frames["b"].loc[0, "grade"] = 7777
    with fedfit.rehearse(frames) as sites:
        for entry, words in [
            (number(range=[0, 10]), "At site b: .* `grade` has a value outside its `range`"),
            (number(levels=[1, 2, 3]), "At site b: .* `grade` has a value outside its `levels`"),
            ({"type": "text"}, "`grade` is not of type text"),
        ]:
            with pytest.raises(fedfit.BadInput, match=words) as caught:
                sites.describe("grade", dictionary=dictionary(grade=entry))
            assert "7777" not in str(caught.value)


def test_a_site_checks_its_table(tmp_path):
    def check(path):
        table = ["--data", EXAMPLES / "sites" / "east.csv", "--columns", "all", "--home", tmp_path]
        command = [sys.executable, "-m", "fedfit_client", "check", *table, "--dictionary", path]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert check(EXAMPLES / "dictionary.toml").returncode == 0
    wrong = (EXAMPLES / "dictionary.toml").read_text().replace("[18, 110]", "[18, 50]").replace('"III"', '"IV"')
    (tmp_path / "wrong.toml").write_text(wrong)
    done = check(tmp_path / "wrong.toml")
    assert done.returncode == 2
    assert "`age`" in done.stderr
    assert "`stage`" in done.stderr
