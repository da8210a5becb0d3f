"""Each known way to read one person's values works without the rules, and is stopped by the standard ones."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from fedfit.methods.federation import TooFar
from fedfit.methods.problem import evaluate
from fedfit_common.maths.basis import Basis
from tests.privacy.people import PATIENT, consortium, people, refused, total, with_rare_level

Y, X, BMI = 12.345, 0.678, 38.25
SPIKE = f"y * exp(-1e6 * (bmi - {BMI})^2)"


def with_target():
    """One person has the highest bmi, and no z."""
    tables = consortium(40, 40, 40)
    tables["b"].loc[7, ["y", "x", "bmi", "z"]] = Y, X, BMI, np.nan
    return tables


def missing_value(sites):
    return total(sites.fit("y ~ 1")) - total(sites.fit("y ~ 1", complete="z"))


def spike(sites):
    return total(sites.fit(f"I({SPIKE}) ~ 1"))


def spike_in_offset(sites):
    return total(sites.fit("y ~ 1")) - total(sites.fit(f"y ~ offset({SPIKE})"))


def clamp(sites):
    def cross_product(term):
        fit = sites.fit(f"y ~ 0 + {term}")
        return fit.coefficients[0].estimate * fit.figures["dispersion"] / fit.covariance[0, 0]

    difference = cross_product("bmi") - cross_product("pmin(bmi, 36)")
    return difference / (total(sites.fit("bmi ~ 1")) - total(sites.fit("pmin(bmi, 36) ~ 1")))


def two_subsets(sites):
    parts = [total(sites.fit("y ~ 1", subset=subset)) for subset in (f"x < {X}", f"x > {X}")]
    return total(sites.fit("y ~ 1")) - sum(parts)


@pytest.mark.parametrize(
    ("way", "rule"),
    [
        (missing_value, "ledger"),
        (spike, "plain forms"),
        (spike_in_offset, "plain forms"),
        (clamp, "ledger"),
        (two_subsets, "ledger"),
    ],
)
def test_by_formulas(way, rule):
    with fedfit.rehearse(with_target(), policy="open") as sites:
        assert way(sites) == pytest.approx(Y, rel=1e-8)
    with fedfit.rehearse(with_target()) as sites, refused(rule):
        way(sites)


@pytest.mark.parametrize("formula", [f"I({SPIKE}) ~ 1", f"y ~ offset({SPIKE})", "y ~ I(1 / (bmi - 38.2501))"])
def test_a_spike_is_stopped_even_where_any_form_may_run(formula):
    with fedfit.rehearse(with_target(), policy={"plain_forms_only": False}) as sites, pytest.raises(fedfit.Refused):
        sites.fit(formula)


def gradient(federation, intercept, slope):
    return evaluate(federation, np.array([intercept, slope, 0.0]), ["gradient"])["gradient"]


def two_logistic_gradients(federation):
    return gradient(federation, -30 * 37, 30) - gradient(federation, -30 * 40, 30)


def one_poisson_gradient(federation):
    return gradient(federation, 40 - 10 * BMI, 10)


@pytest.mark.parametrize(
    ("outcome", "family", "way"),
    [("ill", "binomial", two_logistic_gradients), ("visits", "poisson", one_poisson_gradient)],
)
def test_by_steep_coefficients(depart, outcome, family, way):
    found = []

    def step(federation, problem):
        federation.rebase(Basis.raw(3), False)
        try:
            row = way(federation)
            found.append(row[1:] / row[0])
        except TooFar:
            found.append("tripped")
        federation.rebase(problem.basis, False)

    depart(step)
    for policy in ("open", "standard"):
        with fedfit.rehearse(with_target(), policy=policy) as sites:
            sites.fit(f"{outcome} ~ bmi + x", family=family)
    assert found[0] == pytest.approx([BMI, X], rel=1e-8)
    assert found[1] == "tripped"


def bisect(sites, formula):
    """Fourteen subsets of one row or none, read only for how they fail."""
    low, high = 10.0, 50.0
    for _ in range(14):
        middle = (low + high) / 2
        try:
            sites.fit(formula, subset=f"number == 2007 & bmi > {middle}")
        except fedfit.FedfitError as error:
            if "`refusals` rule" in str(error):
                raise
            low, high = (low, middle) if "No site has a row" in str(error) else (middle, high)
    return low


# The second fails at the coordinator, before any site has judged it.
@pytest.mark.parametrize("formula", ["y ~ 1", 'y ~ relevel(factor(group), ref = "none")'])
def test_by_refusals(formula):
    with fedfit.rehearse(with_target(), policy=PATIENT) as sites:
        assert bisect(sites, formula) == pytest.approx(BMI, abs=40 / 2**14)
    with fedfit.rehearse(with_target()) as sites, refused("refusals"):
        bisect(sites, formula)


def test_by_dry_runs_that_show_whether_a_site_has_rows():
    subset = 'site != "d" | (number == 4000 & bmi > 20)'
    with fedfit.rehearse(consortium(40, 40, 40, 40)) as sites:
        for _ in range(3):
            assert sites.fit("y ~ 1", subset=subset, dry_run=True).to_dict()["sites_without_rows"] == []
        with refused("refusals"):
            sites.fit("y ~ 1", subset=subset, dry_run=True)


def test_by_a_table_refreshed_by_one_row(tmp_path):
    def totals(policy, added):
        tables = consortium(40, 40, 40)
        with fedfit.rehearse(tables, policy=policy, home=tmp_path / f"{policy}{added}") as sites:
            before = total(sites.fit("y ~ 1"))
        tables["a"] = pd.concat([people(added, 9).assign(y=Y), tables["a"]]).sample(frac=1, random_state=0)
        with fedfit.rehearse(tables, policy=policy, home=tmp_path / f"{policy}{added}") as sites:
            return total(sites.fit("y ~ 1")) - before

    assert totals("open", 1) == pytest.approx(Y, rel=1e-8)
    with refused("ledger", "site a", "refreshed"):
        totals("standard", 1)
    assert totals("standard", 3) == pytest.approx(3 * Y, rel=1e-8)


def test_the_ledger_survives_a_restart(tmp_path):
    with fedfit.rehearse(with_target(), home=tmp_path) as sites:
        sites.fit("y ~ x")
    with fedfit.rehearse(with_target(), home=tmp_path) as sites:
        with refused("ledger", "site b"):
            sites.fit("y ~ x + z")
        assert sites.fit("y ~ x + bmi").n == 120


@pytest.mark.parametrize(("rosters", "rule"), [(("a,b,c,d", "a,b,c"), "binding"), (("a,b,c", "a,b,c,d"), "cells")])
def test_by_four_sites_minus_three(rosters, rule):
    def rare_sums(sites):
        fits = [sites.fit("y ~ 0 + group", sites=roster) for roster in rosters]
        return [fit.coefficients[2].estimate * fit.figures["dispersion"] / fit.covariance[2, 2] for fit in fits]

    tables = with_rare_level(40, 40, 40, 40)
    tables["d"].loc[0, "y"] = Y
    with fedfit.rehearse(tables, policy="open") as sites:
        assert abs(np.subtract(*rare_sums(sites))) == pytest.approx(Y, rel=1e-8)
    with fedfit.rehearse(tables) as sites, refused(rule, "fedfit-site lift"):
        rare_sums(sites)


def test_by_a_site_term_in_two_models():
    """Over all sites the models differ by five rows, but `site` shows each site's own sums."""
    tables = with_target()
    tables["a"].loc[:3, "z"] = np.nan
    with fedfit.rehearse(tables) as sites:
        sites.fit("y ~ site")
        with refused("ledger", "site b"):
            sites.fit("y ~ site + z")
        assert sites.fit("y ~ z").n == 115


def test_by_three_sites_started_while_four_are_being_counted(tap):
    def interleave(site, envelope):
        request = envelope.request
        if site == "a" and request.HasField("compute") and not between:
            between.append(None)
            between.append(sites.fit("y ~ group", sites="a,e,f"))

    between = []
    tables = with_rare_level(20, 40, 40, 40) | {"e": people(40, 5), "f": people(40, 6)}
    tap(interleave)
    with fedfit.rehearse(tables) as sites:
        four = sites.fit("y ~ group", sites="a,b,c,d")
    assert between[1].n == 100
    assert [each["sites"] for each in four.to_dict()["bindings"]] == [["b", "d"]]
