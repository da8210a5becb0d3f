"""Sites that do not pass alone: masked sums are judged on the pooled rows, and a site's own on its own."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from tests.privacy.people import consortium, refused, with_rare_level


@pytest.mark.parametrize("rosters", [("a,b,c,d,e", "a,b,c", "a,c,e", "a"), ("a", "a,c,e", "a,b,c", "a,b,c,d,e")])
def test_any_roster_runs_in_any_order(rosters):
    with fedfit.rehearse(with_rare_level(50, 20, 60, 70, 40)) as sites:
        for roster in rosters:
            assert sites.fit("y ~ group", sites=roster).to_dict()["sites"] == roster.split(",")


def test_sites_that_are_all_too_small_pass_together():
    tables = consortium(4, 4, 4, 4)
    with fedfit.rehearse(tables) as sites:
        assert sites.fit("y ~ 1").coefficients[0].estimate == pytest.approx(pd.concat(tables).y.mean())


def test_a_subgroup_that_empties_sites():
    with fedfit.rehearse(consortium(30, 40, 50, 5, 8)) as sites:
        sites.fit("y ~ x")
        fit = sites.fit("y ~ x", subset="number < 4000")
    assert (fit.n, fit.masked, fit.to_dict()["sites_without_rows"]) == (120, True, ["d", "e"])


def test_a_level_that_only_a_small_site_has_is_added_without_its_name(tap):
    tables, passed = consortium(50, 60, 40, 8), tap()
    tables["d"]["group"] = ["own"] * 4 + ["p"] * 4
    with fedfit.rehearse(tables) as sites:
        assert "groupp" in sites.fit("y ~ group").terms  # so "own" is the reference
    openings = [reply for site, _, reply in passed if site == "d" and reply.HasField("opened")]
    assert openings and not any(b"own" in each.SerializeToString() for each in openings)


def test_a_dry_run_releases_no_sum(tap):
    passed = tap()
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40)) as sites:
        assert sites.fit("y ~ group", dry_run=True).to_dict()["terms"] == ["(Intercept)", "groupq", "groupr"]
    assert not any(request.HasField("compute") for _, request, _ in passed)


@pytest.mark.parametrize(
    ("formula", "rule"), [("y ~ mark", "cells"), ("y ~ factor(mark)", "level names"), ("ill ~ huge", "share")]
)
def test_what_is_rare_in_the_pool_is_refused(formula, rule):
    tables = {name: table.assign(mark=0.0, huge=table.x) for name, table in consortium(30, 30, 30).items()}
    tables["c"].loc[0, ["mark", "huge"]] = 1, 1e4
    with fedfit.rehearse(tables) as sites, refused(rule, "site c"):
        sites.fit(formula, family="binomial" if formula.startswith("ill") else None)


def test_two_sites_are_unmasked_and_judged_alone():
    with fedfit.rehearse(with_rare_level(50, 60, 40)) as sites:
        with refused("cells", "site c", "judged alone", "nothing is masked"):
            sites.fit("y ~ group", sites="b,c")
        assert sites.fit("y ~ x", sites="b,c").to_dict()["masked"] is False
        assert sites.fit("z ~ group").to_dict()["masked"] is True


def test_a_method_that_shows_each_site_is_judged_alone():
    with fedfit.rehearse(with_rare_level(50, 60, 40)) as sites, refused("cells", "judged alone", "--method newton"):
        sites.fit("y ~ group", simultaneous="k-grad")


def test_a_term_that_crosses_site_is_judged_alone():
    with fedfit.rehearse(with_rare_level(50, 60, 40)) as sites:
        with refused("cells", "site c", "a `site` term"):
            sites.fit("y ~ site * group")
        with refused("row sets", "`number > 1047`"):
            sites.fit("y ~ site:pmax(number, 1047)")
        assert sites.fit("y ~ site * x").n == 150
    with fedfit.rehearse(consortium(50, 60, 40, 8)) as sites, refused("rows", "site d"):
        sites.fit("y ~ site * x")


def test_a_sites_intercept_shows_its_cells_so_they_are_judged_alone():
    with fedfit.rehearse(with_rare_level(50, 60, 40)) as sites, refused("cells", "site c", "a `site` term"):
        sites.fit("y ~ site + group")
    tables = consortium(50, 60, 40, 8)
    tables["d"]["ill"] = np.arange(8) == 0
    with fedfit.rehearse({name: table.astype({"ill": float}) for name, table in tables.items()}) as sites:
        with refused("cells", "site d", "`ill`"):
            sites.fit("ill ~ site + x", family="binomial")
        assert sites.fit("y ~ site + x").n == 158


def test_a_site_with_nearly_all_the_rows_cannot_hide_the_rest():
    with fedfit.rehearse(consortium(100, 4, 5)) as sites:
        with refused("rows outside", "site a", "fit this site alone"):
            sites.fit("y ~ x")
        assert sites.fit("y ~ x", sites="a").n == 100
    with fedfit.rehearse(consortium(100, 5, 5)) as sites:
        assert sites.fit("y ~ x").n == 110
