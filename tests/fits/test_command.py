import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import fedfit
import fedfit.cli
import fedfit_client.cli
from tests.tables_for_fits import command, unlike_sites, write_sites

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    frames = {
        name: each.assign(split=(each.x1 > 0) * 1, never=np.where((each.binary == 0) & (each.g == "a"), "yes", "no"))
        for name, each in unlike_sites().items()
    }
    return write_sites(frames, tmp_path_factory.mktemp("sites"))


@pytest.mark.parametrize("app", [fedfit.cli.app, fedfit_client.cli.app])
@pytest.mark.parametrize("group", [[], ["audit"]])
def test_help_shows_each_summary_whole(app, group):
    listed = CliRunner().invoke(app, [*group, "--help"], terminal_width=78).output.split("Commands:")[1]
    assert "..." not in listed


def test_the_readme_prints_what_it_shows(monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = (ROOT / "README.md").read_text()
    done = command(*shlex.split(re.search(r"fedfit (fit .*examples/sites)", readme)[1]))
    assert done.returncode == 0, done.stderr
    assert done.stdout.rsplit("Study ", 1)[0] in readme


def test_json_is_all_that_is_printed(folder):
    done = command("fit", "binary ~ x1", "--family", "Binomial", "--data", folder, "--json")
    fit = json.loads(done.stdout)
    assert (fit["method"], fit["converged"], fit["masked"], fit["n"]) == ("newton", True, True, 540)
    assert list(fit["coefficients"][1]) == [
        "term",
        "estimate",
        "std_error",
        "statistic",
        "p_value",
        "ci_low",
        "ci_high",
    ]
    assert fit["covariance"][1][1] == pytest.approx(fit["coefficients"][1]["std_error"] ** 2)
    assert fit["rounds"] <= 7


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["real ~ system(x1)"], 2, "^"),
        (["real ~ expsure"], 2, "Did you mean `exposure`"),
        (["real ~ log(count)"], 2, "s00, s01, s02: `log(count)` is infinite"),
        (["count ~ x1", "--family", "binomial"], 2, "s02: The outcome `count` is out of range"),
        (["x1 ~ x2", "--family", "poisson"], 2, "zero or more"),
        (["g ~ x1"], 2, "`g` is text or a factor"),
        (["real ~ x1", "--family", "poison"], 2, "Did you mean `poisson`"),
        (["real ~ x1", "--policy", "lax"], 2, "standard, strict, open"),
        (["real ~ x1", "--subset", "x1 > 3"], 3, "`rows` rule"),
        (["split ~ x1 + x2", "--family", "binomial"], 4, "separation: `x1`"),
        (["binary ~ x1 + never", "--family", "binomial"], 4, "separation: `neveryes`"),
    ],
)
def test_failures_have_a_status_a_cause_and_no_traceback(folder, words, status, message):
    done = command("fit", *words, "--data", folder)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("formula", ["split ~ x1 + x2", "binary ~ x1 + never"])
def test_separation_is_never_a_fit(folder, formula, link):
    with fedfit.rehearse(folder) as sites, pytest.raises(fedfit.NoFit, match="separation"):
        sites.fit(formula, family="binomial", link=link)


def test_levels_cannot_move_the_cursor():
    frames = {name: each.assign(g=each.g.replace("b", "b\x1b[2Jx")) for name, each in unlike_sites().items()}
    with fedfit.rehearse(frames) as sites:
        fit = sites.fit("real ~ g")
    assert "gb\x1b[2Jx" in fit.terms
    assert "\x1b" not in fit.summary()
