"""The rules for cross-validation, quantiles and survival models."""

from contextlib import suppress

import numpy as np
import pytest

import fedfit
from tests.privacy.people import consortium, people, refused

CV = {"penalty": "lasso", "lambda_": "cv"}
COX = "Surv(bmi, ill) ~ x + strata(site)"


def test_folds_repeat_in_one_home_and_do_not_follow_from_the_seed(tmp_path):
    def path(home, seed):
        with fedfit.rehearse(consortium(80, 80, 80), home=tmp_path / home) as sites:
            return sites.fit("y ~ x + z", folds=4, seed=seed, **CV).to_dict()["path"]

    assert path("one", 1) == path("one", 2) != path("two", 1)


def test_cells_are_judged_within_each_fold():
    """However five rows fall into two folds, one has too few, unless it has none."""
    table = people(200, 1).assign(group=[*np.repeat(list("abcdefgh"), 5), *["p"] * 160])
    with fedfit.rehearse({"a": table}) as sites:
        with refused("cells", "`group, within a fold`", "give --lambda a number"):
            sites.fit("y ~ x + group", folds=2, **CV)
        assert sites.fit("y ~ x + group", penalty="lasso", lambda_=0.1).n == 200


def test_folds_are_row_sets():
    """Twelve rows lie above the knot and hide each other, but folds part them."""
    formula = "y ~ x + pmin(number, 1287)"
    with fedfit.rehearse({"a": people(300, 1)}) as sites:
        assert sites.fit(formula, penalty="lasso", lambda_=0.1).n == 300
        with refused("row sets", "`number > 1287, within a fold`"):
            sites.fit(formula, folds=10, **CV)


@pytest.mark.parametrize("tau", [0.1, 0.9])
def test_tails(tau):
    def fit(tables, policy="standard", tau=tau):
        with fedfit.rehearse(tables, policy=policy) as sites:
            return sites.fit("y ~ x", family="quantile", tau=tau)

    with refused("tails", "fewer than 10", "--tau"):
        fit(consortium(99))
    assert fit(consortium(99), tau=0.5).n == fit(consortium(99), {"min_tail": 9}).n == 99
    assert fit(consortium(100)).n == 100
    assert fit(consortium(40, 40, 40)).n == 120
    with refused("tails"):
        fit(consortium(33, 33, 33))


@pytest.mark.parametrize(
    ("policy", "kernel_rows", "answered"),
    [("standard", 20, True), ("standard", 0.5, False), ({"min_kernel_rows": 0}, 0.5, True)],
)
def test_a_narrow_kernel_is_not_answered(tap, policy, kernel_rows, answered):
    """The residuals' deviation is about 1. Only the first request with a bandwidth is changed."""
    changed = []

    def narrow(site, envelope):
        request = envelope.request
        if request.compute.statistic.scale and changed in ([], [request.round]):
            changed[:] = [request.round]
            request.compute.statistic.scale = kernel_rows / 300

    passed = tap(narrow)
    with fedfit.rehearse(consortium(300), policy=policy) as sites, suppress(fedfit.FedfitError):
        sites.fit("y ~ x + bmi", family="quantile", tau=0.5)
    replies = [reply.WhichOneof("kind") for _, request, reply in passed if request.round in changed]
    assert replies == ["values" if answered else "too_far"]


def late_events(table, early):
    """Four events, of which all but `early` have fewer than three rows at risk in their ward."""
    table = table.assign(bmi=np.arange(1.0, len(table) + 1), ward=np.arange(len(table)) % 2, ill=0.0)
    table.loc[[*range(5, 5 + early), *table.index[len(table) - 4 + early :]], "ill"] = 1.0
    return table


WARDS = "Surv(bmi, ill) ~ x + strata(site, ward)"


@pytest.mark.parametrize("coding", [0, 1])
@pytest.mark.parametrize("early", [0, 2])
def test_events(early, coding):
    def fit(early):
        table = late_events(people(40, 1), early)
        with fedfit.rehearse({"a": table.assign(ill=table.ill + coding)}) as sites:
            return sites.fit(WARDS, family="cox")

    with refused("events", "fewer than 3 events", "fewer strata"):
        fit(early)
    assert fit(3).n == 40


def test_events_are_judged_together():
    tables = {name: table.assign(ward=0) for name, table in consortium(40, 50, 60).items()}
    tables["c"] = late_events(tables["c"], 0)
    with fedfit.rehearse(tables) as sites:
        with refused("events", "site c"):
            sites.fit(WARDS, family="cox", sites="b,c")
        assert sites.fit(WARDS, family="cox").n == 150
    with fedfit.rehearse({name: late_events(table, 0) for name, table in tables.items()}) as sites, refused("events"):
        sites.fit(WARDS, family="cox")


def test_a_site_without_events_needs_none():
    tables = consortium(40, 50)
    tables["b"]["ill"] = 0.0
    with fedfit.rehearse(tables) as sites:
        assert sites.fit(COX, family="cox").n == 90
