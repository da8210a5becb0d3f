"""Sites that do not pass alone: judging on pooled counts, and the bindings that follow."""

import numpy as np
import pytest

import fedfit
from fedfit_common.wire.v1.rounds_pb2 import Needs
from tests.privacy.people import PATIENT, bindings, consortium, ledger, operate, refused, with_rare_level


def test_a_site_is_bound_to_its_smallest_partner_and_others_come_and_go():
    with fedfit.rehearse(with_rare_level(50, 20, 60, 70, 40)) as sites:
        assert bindings(sites.fit("y ~ group")) == [("be", ["group"])]
        for roster in ("a,b,e", "b,c,d,e", "a,c,d", "a"):
            assert sites.fit("y ~ group", sites=roster).to_dict()["sites"] == roster.split(",")
        for roster in ("a,b,c", "a,c,e", "b,e"):
            with refused("binding", "b, e", "`group`", "--sites"):
                sites.fit("y ~ group", sites=roster)
        assert sites.fit("y ~ x", sites="a,b,c").n == 130


def test_a_site_takes_more_partners_when_one_is_not_enough():
    with fedfit.rehearse(consortium(4, 4, 4, 4)) as sites:
        assert bindings(sites.fit("y ~ x")) == [("abcd", ["x", "y"])]


def test_a_rare_value_that_counts_cannot_place_binds_the_whole_pool():
    tables = consortium(30, 30, 30, 30)
    tables["d"]["z"] = [1.0] * 2 + [0.0] * 28
    with fedfit.rehearse(tables) as sites:
        assert bindings(sites.fit("y ~ z")) == [("abcd", ["z"])]


def test_a_bound_site_must_keep_rows():
    with fedfit.rehearse(consortium(30, 40, 50, 1)) as sites:
        sites.fit("y ~ x")
        with refused("binding", "rows left at each"):
            sites.fit("y ~ x", subset="number < 4000")


def test_a_reopened_study_binds_no_more_than_it_needs():
    """A declared level with no rows makes the coordinator open the study again."""
    formula = 'y ~ factor(group, levels = c("p", "q", "r", "unused"))'
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40)) as sites:
        assert bindings(sites.fit(formula)) == [("bd", ["group"])]
        assert sites.fit(formula, sites="a").n == 50


def test_a_partner_that_keeps_no_row_sets_still_keeps_its_binding():
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40), policy={"ledger": False}) as sites:
        sites.fit("y ~ group")
        with refused("binding"):
            sites.fit("y ~ group", sites="a,b,c")


def test_lifting_a_binding(tmp_path):
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40), home=tmp_path) as sites:
        sites.fit("y ~ group")
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40), home=tmp_path) as sites:
        with refused("binding", "site b"):
            sites.fit("y ~ group", sites="a,b,c")
        operate(tmp_path, "b", "lift")
        assert sites.fit("y ~ group", sites="a,b,c").n == 130
    assert "lifted" in operate(tmp_path, "b", "audit", "show").lower()


def test_lifting_lets_a_small_site_join_later(tmp_path):
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40), home=tmp_path) as sites:
        sites.fit("y ~ group", sites="a,b,c")
        with refused("cells", "site d", "operators of a, b, c", "fedfit-site lift"):
            sites.fit("y ~ group")
        for site in "abc":
            operate(tmp_path, site, "lift")
        assert bindings(sites.fit("y ~ group")) == [("bd", ["group"])]


def test_a_dry_run_shows_a_binding_and_records_nothing(tmp_path, tap):
    passed = tap()
    with fedfit.rehearse(with_rare_level(50, 20, 60, 40), home=tmp_path) as sites:
        for _ in range(4):
            assert bindings(sites.fit("y ~ group", dry_run=True)) == [("bd", ["group"])]
    assert ledger(tmp_path) == []
    assert {reply.WhichOneof("kind") for _, _, reply in passed} == {"opened", "accepted"}


@pytest.mark.parametrize(
    ("formula", "rule"), [("y ~ mark", "cells"), ("y ~ factor(mark)", "level names"), ("ill ~ huge", "share")]
)
def test_a_refused_study_leaves_nothing_in_any_ledger(tmp_path, formula, rule):
    tables = {name: table.assign(mark=0.0, huge=table.x) for name, table in consortium(30, 30, 30).items()}
    tables["c"].loc[0, ["mark", "huge"]] = 1, 1e4
    with fedfit.rehearse(tables, home=tmp_path) as sites, refused(rule, "site c"):
        sites.fit(formula, family="binomial" if formula.startswith("ill") else None)
    assert ledger(tmp_path) == []


def test_two_sites_are_unmasked_and_judged_alone():
    with fedfit.rehearse(with_rare_level(50, 60, 40)) as sites:
        with refused("cells", "site c", "judged alone", "nothing is masked"):
            sites.fit("y ~ group", sites="b,c")
        assert sites.fit("y ~ x", sites="b,c").to_dict()["masked"] is False
        assert sites.fit("z ~ group").to_dict()["masked"] is True


def test_a_method_that_shows_each_site_is_judged_alone(depart):
    depart(needs=Needs(matrices=True, each=True))
    with fedfit.rehearse(with_rare_level(50, 60, 40)) as sites, refused("cells", "judged alone", "--method newton"):
        sites.fit("y ~ group")


def test_a_term_that_crosses_site_is_judged_alone():
    tables = with_rare_level(50, 60, 40)
    tables["c"].loc[:1, "z"] = tables["a"].loc[:4, "z"] = np.nan
    with fedfit.rehearse(tables, policy=PATIENT) as sites:
        with refused("cells", "site c", "crosses `site`"):
            sites.fit("y ~ site * group")
        with refused("ledger", "`number > 1047`"):
            sites.fit("y ~ site:pmax(number, 1047)")
        assert sites.fit("y ~ site * x").n == 150
        assert sites.fit("y ~ site + group").n == 150
        with refused("ledger", "site c"):
            sites.fit("y ~ site * z")


def test_a_site_with_nearly_all_the_rows_cannot_hide_the_rest():
    with fedfit.rehearse(consortium(100, 4, 5)) as sites:
        with refused("rows outside", "site a", "fit this site alone"):
            sites.fit("y ~ x")
        assert sites.fit("y ~ x", sites="a").n == 100
    with fedfit.rehearse(consortium(100, 5, 5)) as sites:
        assert sites.fit("y ~ x").n == 110
