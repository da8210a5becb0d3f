"""Stand-in tables, and the file that lists a plan's studies."""

from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import fedfit
from fedfit.plans.reading import read_plan
from fedfit_common.studies.entries import matches

DICTIONARY = Path(__file__).parents[2] / "examples" / "dictionary.toml"
ORDINARY = [
    ("died ~ age * sex + stage + smoker + bmi + site", {"family": "binomial"}),
    ("died ~ ns(age, knots = c(50, 70), Boundary.knots = c(25, 100))", {"family": "binomial", "link": "probit"}),
    ("I(sbp > 140) ~ cut(bmi, c(0, 25, 30, 99))", {"family": "binomial", "subset": "age >= 65"}),
    ("visits ~ stage + offset(log(years))", {"family": "poisson"}),
    ("visits ~ age + sex", {"family": "negative-binomial"}),
    ("cost ~ log(bmi) + stage", {"family": "gamma", "link": "log"}),
    ("Surv(years, died) ~ age + stage + strata(site)", {"family": "cox", "ties": "breslow"}),
    ("sbp ~ age + bmi", {"family": "quantile", "tau": 0.9}),
    ("sbp ~ age + bmi", {"family": "huber"}),
    ("sbp ~ age + bmi + sex", {"penalty": "elastic-net", "alpha": 0.3, "lambda_": [0.5, 0.1], "unpenalised": "sex"}),
    ("sbp ~ .", {"penalty": "lasso", "lambda_": "cv", "folds": 4, "debias": True, "simultaneous": "pooled", "seed": 3}),
    ("sbp ~ age", {"method": "csl", "lead": "a", "rounds": 3, "weights": "years", "sites": "a,b", "complete": "bmi"}),
]


@pytest.mark.parametrize("seed", range(3))
def test_ordinary_fits_converge_on_stand_ins(tmp_path, seed):
    fedfit.simulate(DICTIONARY, rows=200, out=tmp_path, seed=seed)
    with fedfit.rehearse(tmp_path) as sites:
        for formula, options in ORDINARY[:-1]:
            assert sites.fit(formula, dictionary=DICTIONARY, **options).converged


def test_stand_ins_repeat_and_never_replace_a_real_table(tmp_path):
    first = [pd.read_csv(each) for each in fedfit.simulate(DICTIONARY, sites="x,y", rows=50, out=tmp_path)]
    (again,) = fedfit.simulate(DICTIONARY, sites="x", rows=50, out=tmp_path)
    assert pd.read_csv(again).equals(first[0]) and not first[0].equals(first[1]) and not (tmp_path / "y.csv").exists()
    (tmp_path / "y.csv").write_text("real")
    with pytest.raises(fedfit.BadInput, match="not a stand-in"):
        fedfit.simulate(DICTIONARY, sites="x,y", out=tmp_path)
    assert (tmp_path / "y.csv").read_text() == "real"


def test_stand_ins_for_another_table(tmp_path):
    fedfit.simulate(DICTIONARY, out=tmp_path, table="visits")
    with fedfit.rehearse(tmp_path) as sites:
        sites.fit("sbp ~ age", table="visits")
        assert 'table = "visits"' in sites.plan()


def test_each_study_matches_its_own_entry_and_no_other(tmp_path):
    fedfit.simulate(DICTIONARY, rows=200, out=tmp_path / "tables")
    with fedfit.rehearse(tmp_path / "tables") as sites:
        fits = [sites.fit(formula, **options) for formula, options in ORDINARY[3:]]
        sites.compare("sbp ~ age", "csl,admm", dictionary=DICTIONARY)
        sites.describe("age,bmi", by="age > 60", by_site=True, own_rows=True, subset='stage != "I"')
        sites.validate(fits[0], subset="age > 50", sites="a,b")
        sites.heterogeneity(fits[0])
        with suppress(fedfit.BadInput):
            sites.fit("sbp ~ only_at_the_real_sites")
        sites.plan(out=tmp_path / "plan.toml")
        studies = [each.analysis for each in sites.studies()]
    entries, _ = read_plan(tmp_path / "plan.toml")
    for each in (entry.study for entry in entries):
        for study in [each, each.fitted] if each.HasField("fitted") else [each]:
            study.sites[:] = list(study.sites) or ["a", "b", "c"]
    found = [[at for at, entry in enumerate(entries) if matches(entry, study)] for study in studies]
    assert found == [[at] for at in range(len(ORDINARY) + 2)]


def test_the_manuals_plan_can_be_proposed(tmp_path):
    manual = (DICTIONARY.parents[1] / "docs" / "plans.md").read_text()
    (tmp_path / "plan.toml").write_text(manual.partition("```toml")[2].partition("```")[0])
    with fedfit.rehearse(DICTIONARY.with_name("sites")) as sites:
        assert sites.propose(tmp_path / "plan.toml").entries == ["table-1", "main", "shrunk", "study-4"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[study]]\nformula = "y ~ x"', "format = 1"),
        ("format = 1", "lists no study"),
        ('format = 1\n[[studies]]\nformula = "y ~ x"', "Did you mean `study`"),
        ('format = 1\n[[study]]\nformula = "y ~ x"\nfamly = "poisson"', "`study-1`.*Did you mean `family`"),
        ('format = 1\n[[study]]\nformula = "y ~ x +"', "`study-1`"),
        ("format = 1\n[[study]]\nformula = 3", "`study-1`"),
        ('format = 1\n[[study]]\nfamily = "poisson"', "needs a formula"),
        ('format = 1\n[[study]]\ncommand = "validate"\nfit = "none"', "a fit above it"),
        ('format = 1\n[[study]]\nname = "a"\nformula = "y ~ x"\n[[study]]\nname = "a"', "has this name"),
        ('format = 1\n[[study]]\nformula = { any_of = "y ~ x" }', "needs a list"),
    ],
)
def test_a_wrong_plan_says_what_and_where(tmp_path, text, words):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(fedfit.BadInput, match=words):
        read_plan(tmp_path / "plan.toml")
