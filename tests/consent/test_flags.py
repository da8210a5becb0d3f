"""The review flags each known way to single someone out, and ordinary analyses are left alone."""

import pytest

from fedfit.studies.requests import build_analysis, build_description
from fedfit_client.grants.flags import flags
from fedfit_common.dictionary import entries_of, load_dictionary
from fedfit_common.wire import PlanEntry

NUMBERS = {"age": [18, 110], "bmi": [10, 70], "rec": [1, 600], "grade": [1, 4], "hiv": [0, 1]}
COLUMNS = {name: {"type": "number", "range": each} for name, each in NUMBERS.items()}
EITHER_WAY = pytest.mark.parametrize("published", [{}, entries_of(load_dictionary({"version": 1, "columns": COLUMNS}))])


def fit(formula, sites="a,b,c,d", **options):
    return build_analysis(formula, sites=sites, **options)


def flagged(studies, published, earlier=0):
    entries = [PlanEntry(name=f"study-{at}", study=each) for at, each in enumerate(studies)]
    return " ".join(flags(entries[:earlier], entries[earlier:], published))


@EITHER_WAY
@pytest.mark.parametrize(
    ("study", "words"),
    [
        (fit("y ~ 1", subset="(age > 90 & hiv == 1) | age < 60"), '"or"'),
        (fit("y ~ 1", subset="!(age > 90 & hiv == 1)"), '"not"'),
        (fit("y ~ 1", subset="rec != 317"), "equality"),
        (fit("y ~ I(bmi == 38.25)"), "equality"),
        (fit("y ~ 1", subset="rec %in% c(17, 250, 251)"), "equality"),
        (fit("y ~ 1", subset="bmi > 38.2 & bmi < 38.3"), "narrow window"),
        (fit("y ~ cut(bmi, c(0, 38.2, 38.3, 99))"), "narrow window"),
        (fit("y ~ log(bmi - 17.2499)"), "shifts a logarithm"),
        (fit(f"y ~ 0 + cut(rec, c{tuple(range(0, 601, 50))})"), "more than 10 places"),
        (fit("I(y * exp(-1e6 * (bmi - 38.25)^2)) ~ 1"), "not a plain form"),
        (fit("y ~ offset(abs(bmi))"), "not a plain form"),
        (build_description(columns="y", by="age > 90 | hiv == 1", sites="a,b,c"), '"or"'),
    ],
)
def test_an_unusual_form(published, study, words):
    assert words in flagged([study], published)


@EITHER_WAY
@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (fit("y ~ x", weights="w1"), fit("y ~ x", weights="w2"), "two versions of a weight"),
        (fit("y ~ I(age > 80)"), fit("y ~ I(age > 81)"), "two versions of a threshold"),
        (fit("y ~ x", subset="age >= 65"), fit("y ~ x", subset="age > 65"), "two versions of a threshold"),
        (fit("y ~ pmin(age, 90)"), fit("y ~ pmin(age, 85)"), "two versions of a threshold"),
        (fit("y ~ grade"), fit("y ~ I(grade^2)"), "two versions of a term"),
        (fit("y ~ x"), fit("y ~ x", sites="a,b,c"), "differ by d alone"),
    ],
)
def test_two_versions_in_one_plan_or_across_an_amendment(published, first, second, words):
    assert not flagged([first], published) and not flagged([second], published)
    assert words in flagged([first, second], published)
    assert words in flagged([first, second], published, earlier=1)
    assert not flagged([first, second, fit("y ~ z", sites="e")], published, earlier=2)


@EITHER_WAY
def test_an_ordinary_paper(published):
    models = [
        "y ~ age",
        "y ~ age + I(age^2) + sex * factor(grade) + site",
        "y ~ log(bmi) + log(visits + 1) + I(hiv == 1) + offset(log(years))",
        "y ~ cut(bmi, c(0, 18.5, 25, 30, 99))",
        "y ~ ns(age, knots = c(50, 65), Boundary.knots = c(30, 90))",
        "y ~ grade",
        "log(grade) ~ age",
    ]
    subsets = ["age >= 65", "age < 65", 'sex == "f"', "grade %in% c(1, 2)", "hiv == 0 & age >= 65", "!is.na(bmi)"]
    studies = [*map(fit, models), *(fit("y ~ age", subset=each) for each in subsets)]
    assert flagged([build_description(columns="age,bmi", by="y", sites="a,b,c,d"), *studies], published) == ""
