"""Audit entries in words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import FedfitError
from fedfit_common.rounds import RINGS, request_name
from fedfit_common.studies import in_words
from fedfit_common.trust.audit import Entry
from fedfit_common.trust.certificates import holder_of
from fedfit_common.wire import Open, Outcome, Reply, Request, decode, unflatten

INDENT = " " * 8


def narrate(entries: Iterable[Entry], numbers: bool) -> Iterator[list[str]]:
    """For each entry a headline, then indented details. With `numbers`, the values that were released or learnt."""
    # The coordinator logs a request, and then the replies to it.
    asked: dict[object, Request] = {}
    for entry in entries:
        fields = {name: value for name, value in entry.fields.items() if value not in ("", [])}
        details = [*fields.pop("review", [])]
        if "certificate" in fields:
            holder = holder_of(str(fields["certificate"]).encode())
            fields = {"keeper" if entry.event == "created" else "name": holder.name, "fingerprint": holder.fingerprint}
        headline = f"{entry.event} {' '.join(f'{name}={value}' for name, value in fields.items())}"
        if entry.has_payload("open"):
            details = [_opening(Open.FromString(entry.payload("open")))]
        if entry.has_payload("request"):
            asked[fields.get("study")] = Request.FromString(entry.payload("request"))
        if entry.event == "asked":
            headline = f"{_round_headline(asked[fields.get('study')], fields)}, asked of {', '.join(fields['sites'])}"
        elif request := asked.pop(fields.get("study"), None) if entry.event in ("round", "reply") else None:
            headline, details = _round_headline(request, fields), list(_round(entry, request, numbers))
        lines = [f"{INDENT}{line}" for detail in details for line in detail.splitlines()]
        yield [f"{entry.seq:>6}  {entry.time[:19].replace('T', ' ')}  {' '.join(headline.split())}", *lines]


def _round_headline(request: Request, fields: Mapping[str, Any]) -> str:
    attempt = f", attempt {request.attempt}" if request.attempt > 1 else ""
    asker = f" for {fields['analyst']}" if "analyst" in fields else ""
    grants = f" under {', '.join(fields['grants'])}" if "grants" in fields else ""
    return f"{request.study} round {request.round}{attempt}: {request_name(request)}{asker}{grants}"


def _opening(request: Open) -> str:
    analysis = request.analysis
    try:
        words = [in_words(analysis), f"at {', '.join(analysis.sites)}"]
    except FedfitError:
        return "a malformed study"
    words += [f"stage: {request.stage.part}"] if request.stage.part else []
    words += [f"purpose: {' '.join(analysis.purpose.split())}"] if analysis.purpose else []
    return "; ".join(words)


def _round(entry: Entry, request: Request, numbers: bool) -> Iterator[str]:
    opening = request.consent.study if request.HasField("consent") else request.open
    if opening.HasField("analysis") and not entry.has_payload("outcome"):
        yield _opening(opening)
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
        if outcome.HasField("total") and request.HasField("compute"):
            sites = ", ".join(sorted(outcome.replies))
            yield from _values(f"total of {sites}", request, decode(outcome.total), numbers)
    if "detail" in entry.fields:
        yield f"kept at the site: {entry.fields['detail']}"


def _reply(reply: Reply) -> str:
    match reply.WhichOneof("kind"):
        case "opened" if reply.opened.HasField("catalogue"):
            return f"named the served columns: {', '.join(reply.opened.catalogue.columns)}"
        case "opened" if not reply.opened.columns:
            return "accepted" + "".join(f"; holds {each.term}" for each in reply.opened.held)
        case "told":
            missing = ", ".join(f"{name} {count}" for name, count in sorted(reply.told.missing.items()))
            levels = ", ".join(*v.levels for each in reply.told.unnamed for v in each.variables)
            return f"told of all the sites: missing values: {missing or 'none'}; further levels: {levels or 'none'}"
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
