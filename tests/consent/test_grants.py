"""Nothing that depends on rows leaves without a grant."""

import json
import shlex
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import fedfit
from fedfit_client.settings_file import update_settings
from tests.deployment.processes import until
from tests.deployment.tables import FORMULA, NAMES, assert_pooled
from tests.logs import answers_in

WAITS = "fedfit-site approve"


def test_without_a_grant_every_command_waits_and_no_site_reads_a_row(cluster, operator):
    fit = cluster.fit()["study"]
    for name in NAMES:
        with cluster.office(name) as office:
            office.withdraw("operator")
        cluster.stop_site(name)
        cluster.start_site(name)
    before = {name: len(answers_in(cluster.folder / name)) for name in NAMES}
    for words in (
        ["fit", FORMULA],
        ["fit", FORMULA, "--dry-run"],
        ["compare", FORMULA],
        ["describe"],
        ["describe", "--list"],
        ["validate", fit],
        ["validate", fit, "--leave-one-out"],
        ["heterogeneity", fit],
    ):
        cluster.await_progress(study := operator(*words, "--detach").out.strip(), "each of east, north, south")
        assert f"{WAITS} {study}" in operator("studies").out
        operator("cancel", study)
    for name in NAMES:
        answers = answers_in(cluster.folder / name)[before[name] :]
        assert len(answers) == 8 and {each.entry.fields["decision"] for each in answers} == {"waiting"}
        assert cluster.daemons[name].site._served == {}


def test_the_analyst_is_told_who_must_do_what(ungranted, caplog):
    with ThreadPoolExecutor(1) as waiter:
        fit = waiter.submit(ungranted.operator.result, study := ungranted.submit(timeout=0.2))
        until(lambda: f"{WAITS} {study}" in caplog.text)
        ungranted.approve(study, ["east", "north"])
        until(lambda: "no timeout: south is waiting" in caplog.text)
        assert all(each.site._served == {} for each in ungranted.daemons.values())
        ungranted.approve(study, ["south"])
        assert_pooled(fit.result().to_dict())


def test_an_approved_study_runs_as_often_as_asked_for_that_analyst_alone(ungranted):
    ungranted.approve(study := ungranted.submit())
    ungranted.operator.result(study)
    assert_pooled(ungranted.fit(name="again", purpose="a check", level=0.9, timeout=20))
    ungranted.await_progress(ungranted.submit(se="robust"), WAITS)
    ungranted.await_progress(ungranted.submit(sites="east,north"), WAITS)
    ungranted.join("ada", analyst=True)
    with fedfit.connect(ungranted.folder / "ada") as ada:
        ungranted.await_progress(ada.submit(FORMULA, family="binomial"), WAITS)


def test_names_and_a_published_dictionary_need_no_grant(ungranted, north, operator, tmp_path):
    (path := tmp_path / "own.toml").write_text(
        'version = 1\n[columns.age]\ntype = "number"\nrange = [18, 99]\n[columns.hiv]\ntype = "logical"'
    )
    assert "fedfit-site publish" in operator("dictionary", "--out", tmp_path / "none.toml", status=2).err
    north("publish", path)
    listed = json.loads(operator("dictionary", "--out", tmp_path / "read.toml", "--json").out)
    assert (listed["columns"]["east"], listed["published_by"]) == (["died", "visits", "age", "sex"], ["north"])
    assert "range = [18, 99]" in (tmp_path / "read.toml").read_text()
    assert ungranted.releases("north") == []


def test_the_log_says_who_approved_and_why(ungranted, north):
    ungranted.await_progress(study := ungranted.submit(subset="age > 70 | age < 60"), "each of")
    assert 'uses "or"' in north("pending").out
    assert "needs --reason" in north("approve", study, status=2).err
    assert "still waits" in north("approve", "--all").out
    north("approve", study, "--by", "Dr Okafor", "--reason", "protocol 7")
    (approval,) = (each.fields for each in ungranted.entries("north") if each.event == "approved")
    assert (approval["by"], approval["reason"], approval["analyst"]) == ("Dr Okafor", "protocol 7", "operator")
    assert FORMULA in "".join(approval["review"])
    assert json.loads(north("grants", "--json").out)["grants"][0]["by"] == "Dr Okafor"


def test_withdrawal_stops_a_running_study_and_later_ones_wait(cluster, north, monkeypatch):
    gate = cluster.daemons["north"]._gate
    answer = gate.answer

    def withdraw_first(envelope):
        if envelope.request.round == 4:
            with cluster.office("north") as office:
                office.withdraw("trust-operator")
        return answer(envelope)

    with monkeypatch.context() as patch, pytest.raises(fedfit.Refused, match="its grant has ended"):
        patch.setattr(gate, "answer", withdraw_first)
        cluster.fit()
    assert max(each.fields["round"] for each in cluster.releases("north")) == 3
    assert "No grant" in north("grants").out
    cluster.await_progress(cluster.submit(), WAITS)


