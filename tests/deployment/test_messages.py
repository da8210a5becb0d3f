"""Malformed, oversized and misaddressed messages leave the daemons serving."""

import queue
from contextlib import contextmanager

import grpc
import pytest

import fedfit
from fedfit.coordinator.server import SERVER_OPTIONS
from fedfit_client.desk import PAUSED
from fedfit_common.trust import channels
from fedfit_common.trust.certificates import new_key, signing_request
from fedfit_common.trust.enrolment import SIGNING_REQUEST_HEADER
from fedfit_common.trust.signatures import sign_reply, sign_request
from fedfit_common.wire import digest
from fedfit_common.wire.v1 import rounds_pb2 as rounds
from fedfit_common.wire.v1 import services_pb2 as wire
from tests.deployment.processes import PATIENCE, until
from tests.deployment.tables import NAMES, assert_pooled

LIMIT = 2**20
GARBAGE, OVERSIZED = b"\xff" * 40, bytes(2 * LIMIT)
FAULTS = pytest.mark.parametrize(
    ("body", "code"),
    [(GARBAGE, grpc.StatusCode.INTERNAL), (OVERSIZED, grpc.StatusCode.RESOURCE_EXHAUSTED)],
    ids=["malformed", "oversized"],
)


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    """The real limit's mechanism, without its half gigabyte."""
    for name, options in (
        ("fedfit_common.trust.channels.OPTIONS", channels.OPTIONS),
        ("fedfit.coordinator.server.SERVER_OPTIONS", SERVER_OPTIONS),
    ):
        monkeypatch.setattr(name, list({**dict(options), "grpc.max_receive_message_length": LIMIT}.items()))


@contextmanager
def attending(credentials):
    """A site's stream, as bytes: a function that sends, and what is received."""
    outgoing = queue.SimpleQueue()
    with channels.dial(credentials) as channel:
        attend = channel.stream_stream("/fedfit.v1.SiteService/Attend")
        incoming = attend(iter(outgoing.get, None), metadata=channels.HEADERS, timeout=PATIENCE)
        try:
            outgoing.put(wire.AttendRequest(greeting=wire.Greeting()).SerializeToString())
            assert wire.AttendResponse.FromString(next(incoming)).HasField("greeting")
            yield outgoing.put, filter(None, incoming)  # without heartbeats
        finally:
            outgoing.put(None)


class Raw:
    """Stands in for an envelope, so that the real coordinator sends any bytes."""

    def __init__(self, data):
        self.data = data


@pytest.fixture
def raw_envelopes(monkeypatch):
    handler = grpc.stream_stream_rpc_method_handler

    def with_raw(behaviour, request_deserializer, response_serializer):
        def serialize(message):
            return message.data if isinstance(message, Raw) else response_serializer(message)

        return handler(behaviour, request_deserializer, serialize)

    monkeypatch.setattr(grpc, "stream_stream_rpc_method_handler", with_raw)


@FAULTS
def test_from_a_site_or_an_analyst(cluster, body, code):
    with attending(cluster.join("west")) as (send, incoming), pytest.raises(grpc.RpcError) as ended:
        send(body)
        next(incoming)
    assert ended.value.code() == code
    with channels.dial(cluster.join("ada", analyst=True)) as channel, pytest.raises(grpc.RpcError) as ended:
        channel.unary_unary("/fedfit.v1.StudyService/Submit")(body, metadata=channels.HEADERS)
    assert ended.value.code() == code
    assert_pooled(cluster.fit(sites=NAMES))


@pytest.mark.parametrize(("body", "words"), [(GARBAGE, "not understood"), (OVERSIZED, "too large")], ids=["bad", "big"])
def test_from_the_coordinator(raw_envelopes, cluster, caplog, body, words):
    caplog.set_level("INFO", "fedfit.site")
    cluster.coordinator.hub.announce({"north": Raw(body)})
    until(lambda: words in caplog.text)
    assert_pooled(cluster.fit())


