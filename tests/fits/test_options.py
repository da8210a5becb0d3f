"""Each option is declared once, and every way of giving it agrees."""

import numpy as np
import pytest

import fedfit
from fedfit.plans.reading import read_plan
from fedfit.plans.writing import plan_text
from fedfit.studies.requests import build_analysis, build_comparison, build_description
from fedfit_common.studies import in_words, kind_of
from fedfit_common.studies.entries import matches
from fedfit_common.studies.options import FITTING, flag_of
from fedfit_common.wire import Analysis
from tests import reference

FORMULA = "y ~ x + z"
NEEDED = {"penalty": "elastic-net", "lambda_": "cv", "simultaneous": "pooled", "cluster": "id"}
STUDIES = [
    build_analysis(FORMULA, family="quantile", tau=0.2, weights="w", subset="x > 1", complete="a,b", se="cluster"),
    build_analysis(FORMULA, **NEEDED, alpha=0, unpenalised="x", folds=3, path_length=9, debias=True, band_terms="z"),
    build_analysis(FORMULA, penalty="ridge", lambda_="1,2", method="admm", published=True, rounds=4, rho=2, seed=7),
    build_analysis(FORMULA, link="log", method="csl", lead="a", draws=99, sites="b,a", table="visits", dry_run=True),
    build_analysis(
        "Surv(t, d) ~ x", family="cox", ties="breslow", dictionary={"version": 1, "columns": {"x": {"type": "number"}}}
    ),
    build_comparison(FORMULA, methods="aee"),
    build_description(columns="x,z", by="y > 2", by_site=True, own_rows=True, list_only=True),
]


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page()


@pytest.mark.parametrize("name", FITTING)
def test_a_wrong_type_is_named(name):
    with pytest.raises(fedfit.BadInput, match=f"^{flag_of(name)} must be .*, not 1j"):
        build_analysis(FORMULA, **NEEDED | {name: 1j})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "quantile", "tau": "0.5"}, "--tau must be a number between 0 and 1, not '0.5'"),
        ({"tau": 0.5}, "--tau is for --family quantile"),
        ({"rounds": 2.5}, "whole number"),
        ({"seed": 2**64}, "--seed must be"),
        ({"penalty": "lasso", "alpha": 0.5}, "--alpha needs --penalty elastic-net"),
        ({"penalty": "lasso", "lambda_": "small"}, "--lambda must be"),
        ({"subset": "x > ?3"}, "plan"),
        ({"famly": "cox"}, "Did you mean `family`"),
    ],
)
def test_a_wrong_option_says_what_to_do(options, words):
    with pytest.raises(fedfit.BadInput, match=words):
        build_analysis(FORMULA, **options)


def test_numpys_values_and_any_collection_will_do():
    given = {
        "lambda_": np.array([0.1, 1]),
        "seed": np.int64(3),
        "level": np.float64(0.9),
        "sites": {"b": 0, "a": 1}.keys(),
    }
    plain = {"lambda_": "1,0.1", "seed": 3, "level": 0.9, "sites": "a,b"}
    assert build_analysis(FORMULA, penalty="Lasso", **given) == build_analysis(FORMULA, penalty="lasso", **plain)


@pytest.mark.parametrize("study", STUDIES, ids=in_words)
def test_a_plan_gives_back_the_study_that_it_was_written_from(tmp_path, study):
    (tmp_path / "plan.toml").write_text(plan_text([study]))
    ((entry,), _) = read_plan(tmp_path / "plan.toml")
    assert entry.study == study and matches(entry, study)


@pytest.mark.parametrize("name", ["", "fit", "catalogue", "validation", "unheard-of"])
def test_an_extension_cannot_pose_as_another_study(name):
    with pytest.raises(fedfit.BadInput, match="no study"):
        kind_of(Analysis(extension=name))
