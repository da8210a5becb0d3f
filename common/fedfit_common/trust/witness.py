"""Checking two parties' logs against each other, which catches a keeper who rewrites its own.

An entry's `heads` field maps a party's name to its latest head. Its `replies` field maps a site's name to the SHA-256
of its reply, beside `study`, `attempt` and `round`, in both the coordinator's log and that site's. A site's entry
also has the coordinator's `signature` of the request.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.audit import Entry, Head, Verified, latest_entries, read_entries, verify_log
from fedfit_common.trust.audit.records import fault, hash_of, head_from_json
from fedfit_common.trust.certificates import Role

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class _Party:
    folder: Path
    log: Verified

    @property
    def name(self) -> str:
        return COORDINATOR if self.log.keeper.role is Role.COORDINATOR else self.log.keeper.name

    def entries(self) -> Iterator[Entry]:
        return islice(read_entries(self.folder), self.log.entries)


def cross_check(own_folder: Path, other_folder: Path, authority_certificate: bytes) -> int:
    """Returns the number of recorded heads that were checked."""
    own, other = (_Party(folder, verify_log(folder, authority_certificate)) for folder in (own_folder, other_folder))
    if own.log.keeper.fingerprint == other.log.keeper.fingerprint:
        raise CheckFailed(f"Both logs are kept by {own.name!r}. Check against another party's log.")
    checked = _check_heads(own, other) + _check_heads(other, own)
    for coordinator, site in ((own, other), (other, own)):
        if coordinator.log.keeper.role is Role.COORDINATOR:
            _check_replies(coordinator, site)
            _check_requests(coordinator, site)
    return checked


def _check_heads(witness: _Party, keeper: _Party) -> int:
    checked = 0
    awaited: dict[int, dict[str, int]] = {}  # the keeper's seq -> hash -> the witness's seq
    for entry in witness.entries():
        recorded = _about(entry, "heads", keeper)
        if recorded is None:
            continue
        head = head_from_json(recorded)
        if head is None or not head.is_signed_by(keeper.log.certificate):
            what = f"the head recorded for {keeper.name!r} has a bad signature, so it proves nothing about that log"
            raise fault(witness.folder, entry.seq, what)
        awaited.setdefault(head.seq, {}).setdefault(head.hash, entry.seq)
        checked += 1

    def evidence(seq: int) -> str:
        return f"{witness.name!r} recorded a signed head for it ({witness.folder}, seq {seq})"

    # Read to the present end: the keeper's log may have grown since it was verified.
    for entry in read_entries(keeper.folder):
        for digest, seq in awaited.pop(entry.seq, {}).items():
            if digest != entry.hash:
                raise fault(keeper.folder, entry.seq, f"the log was rewritten: the entry differed when {evidence(seq)}")
    if awaited:
        missing = min(awaited)
        seq = min(awaited[missing].values())
        what = f"the log was cut short, or this copy is old: the entry is absent, yet {evidence(seq)}"
        raise fault(keeper.folder, missing, what)
    return checked


def _check_replies(coordinator: _Party, site: _Party) -> None:
    sent = {_reply(entry, site) for entry in read_entries(site.folder)}
    for entry in coordinator.entries():
        reply = _reply(entry, site)
        if reply is not None and reply not in sent:
            where = f"study {entry.fields.get('study')!r}, round {entry.fields.get('round')!r}"
            what = f"the reply logged from {site.name!r} ({where}) is not in that site's log"
            raise fault(coordinator.folder, entry.seq, what)


def _check_requests(coordinator: _Party, site: _Party) -> None:
    """The coordinator logs each request before it signs it, so a signed one that is not in its log was hidden."""
    asked = {hash_of(entry.payload("request")) for entry in read_entries(coordinator.folder) if entry.event == "asked"}
    for entry in site.entries():
        if "signature" in entry.fields and hash_of(entry.payload("request")) not in asked:
            where = f"study {entry.fields.get('study')!r}, round {entry.fields.get('round')!r}"
            what = f"the coordinator signed this request ({where}), and left it out of its own log"
            raise fault(site.folder, entry.seq, what)


def is_behind(folder: Path, certificate: bytes, seen: Head) -> bool:
    """Whether a log lacks an entry that its keeper once signed for, as it does after a restore from a backup."""
    if not seen.is_signed_by(certificate):
        return False
    entry = next((each for each in latest_entries(folder) if each.seq <= seen.seq), None)
    return entry is None or entry.hash != seen.hash


def _reply(entry: Entry, site: _Party) -> str | None:
    digest = _about(entry, "replies", site)
    if digest is None:
        return None
    return json.dumps([digest, *(entry.fields.get(name) for name in ("study", "attempt", "round"))])


def _about(entry: Entry, field: str, party: _Party) -> object:
    by_name = entry.fields.get(field)
    return by_name.get(party.name) if isinstance(by_name, dict) else None