def test_requests_that_make_no_sense(cluster):
    requests = [
        rounds.Request(),
        rounds.Request(study="a", attempt=1, round=1, open=rounds.Open()),
        rounds.Request(study="b\x1b[2J", attempt=1, round=9, compute=rounds.Compute(encoding=77)),
        rounds.Request(study="a", attempt=1, round=2, count=rounds.Count(judging=["nobody"])),
        rounds.Request(study="c", close=rounds.Close()),
    ]
    for request in requests:
        signature = sign_request(cluster.coordinator._own, digest(request))
        envelope = wire.AttendResponse(request=request, inbox=[rounds.Sealed()], signature=signature)
        cluster.coordinator.hub.announce({"north": envelope})
    until(lambda: sum(each.event == "reply" for each in cluster.entries("north")) == 4)
    assert cluster.releases("north") == []
    assert_pooled(cluster.fit())


def test_no_message_is_read_from_an_invitation(empty):
    """Reading either body would end the call with another status."""
    for name, body in (("north", GARBAGE), ("south", GARBAGE * 10_000)):
        with channels.dial(empty.operator.invite(name)) as channel:
            with pytest.raises(grpc.RpcError) as ended:
                channel.unary_unary("/fedfit.v1.StudyService/Submit")(body, metadata=channels.HEADERS)
            assert ended.value.code() == grpc.StatusCode.PERMISSION_DENIED
            headers = (*channels.HEADERS, (SIGNING_REQUEST_HEADER, signing_request(new_key())))
            answer = channel.unary_unary("/fedfit.v1.IdentityService/Enrol")(body, metadata=headers)
            assert b"CERTIFICATE" in wire.EnrolResponse.FromString(answer).certificate


def signed(site, received, **said):
    """An answer to the request that was received."""
    request = wire.AttendResponse.FromString(received).request
    reply = rounds.Reply(study=request.study, attempt=request.attempt, round=request.round, **said)
    signature = sign_reply(site, digest(request), digest(reply))
    return wire.AttendRequest(reply=reply, signature=signature).SerializeToString()


def test_a_site_cannot_answer_for_another(cluster):
    cluster.daemons["north"].site.desk.set_flag(PAUSED, "yes")
    cluster.await_progress(study := cluster.submit(), "north is waiting")
    forged = rounds.Reply(study=study, attempt=1, round=1, failure=rounds.Failure(exit_status=2, message="forged"))
    with attending(cluster.join("west")) as (send, incoming):
        send(wire.AttendRequest(reply=forged).SerializeToString())
        send(None)
        list(incoming)  # the stream ends once all that it carried has been read
    cluster.daemons["north"].site.desk.set_flag(PAUSED, "")
    assert_pooled(cluster.operator.result(study).to_dict())


def test_a_second_reply_does_not_stand_in_for_a_missing_site(empty):
    with attending(west := empty.join("west")) as (send, incoming):
        with attending(empty.join("north")):
            study = empty.submit(timeout=0.5)
            answer = signed(west, next(incoming), accepted=rounds.Accepted())
        send(answer)
        send(answer)
        with pytest.raises(fedfit.Unreachable, match="Site north stayed away"):
            empty.operator.result(study)


def test_a_reply_of_the_wrong_kind_names_its_site(empty):
    with attending(west := empty.join("west")) as (send, incoming):
        study = empty.submit()
        send(signed(west, next(incoming), values=b"1"))
        with pytest.raises(fedfit.BadInput, match=r"west.*wrong kind"):
            empty.operator.result(study)


def test_a_reply_that_its_site_did_not_sign_is_not_used(empty):
    with attending(empty.join("west")) as (send, incoming):
        study = empty.submit(sites="west")
        send(signed(empty.join("north"), next(incoming), accepted=rounds.Accepted()))
        with pytest.raises(fedfit.BadInput, match="west"):
            empty.operator.result(study)
