"""Audit entries in words."""

from collections.abc import Iterator

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import FedfitError
from fedfit_common.model import describe
from fedfit_common.trust.audit import Entry
from fedfit_common.trust.certificates import holder_of
from fedfit_common.wire.arrays import decode, unflatten
from fedfit_common.wire.rounds import RINGS, kind_of
from fedfit_common.wire.v1.rounds_pb2 import Open, Outcome, Reply, Request

INDENT = " " * 8


def narrate(entry: Entry, numbers: bool) -> list[str]:
    """A headline, then indented details. With `numbers`, the values that a site released or the coordinator learnt."""
    fields = {name: value for name, value in entry.fields.items() if value != ""}
    if entry.event == "created":
        keeper = holder_of(str(fields.get("certificate")).encode())
        fields = {"keeper": keeper.name, "fingerprint": keeper.fingerprint}
    headline = f"{entry.event} {' '.join(f'{name}={value}' for name, value in fields.items())}"
    details: list[str] = []
    if entry.has_payload("open"):
        details = [_opening(Open.FromString(entry.payload("open")))]
    if entry.has_payload("request"):
        request = Request.FromString(entry.payload("request"))
        attempt = f", attempt {request.attempt}" if request.attempt > 1 else ""
        asker = f" for {fields['analyst']}" if "analyst" in fields else ""
        headline = f"{request.study} round {request.round}{attempt}: {kind_of(request)}{asker}"
        details = list(_round(entry, request, numbers))
    lines = [f"{INDENT}{line}" for detail in details for line in detail.splitlines()]
    return [f"{entry.seq:>6}  {entry.time[:19].replace('T', ' ')}  {' '.join(headline.split())}", *lines]


def _opening(request: Open) -> str:
    return (
        f"{describe(request.analysis.model)}; method {request.analysis.method}; at {', '.join(request.analysis.sites)}"
    )


def _round(entry: Entry, request: Request, numbers: bool) -> Iterator[str]:
    if request.HasField("open") and not entry.has_payload("outcome"):
        try:
            yield _opening(request.open)
        except FedfitError:
            yield "a malformed study"
    if entry.has_payload("reply"):
        yield _reply(Reply.FromString(entry.payload("reply")))
    if entry.has_payload("numbers"):
        how = "sent, masked" if request.compute.encoding in RINGS else "sent, not masked"
        values = np.frombuffer(entry.payload("numbers"), "<f8")
        yield from _values("sealed for the other sites" if request.HasField("count") else how, request, values, numbers)
    if entry.has_payload("outcome"):
        outcome = Outcome.FromString(entry.payload("outcome"))
        for site, reply in sorted(outcome.replies.items()):
            if reply.WhichOneof("kind") not in ("values", "accepted"):
                yield f"{site}: {_reply(reply)}"
        if outcome.HasField("total"):
            yield from _values(
                f"total of {', '.join(sorted(outcome.replies))}", request, decode(outcome.total), numbers
            )
    if "detail" in entry.fields:
        yield f"kept at the site: {entry.fields['detail']}"


def _reply(reply: Reply) -> str:
    match reply.WhichOneof("kind"):
        case "opened":
            types = ", ".join(f"{each.name} ({each.type})" for each in reply.opened.columns)
            levels = "; ".join(", ".join(each.levels) for each in reply.opened.variables if each.levels)
            rows = "has rows" if reply.opened.has_rows else "has no rows"
            return f"accepted, {rows}; types: {types}; levels named: {levels or 'none'}"
        case "refusal":
            return f"refused ({reply.refusal.rule}) for {reply.refusal.term}: {reply.refusal.reason}"
        case "failure":
            return f"failed: {reply.failure.message}"
        case "waiting":
            return f"waiting for {reply.waiting.reason}"
        case kind:
            return str(kind).replace("_", " ")


def _values(how: str, request: Request, values: Floats, numbers: bool) -> Iterator[str]:
    quantities = unflatten(values, request.compute.quantities) if request.HasField("compute") else {"counts": values}
    shapes = (
        name + (f" [{' x '.join(map(str, each.shape))}]" if each.shape else "") for name, each in quantities.items()
    )
    yield f"{how}: {', '.join(shapes)}"
    if numbers:
        yield from (f"  {name} = {each.tolist()}" for name, each in quantities.items())