def test_trust_ends(cluster, north):
    north("trust", "operator", "--days", 1.5 / 86400)
    assert_pooled(cluster.fit())
    time.sleep(1.5)
    cluster.await_progress(study := cluster.submit(), "north is waiting for its operator")
    north("trust", "operator")
    assert_pooled(cluster.operator.result(study).to_dict())
    assert "No study" in north("pending").out


def test_a_plan_ends_after_180_days(ungranted, monkeypatch):
    ungranted.approve(study := ungranted.submit())
    ungranted.operator.result(study)
    with ungranted.office("north") as office:
        (plan,) = office.desk.grants()
    assert plan.ends - plan.given == pytest.approx(180 * 86400)
    monkeypatch.setattr("fedfit_client.desk.time", type("Later", (), {"time": lambda: plan.ends + 1}))
    ungranted.await_progress(ungranted.submit(), WAITS)


def test_strict_forbids_trust_and_open_trusts_everyone(cluster, north):
    cluster.stop_site("north")
    cluster.start_site("north", "strict")
    assert "forbids trust" in north("trust", "operator", status=2).err
    cluster.await_progress(study := cluster.submit(), WAITS)
    cluster.operator.cancel(study)
    north("withdraw", "operator")
    cluster.stop_site("north")
    cluster.start_site("north", "open")
    assert_pooled(cluster.fit())


def test_analysts_limits_every_grant(cluster, tmp_path):
    (tmp_path / "policy.toml").write_text('analysts = ["ada"]')
    cluster.stop_site("north")
    cluster.start_site("north", str(tmp_path / "policy.toml"))
    with pytest.raises(fedfit.Refused) as caught:
        cluster.fit()
    assert caught.value.by == {"north": "analysts"}


def test_a_rehearsal_grants_everything_under_any_policy(operator, ungranted, tmp_path):
    with fedfit.rehearse(tmp_path / "tables", policy="strict") as sites:
        assert_pooled(sites.fit(FORMULA, family="binomial").to_dict())


def test_the_notifying_command_reads_the_first_line_as_text(ungranted, north, tmp_path):
    ungranted.stop_site("north")
    update_settings(tmp_path / "north", None, None, None, f"cat >> {shlex.quote(str(tmp_path / 'mail'))}")
    ungranted.start_site("north")
    purpose = f"$(touch {tmp_path}/ran)\x1b[2J"
    ungranted.await_progress(ungranted.submit(purpose=purpose), "each of")
    until(lambda: (tmp_path / "mail").exists() and (tmp_path / "mail").read_text())
    assert (tmp_path / "mail").read_text().splitlines() == north("pending").out.splitlines()[:1]
    assert "\x1b" not in north("pending").out and not (tmp_path / "ran").exists()


def test_a_mistyped_column_does_not_trouble_the_operator(empty, north):
    empty.add_site("north", trust=())
    empty.stop_site("north")
    update_settings(empty.folder / "north", None, "died,age", None)
    empty.start_site("north")
    with pytest.raises(fedfit.BadInput, match="Did you mean `age`"):
        empty.operator.fit("died ~ agee")
    with pytest.raises(fedfit.BadInput, match="Did you mean `age`"):
        empty.operator.describe("agee")
    assert "No study" in north("pending").out


def test_the_statement(ungranted, north, tmp_path):
    ungranted.approve(study := ungranted.submit(purpose="<script>alert(1)</script>"), reason="<b>protocol</b>")
    ungranted.operator.result(study)
    ungranted.await_progress(waiting := ungranted.submit(se="robust"), "each of")
    north("statement", "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    outflows = page.partition("What has left")[2].split("<tr>")
    ran, waits = (next(row for row in outflows if id in row) for id in (study, waiting))
    assert "masked numbers" in ran and "not masked" not in ran and "nothing" in waits
    assert "north.csv" in page and "can still work out" in page and "What is not protected" in page
    assert "<script" not in page and "<b>" not in page and "&lt;b&gt;protocol" in page


def test_the_statement_tells_when_a_masked_total_shows_the_sites_own_sums(cluster, north, tmp_path):
    studies = [cluster.operator.describe("age", by_site=True), cluster.operator.fit("age ~ site")]
    north("statement", "--out", tmp_path / "page.html")
    rows = (tmp_path / "page.html").read_text().split("<tr>")
    assert all("own sums can be read" in next(row for row in rows if each.study in row) for each in studies)
    assert any("all, which are now: died, visits, age, sex" in row for row in rows)


def test_a_study_cancelled_while_it_is_tried_again_does_not_begin_anew(ungranted):
    daemon, study = ungranted.daemons["north"], ungranted.submit()
    ungranted.await_progress(study, "each of east, north, south")
    retried, answer = threading.Event(), daemon._gate.answer

    def overtaken(envelope):
        retried.set()
        until(lambda: study in daemon._ended)
        time.sleep(0.1)
        return answer(envelope)

    daemon._gate.answer = overtaken
    retry = daemon._workers.submit(daemon._handle, daemon._waiting[study].envelope)
    retried.wait()
    ungranted.operator.cancel(study)
    retry.result()
    until(lambda: not daemon.site.desk.pending())
    assert len(answers_in(ungranted.folder / "north")) == 1
