"""From stand-ins to real sites, on one approval."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fedfit
from tests.deployment.processes import until
from tests.deployment.tables import FORMULA, NAMES, table

EXAMPLES = Path(__file__).parents[2] / "examples"
WAITS = "fedfit-site approve"
SCRIPT = """
describe --list
describe age,sex,stage,smoker,bmi,sbp --by died --name table-1
fit "died ~ age" --family binomial
fit "died ~ sex" --family binomial
fit "died ~ stage" --family binomial
fit "died ~ age + sex" --family binomial --name small
fit "died ~ age + sex + stage + smoker + bmi" --family binomial --name main
fit "died ~ age + sex + stage + site" --family binomial
fit "died ~ age + stage" --family binomial --subset 'sex == "male"'
fit "died ~ age + stage" --family binomial --subset 'sex == "female"'
fit "visits ~ age + stage + offset(log(years))" --family poisson --se robust
fit "Surv(years, died) ~ age + stage + strata(site)" --family cox
fit "cost ~ age + stage" --family gamma --link log
fit "sbp ~ age + sex" --family quantile --tau 0.5
fit "died ~ age + sex + stage + sbp" --family binomial --penalty lasso --lambda cv
compare "sbp ~ age + sex"
heterogeneity main
validate main
validate main --leave-one-out
"""


@pytest.fixture
def real(empty, command):
    """The example tables, with their dictionary published."""
    for name in NAMES:
        empty.add_site(name, trust=(), table=EXAMPLES / "sites" / f"{name}.csv")
    command("fedfit-site", "publish", EXAMPLES / "dictionary.toml", "--home", empty.folder / "north")
    return empty


def approvals(cluster):
    return [sum(each.event == "approved" for each in cluster.entries(name)) for name in NAMES]


def test_a_script_of_commands_runs_after_one_approval(real, command, operator, tmp_path):
    def script(*where):
        lines = SCRIPT.strip().splitlines()
        return [json.loads(command("fedfit", *shlex.split(each), *where, "--json").out) for each in lines]

    operator("dictionary", "--out", dictionary := tmp_path / "dictionary.toml")
    command("fedfit", "simulate", dictionary, "--sites", "a,b,c", "--rows", 300, "--out", tmp_path / "stand-ins")
    script("--data", tmp_path / "stand-ins", "--home", tmp_path / "draft")
    command("fedfit", "plan", "--home", tmp_path / "draft", "--out", plan := tmp_path / "plan.toml")
    proposal = operator("propose", plan, "--purpose", "Mortality by stage", "--detach").out.strip()
    for name in NAMES:
        until(lambda name=name: real.pending(name))
        review = command("fedfit-site", "pending", "--home", tmp_path / name).out
        assert "a plan of 19 studies, for: Mortality by stage" in review and "Flags:        none" in review
        assert real.releases(name) == []
        command("fedfit-site", "approve", proposal, "--home", tmp_path / name)
    assert "19 of the plan's 19" in operator("show", proposal).out

    results = script("--home", real.home)
    rows = pd.concat(pd.read_csv(EXAMPLES / "sites" / f"{name}.csv") for name in NAMES)
    pooled = smf.logit("died ~ age + sex", rows).fit(disp=0).params
    assert sorted(each["estimate"] for each in results[5]["coefficients"]) == pytest.approx(sorted(pooled))
    assert all(each["rounds"] > 0 for each in results) and approvals(real) == [1, 1, 1]
    real.await_progress(operator("fit", "died ~ smoker", "--detach").out.strip(), WAITS)


def paper(sites, dictionary):
    options = {"family": "binomial", "dictionary": dictionary, "complete": "bmi,smoker"}
    results = [sites.describe("age,sex,stage,bmi,smoker", by="died", dictionary=dictionary)]
    terms = ["age", "sex", "stage", "bmi", "smoker"]
    results += [sites.fit(f"died ~ {term}", **options) for term in terms]
    results += [sites.fit(f"died ~ {' + '.join(terms[:count])}", **options) for count in (2, 3, 4, 5)]
    main = results[-1]
    results += [sites.fit("died ~ age + sex", subset=f'stage == "{each}"', **options) for each in ("I", "II", "III")]
    return [*results, sites.heterogeneity(main), sites.validate(main), sites.validate(main, leave_one_out=True)]


def test_a_python_script_runs_after_one_approval(real, tmp_path):
    dictionary = real.operator.dictionary().dictionary
    fedfit.simulate(dictionary, sites=NAMES, out=tmp_path / "stand-ins")
    with fedfit.rehearse(tmp_path / "stand-ins") as draft:
        paper(draft, dictionary)
        draft.plan(out=tmp_path / "plan.toml")
    real.approve(proposal := real.operator.propose(tmp_path / "plan.toml", purpose="A paper", detach=True))
    assert real.operator.show(proposal).held == []
    results = paper(real.operator, dictionary)
    assert len(results) == 16 and len({each.n for each in results[:10]}) == 1 and approvals(real) == [1, 1, 1]


def propose(cluster, text, reason=None, **options):
    (path := cluster.folder / "plan.toml").write_text(f"format = 1\n{text}")
    cluster.approve(proposal := cluster.operator.propose(path, detach=True, **options), reason=reason)
    return cluster.operator.show(proposal)


def entries(**formulas):
    return "\n".join(f'[[study]]\nname = "{name}"\nformula = "{each}"' for name, each in formulas.items())


def with_missing(cluster, **rows):
    for name, count in rows.items():
        frame = table(name)
        frame.loc[: count - 1, "age"] = None
        frame.to_csv(cluster.folder / "tables" / f"{name}.csv", index=False)


def test_an_entry_one_row_away_is_held_and_the_rest_run(ungranted, north):
    with_missing(ungranted, north=1)
    approval = propose(ungranted, entries(crude="visits ~ sex", adjusted="visits ~ sex + age", last="visits ~ died"))
    assert approval.held == ["adjusted"] and "beside the entry `crude`" in approval.summary()
    for _ in range(2):
        assert [ungranted.operator.fit(each).n for each in ("visits ~ died", "visits ~ sex")] == [450, 450]
        with pytest.raises(fedfit.Refused, match=r"(?s)`adjusted`.*held.*`crude`.*`complete`") as caught:
            ungranted.operator.fit("visits ~ sex + age")
        assert caught.value.by == {"north": "held"}
    (held,) = ungranted.pending("north")
    assert "needs --reason" in north("approve", held, status=2).err
    north("approve", held, "--reason", "The ethics board accepts it.")
    assert ungranted.operator.fit("visits ~ sex + age").n == 449


def test_grouped_models_run_under_a_plan_and_a_cap_that_drops_one_row_is_held(ungranted):
    for name in NAMES:
        patients = [each // 3 for each in range(150)] + [0] * (name == "north")
        table(name, len(patients)).assign(id=patients).to_csv(ungranted.folder / "tables" / f"{name}.csv", index=False)
    plan = [
        entries(clustered="visits ~ age") + '\ncluster = "id"',
        entries(capped="visits ~ age + (1 | id)") + "\nmost_rows = 3",
        entries(by_site="visits ~ poly(age, 2) + (1 | site)"),
    ]
    assert propose(ungranted, "\n".join(plan)).held == ["capped"]
    assert ungranted.operator.fit("visits ~ age", cluster="id").n == 451
    assert ungranted.operator.fit("visits ~ poly(age, 2) + (1 | site)").converged


def test_complete_mends_a_clash(ungranted):
    with_missing(ungranted, north=1)
    plan = f'{entries(crude="visits ~ sex")}\ncomplete = ["age"]\n{entries(adjusted="visits ~ sex + age")}'
    assert propose(ungranted, plan).held == []


def test_replacing_a_plan_is_flagged_once_it_has_given_answers(ungranted):
    with_missing(ungranted, north=1)
    clashing, mended = (f"{entries(crude='visits ~ 1')}\n{each}" for each in ("", 'complete = ["age"]'))
    assert propose(ungranted, f"{clashing}\n{entries(adjusted='visits ~ age')}").held == ["adjusted"]
    assert propose(ungranted, f"{mended}\n{entries(adjusted='visits ~ age')}", fresh=True).held == []
    assert ungranted.operator.fit("visits ~ 1", complete="age").n == 449
    with pytest.raises(fedfit.BadInput, match="It replaces the plan"):
        propose(ungranted, clashing, fresh=True)


def test_a_result_says_where_its_rows_are_frozen(ungranted, north):
    propose(ungranted, entries(main="visits ~ age"))
    assert "those frozen for the plan" in ungranted.operator.fit("visits ~ age").summary()
    north("trust", "operator")
    mixed = ungranted.operator.fit("visits ~ age")
    assert mixed.to_dict()["frozen"] is None and "frozen for the plan at east, south" in mixed.summary()


def test_row_sets_are_judged_on_the_pooled_rows(ungranted):
    with_missing(ungranted, north=1, east=1, south=1)
    assert propose(ungranted, entries(crude="visits ~ sex", adjusted="visits ~ sex + age")).held == []
    assert ungranted.operator.fit("visits ~ sex + age").n == 447


def test_trust_skips_the_judging_of_a_plan(cluster):
    with_missing(cluster, north=1)
    assert [cluster.operator.fit(each).n for each in ("visits ~ sex", "visits ~ sex + age")] == [450, 449]


def test_an_amendment_shows_only_what_is_new_and_is_judged_beside_the_plan(ungranted, north):
    with_missing(ungranted, north=1)
    propose(ungranted, entries(crude="visits ~ sex"))
    ungranted.await_progress(study := ungranted.operator.submit("visits ~ age"), "each of")
    review = north("pending").out
    assert "visits ~ age" in review and "visits ~ sex" not in review and "adds to the plan" in review
    ungranted.approve(study)
    with pytest.raises(fedfit.Refused, match="`crude`"):
        ungranted.operator.result(study)
    assert len(json.loads(north("grants", "--json").out)["grants"]) == 1


def test_a_plan_runs_on_frozen_rows_until_fresh_ones_are_approved(ungranted, north):
    plan = entries(main="visits ~ age")
    propose(ungranted, plan)
    first = ungranted.operator.fit("visits ~ age")
    table("north", 170).to_csv(ungranted.folder / "tables" / "north.csv", index=False)
    ungranted.stop_site("north")
    ungranted.start_site("north")
    again = ungranted.operator.fit("visits ~ age")
    assert (again.n, again.estimates.tolist()) == (450, first.estimates.tolist())
    propose(ungranted, plan, "The yearly refresh.", fresh=True)
    flags = {name: [e.fields["flags"] for e in ungranted.entries(name) if e.event == "approved"] for name in NAMES}
    assert [name for name in NAMES if "table has changed" in "".join(flags[name][-1])] == ["north"]
    assert ungranted.operator.fit("visits ~ age").n == 470
    assert len(list((ungranted.folder / "north" / "plans").iterdir())) == 1
    north("withdraw", "operator")
    assert list((ungranted.folder / "north" / "plans").iterdir()) == []


def test_a_lost_snapshot_is_never_replaced_by_fresh_rows(ungranted):
    propose(ungranted, entries(main="visits ~ age"))
    ungranted.stop_site("north")
    shutil.rmtree(ungranted.folder / "north" / "plans")
    ungranted.start_site("north")
    with pytest.raises(fedfit.BadInput, match="propose --fresh"):
        ungranted.operator.fit("visits ~ age")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_no_copy_holds_a_column_that_is_not_served(empty, tmp_path, suffix):
    frame = table("north").assign(name=[f"Secret Person {row}" for row in range(150)])
    frame.to_csv(tmp_path / "north.csv", index=False)
    frame.to_parquet(tmp_path / "north.parquet", compression=None)
    empty.add_site("north", trust=(), table=tmp_path / f"north.{suffix}", columns="died,age,sex")
    empty.approve(study := empty.submit())
    assert empty.operator.result(study).n == 150
    copies = [each for folder in ("spool", "plans") for each in (tmp_path / "north" / folder).rglob("*")]
    assert sum(each.stat().st_size > 1000 for each in copies if each.is_file()) >= 2
    assert not any(b"Secret Person" in each.read_bytes() for each in copies if each.is_file())


def test_alternatives_optional_terms_and_open_numbers(ungranted, north):
    plan = """
        [[study]]
        formula = "visits ~ age"
        family = { any_of = ["poisson", "gaussian"] }
        optional = ["sex", "pmin(age, ?60)"]
        [[study]]
        formula = "visits ~ age + sex"
        penalty = "lasso"
        lambda = "?"
    """
    propose(ungranted, plan)
    for formula, options in [
        ("visits ~ age", {}),
        ("visits ~ age + sex", {"family": "poisson", "link": "log"}),
        ("visits ~ age + pmin(age, 57.5) + sex", {}),
        ("visits ~ age + sex", {"penalty": "lasso", "lambda_": 0.0123}),
    ]:
        assert ungranted.operator.fit(formula, **options).n == 450
    for formula, options in [
        ("visits ~ sex", {}),
        ("visits ~ age + died", {}),
        ("visits ~ age + pmax(age, 60)", {}),
        ("visits ~ age", {"family": "gamma"}),
        ("visits ~ age + sex", {"penalty": "lasso", "lambda_": "path"}),
    ]:
        ungranted.await_progress(ungranted.operator.submit(formula, **options), WAITS)
    review = "".join(next(each for each in ungranted.entries("north") if each.event == "approved").fields["review"])
    assert "with or without sex, pmin(age, ?60)" in review and "lambda ?" in review and "Left open" in review


def test_a_denied_plan_grants_nothing(ungranted, north):
    (path := ungranted.folder / "plan.toml").write_text(f"format = 1\n{entries(main=FORMULA)}")
    ungranted.approve(proposal := ungranted.operator.propose(path, detach=True), ["east", "south"])
    until(lambda: ungranted.pending("north"))
    north("deny", proposal)
    with pytest.raises(fedfit.Refused, match="denied"):
        ungranted.operator.show(proposal)
    ungranted.await_progress(ungranted.operator.submit(FORMULA), "north is waiting")
    assert not any(ungranted.releases(name) for name in NAMES)
