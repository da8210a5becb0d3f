import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fedfit
from benchmarks.rare_groups import error_of_recovery, with_one_odd_patient
from fedfit.simulation import Simulation
from tests.groups.patients import all_rows, visits
from tests.tables_for_fits import errors, estimates, write_sites

SITES = visits()


def served(tmp_path, settings, sites=SITES):
    for name in sites:
        (write_sites({name: sites[name]}, tmp_path / "sites") / f"{name}.toml").write_text(settings)
    return fedfit.rehearse(tmp_path / "sites")


@pytest.mark.parametrize("odd", ["size", "pattern"])
def test_totals_would_show_the_one_odd_patient_so_they_are_refused(odd):
    sites, formula = with_one_odd_patient(odd, classes=3, seed=0)
    assert error_of_recovery(sites, formula) < 1e-3
    with pytest.raises(fedfit.Refused) as refusal:
        Simulation(sites, formula, policy="standard").fit()
    assert set(refusal.value.by.values()) == {f"group {odd}s"}


def test_a_site_can_allow_rare_patterns_and_many_patterns_hide_each_other():
    assert Simulation(*with_one_odd_patient("pattern", 3, 0), policy={"rare_patterns": True}).fit().converged
    sites, formula = with_one_odd_patient("pattern", 60, 0)
    assert Simulation(sites, formula, policy="standard").fit().converged
    assert error_of_recovery(sites, formula) > 1


@pytest.mark.parametrize(
    ("rows", "remedy", "options"),
    [
        (8, "most_rows", {}),
        (1, "fewest_rows", {}),
        (8, "most_rows", {"cluster": "id", "correlation": "exchangeable"}),
    ],
)
def test_the_remedy_that_a_refusal_names_works(rows, remedy, options):
    odd = SITES["s0"].head(rows).assign(id=999)
    sites, formula = SITES | {"s0": pd.concat([SITES["s0"], odd])}, "y ~ x" if options else "y ~ x + (1 | id)"
    with fedfit.rehearse(sites) as consortium:
        with pytest.raises(fedfit.Refused, match=f"--{remedy.replace('_', '-')} N"):
            consortium.fit(formula, **options)
        fit = consortium.fit(formula, **options, **{remedy: 5 if rows > 5 else 3})
        assert consortium.fit("y ~ x", cluster="id").n == len(all_rows(sites))
    trimmed = SITES | {"s0": pd.concat([SITES["s0"], odd.head(5 * (rows > 5))])}
    assert_allclose(estimates(fit), estimates(Simulation(trimmed, formula, **options).fit()), rtol=1e-7)


def test_a_size_that_is_rare_at_each_site_but_not_in_all_passes():
    sites = {name: pd.concat([each, each.head(8).assign(id=999)]) for name, each in SITES.items()}
    assert Simulation(sites, "y ~ x + (1 | id)", policy="standard").fit().converged


def test_rules_count_a_models_patients():
    sites = {name: each.assign(rare=(each.id == 2) & (name == "s0")) for name, each in SITES.items()}
    with pytest.raises(fedfit.Refused, match="cells"):
        Simulation(sites, "y ~ rare", policy="standard", cluster="id").fit()


def test_wards_are_not_people_if_the_table_says_so(tmp_path):
    sites = {name: each.assign(ward=np.sqrt(each.id + 2).astype(int)) for name, each in SITES.items()}
    with pytest.raises(fedfit.Refused, match="rows_are_people"):
        Simulation(sites, "y ~ x + (1 | ward)", policy="standard").fit()
    with served(tmp_path, "rows_are_people = true", sites) as consortium:
        assert consortium.fit("y ~ x + (1 | ward)").converged


def test_a_few_clusters_scores_never_leave(tmp_path):
    with served(tmp_path, 'person = "id"') as sites, pytest.raises(fedfit.Refused, match="each arm as one row"):
        sites.fit("y ~ x", cluster="arm")


def test_the_person_groups_rows_without_being_served(tmp_path):
    named = {name: each.assign(id="patient " + each.id.astype(str)) for name, each in SITES.items()}
    with served(tmp_path, 'columns = ["y", "x"]\nperson = "id"', named) as sites:
        fit, plain = sites.fit("y ~ x + (1 | id)"), sites.fit("y ~ x")
        assert "several rows" in plain.summary() and "several rows" not in fit.summary()
        assert "several rows" in sites.fit("y ~ x + (1 | site)").summary()
        listed = {"version": 1, "columns": {"id": {"type": "text", "missing": ["patient 1"]}}}
        derived = {"version": 1, "columns": {"first": {"type": "logical", "expression": 'id == "patient 1"'}}}
        for formula, options in [
            ("y ~ id + (1 | id)", {}),
            ("y ~ x + (1 | id)", {"subset": 'id != "patient 1"'}),
            ("y ~ x + (1 | id)", {"dictionary": listed}),
            ("y ~ first + (1 | id)", {"dictionary": derived}),
            ("y ~ x + (1 | arm)", {}),
        ]:
            with pytest.raises(fedfit.BadInput, match="among those served"):
                sites.fit(formula, **options)
    assert_allclose(errors(fit), errors(Simulation(SITES, "y ~ x + (1 | id)").fit()), rtol=1e-7)


@pytest.mark.parametrize(("random", "passes"), [("(1 | id)", True), ("(1 | site)", False)])
def test_a_random_site_effect_is_judged_like_a_site_term(random, passes):
    sites = SITES | {"tiny": SITES["s0"][SITES["s0"].id == 0].head(2 + passes)}
    if passes:
        assert Simulation(sites, f"y ~ arm + {random}", policy="standard").fit().converged
    else:
        with pytest.raises(fedfit.Refused, match="`site` term shows its own sums"):
            Simulation(sites, f"y ~ arm + {random}", policy="standard").fit()


def test_a_site_that_allows_only_newton_runs_no_mixed_model():
    with pytest.raises(fedfit.Refused, match="mixed"):
        Simulation(SITES, "y ~ x + (1 | id)", policy={"methods": ["newton"]}).fit()
