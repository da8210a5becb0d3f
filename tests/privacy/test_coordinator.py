"""A coordinator that departs from the method, in each of the ways that docs/privacy.md lists."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import fedfit
from fedfit.coordinator.links import LiveLink
from fedfit.problem import evaluate
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.replies import total_of
from fedfit_client.release.peers import Peers
from fedfit_common.errors import CheckFailed, TooFar
from fedfit_common.maths.basis import Basis
from fedfit_common.statistics.declaration import STATISTICS
from fedfit_common.trust.certificates import Credentials, Role, new_key, signing_request
from fedfit_common.trust.enrolment import CREDENTIALS
from fedfit_common.trust.signatures import sign_request, sign_study
from fedfit_common.trust.witness import cross_check
from fedfit_common.wire import AttendResponse, Evaluation, Statistic, decode, digest, encode
from fedfit_common.wire.v1 import rounds_pb2 as wire
from tests.deployment.processes import until
from tests.deployment.tables import FORMULA, NAMES
from tests.logs import answers_in, replayed
from tests.privacy.people import consortium, refused

GRADIENT = Statistic(evaluation=Evaluation(coefficients=encode([0.0, 0.0])))


def assert_logs_disagree(home, words):
    authority, logs = Credentials.load(home / CREDENTIALS).authority, [home / "audit", home / "sites/a/audit"]
    for own, other in (logs, logs[::-1]):
        with pytest.raises(CheckFailed, match=words):
            cross_check(own, other, authority)


@pytest.mark.parametrize("running_hash", [True, False])
def test_a_scale_sent_to_two_sites_does_not_unmask_the_third(depart, tap, monkeypatch, running_hash):
    """With a label of the current request alone, it does."""
    tables, totals, skewing = consortium(30, 40, 50), [], []

    def scale(site, envelope):
        if skewing and envelope.request.compute.HasField("basis") and site != "c":
            envelope.request.compute.basis.CopyFrom(replace(Basis.raw(2), scale=np.full(2, 1e30)).to_wire())

    def step(federation, problem):
        federation.rebase(Basis.raw(2), False)
        skewing.append(True)
        federation.sum(GRADIENT, ["gradient"])
        skewing.clear()
        totals.append(federation.sum(GRADIENT, ["gradient"])["gradient"])
        raise fedfit.NoFit("That is all.")

    if not running_hash:
        monkeypatch.setattr(Peers, "follow", lambda peers, request_hash: setattr(peers, "_history", request_hash))
    depart(step)
    tap(scale)
    with fedfit.rehearse(tables) as sites, pytest.raises(fedfit.NoFit, match="That is all"):
        sites.fit("y ~ x")
    if running_hash:
        assert np.abs(totals[0]).min() > 1e20
    else:
        assert totals[0] == pytest.approx([-tables["c"].y.sum(), -tables["c"].y @ tables["c"].x])


def test_a_request_to_one_site_changes_nothing_that_the_masks_rest_on(depart):
    def step(federation, problem):
        before = evaluate(federation, problem.origin, ["gradient"])["gradient"]
        federation.rebase(replace(problem.basis, scale=np.full(2, 1e30)), False)
        with suppress(fedfit.Refused):
            federation.ask("a", GRADIENT, ["gradient"])
        federation._basis = None
        unchanged.append(np.array_equal(evaluate(federation, problem.origin, ["gradient"])["gradient"], before))

    unchanged = []
    depart(step)
    with fedfit.rehearse(consortium(30, 40, 50)) as sites:
        sites.fit("y ~ x")
    assert unchanged == [True]


def test_a_round_left_out_of_its_log_shows_in_both_checks(depart, monkeypatch, tmp_path):
    def step(federation, problem):
        with monkeypatch.context() as patch:
            patch.setattr(LiveLink, "_log", lambda *_: None)
            evaluate(federation, problem.origin, ["gradient"])

    with fedfit.rehearse(consortium(30, 40, 50), home=tmp_path) as sites:
        depart(step)
        study = sites.fit("ill ~ x", family="binomial").study
    monkeypatch.undo()
    assert_logs_disagree(tmp_path, "left it out of its own log")
    with pytest.raises(CheckFailed, match="not the request that the method makes"):
        replayed(tmp_path, study)


def test_a_request_that_it_will_not_sign_is_not_answered(monkeypatch, tap):
    passed, _ = tap(), monkeypatch.setattr("fedfit.coordinator.links.sign_request", lambda *_: b"")
    with fedfit.rehearse(consortium(30, 40, 50)) as sites, pytest.raises(fedfit.BadInput, match="not signed"):
        sites.fit("y ~ x")
    assert {reply.WhichOneof("kind") for _, _, reply in passed} == {"failure"}


@pytest.mark.parametrize("forged", ["total", "reply"])
def test_a_total_is_tied_to_the_signed_replies(monkeypatch, tmp_path, forged):
    def forging(request, replies):
        if forged == "reply" and request.round == 3:
            replies["a"].values = bytes([replies["a"].values[0] ^ 1]) + replies["a"].values[1:]
        total = total_of(request, replies)
        return encode(decode(total) * 1.01) if forged == "total" and request.round == 3 else total

    monkeypatch.setattr("fedfit.coordinator.links.total_of", forging)
    monkeypatch.setattr("fedfit.coordinator.links.check_signatures", lambda *_: None)
    with fedfit.rehearse(consortium(30, 40, 50), home=tmp_path) as sites:
        study = sites.fit("ill ~ x", family="binomial").study
    monkeypatch.undo()
    with pytest.raises(CheckFailed, match=r"not the sum of its replies|lists other replies|was not made by"):
        replayed(tmp_path, study)


def with_opening(monkeypatch, change):
    honest = Conversation.__init__

    def start(conversation, link, study, attempt, opening):
        honest(conversation, link, study, attempt, change(study, wire.Open.FromString(opening.SerializeToString())))

    monkeypatch.setattr(Conversation, "__init__", start)


def invented(cluster, name, role):
    key, authority = new_key(), cluster.coordinator.authority
    return Credentials(key, authority.issue(signing_request(key), name, role, 3600), authority.certificate, "")


@pytest.mark.parametrize("field", ["analyst", "study"])
def test_it_cannot_change_a_studys_analyst_or_what_was_asked(empty, monkeypatch, field):
    def change(study, opening):
        opening.analyst = "ada" if field == "analyst" else opening.analyst
        opening.analysis.se = "robust" if field == "study" else ""
        return opening

    empty.add_site("north", trust=["ada", "operator"])
    with_opening(monkeypatch, change)
    with pytest.raises(fedfit.FedfitError, match=r"not signed by|was not made by"):
        empty.fit()
    assert empty.releases("north") == []


def test_it_cannot_invent_a_key_for_a_trusted_analyst(empty, monkeypatch):
    empty.add_site("north", trust=["ada"])
    empty.join("ada", analyst=True)
    with fedfit.connect(empty.folder / "ada") as ada:
        ada.fit(FORMULA)
    released, impostor = len(empty.releases("north")), invented(empty, "ada", Role.ANALYST)
    with_opening(monkeypatch, lambda study, opening: sign_study(impostor, study, opening.analysis))
    empty.await_progress(study := empty.submit(), "fedfit-site approve")
    with empty.office("north") as office:
        assert "The key of the analyst ada has changed" in office.find(study).review.flags[0]
    assert len(empty.releases("north")) == released


@pytest.mark.parametrize("asks_consent", [True, False])
@pytest.mark.parametrize("name", ["west", "south"])
def test_a_new_or_changed_peer_waits_for_the_operator(cluster, monkeypatch, name, asks_consent):
    cluster.fit()
    if name in NAMES:
        cluster.stop_site(name)
        cluster.operator.revoke(name)
        (cluster.folder / name).rename(cluster.folder / "the real one")
    cluster.add_site(name)
    released = len(cluster.releases("north"))
    if not asks_consent:
        monkeypatch.setattr(LiveLink, "introductions", lambda *_: None)
    cluster.await_progress(study := cluster.submit(), "fedfit-site approve")
    until(lambda: cluster.pending("north"))
    with cluster.office("north") as office, pytest.raises(fedfit.BadInput, match=f"site {name} (is new|has changed)"):
        office.approve(study)
    assert len(cluster.releases("north")) == released


def test_a_peer_whose_certificate_has_expired_is_refused(monkeypatch):
    monkeypatch.setattr("fedfit_client.rules.rulebook.time", type("Later", (), {"time": lambda: 1e11}))
    with fedfit.rehearse(consortium(30, 40, 50)) as sites, refused("peers", "expired"):
        sites.fit("y ~ x")


@pytest.mark.parametrize("name", sorted(STATISTICS.keys() - {"summary", "evaluation"}))
def test_a_study_gets_only_the_statistics_of_its_method(tap, name):
    def swap(site, envelope):
        if (compute := envelope.request.compute).statistic.HasField("evaluation"):
            getattr(compute.statistic, name).SetInParent()
            del compute.quantities[:]

    tap(swap)
    with fedfit.rehearse(consortium(30, 40, 50)) as sites, refused("statistics", f"`{name}`"):
        sites.fit("y ~ x")


@pytest.mark.parametrize("verb", ["each", "ask"])
def test_it_gets_no_sites_own_sums_from_a_masked_study(depart, verb):
    depart(lambda federation, problem: getattr(federation, verb)(*["a"] * (verb == "ask"), GRADIENT, ["gradient"]))
    with fedfit.rehearse(consortium(30, 40, 50)) as sites, refused("statistics"):
        sites.fit("y ~ x")


def test_it_gets_each_only_as_often_as_the_method_could_need(depart):
    answered = []
    depart(lambda federation, problem: [answered.append(federation.sum(GRADIENT, ["gradient"])) for _ in range(2000)])
    with fedfit.rehearse(consortium(30, 40, 50)) as sites, refused("rounds", "`evaluation`"):
        sites.fit("y ~ x")
    assert len(answered) < 70


def test_it_cannot_run_one_signed_study_for_ever(cluster):
    cluster.fit()
    opening = next(each for each in answers_in(cluster.folder / "north") if each.request.HasField("open")).request
    cluster.stop_site("north")  # so that it forgets the study's end
    cluster.start_site("north")
    for attempt in range(2, 14):
        opening.attempt = attempt
        signature = sign_request(cluster.coordinator._own, digest(opening))
        cluster.coordinator.hub.announce({"north": AttendResponse(request=opening, signature=signature)})
        until(lambda attempt=attempt: answers_in(cluster.folder / "north")[-1].request.attempt == attempt)
    assert answers_in(cluster.folder / "north")[-1].reply.refusal.rule == "rounds"


STEEP = {
    "evaluation": {},
    "batch": {"penalty": "lasso", "lambda_": 0.01},
    "rao_score": {"method": "rao-cd"},
    "surrogate": {"method": "csl"},
    "consensus": {"method": "admm"},
    "multipliers": {"method": "csl", "debias": True, "lambda_": 0.01, "published": True},
    "lead_inverse": {"method": "csl", "debias": True, "lambda_": 0.01, "published": True},
    "score_profile": {"simultaneous": "k-grad"},
    "surrogate_validation": {"method": "csl", "penalty": "lasso", "lambda_": "cv"},
}


@pytest.mark.parametrize("name", STEEP)
def test_the_tripwire_guards_every_statistic_that_takes_coefficients(tap, name):
    def steepen(site, envelope):
        if (statistic := envelope.request.compute.statistic).HasField(name):
            point = getattr(getattr(statistic, name), "consensus" if name == "consensus" else "coefficients")
            point.CopyFrom(encode(np.full_like(decode(point), 200)))

    passed = tap(steepen)
    with fedfit.rehearse(consortium(150, 150, 150)) as sites, suppress(fedfit.FedfitError, TooFar):
        sites.fit("ill ~ x + z", family="binomial", **STEEP[name])
    replies = {reply.WhichOneof("kind") for _, request, reply in passed if request.compute.statistic.HasField(name)}
    assert replies == {"too_far"}


def test_every_statistic_is_declared_and_can_be_computed():
    current = {each.name for each in Statistic.DESCRIPTOR.oneofs[0].fields} - {"own_errors"}  # old logs hold those
    assert STATISTICS.keys() == current
