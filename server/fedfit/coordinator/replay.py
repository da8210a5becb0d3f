"""Recomputes a result from the coordinator's log, with no site present."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fedfit.coordinator.links import LogEnded, ReplayLink, alike
from fedfit.rounds.conversation import Conversation
from fedfit.rounds.replies import AttemptLost
from fedfit.studies.conduct import conduct, study_of
from fedfit_common.errors import BadInput, CheckFailed, NoFit, Refused, Unreachable
from fedfit_common.trust.audit import Entry, read_entries
from fedfit_common.trust.audit.rounds import LoggedRound, logged_rounds
from fedfit_common.trust.signatures import signer_of
from fedfit_common.wire import Open, Result

# It recorded neither its release nor its methods' versions.
FIRST_RELEASE = "0.1.0"


class Replayed(NamedTuple):
    # None if the study has none.
    result: Result | None
    # The release that can recompute it, if this one cannot.
    release: str = ""


def replay(folder: Path, study: str, authority: bytes, stored: Result | None = None) -> Replayed:
    """Raises CheckFailed unless the method, fed the logged replies, makes every logged request and the result."""
    entries = [each for each in read_entries(folder) if each.fields.get("study") == study]
    events = {each.event: each for each in entries}
    if not entries:
        raise BadInput(f"The log holds no study `{study}`. `fedfit studies` lists them.")
    if "submitted" not in events:
        raise CheckFailed(f"The log holds rounds of {study}, and no analyst's request for it.")
    opening, done = Open.FromString(events["submitted"].payload("open")), events.get("done")
    published = _published(study, done, stored)
    version = events["submitted"].fields.get("version")
    if version is None or version != study_of(opening.analysis).VERSION:
        return Replayed(published, events["submitted"].fields.get("release", FIRST_RELEASE))

    signer_of(study, opening, authority)
    attempts: dict[int, list[LoggedRound]] = defaultdict(list)
    for each in logged_rounds(entries):
        attempts[each.asked.fields["attempt"]].append(each)
    results = {attempt: _recomputed(study, attempt, opening, rounds) for attempt, rounds in attempts.items()}
    if done and published:
        if (result := results.get(done.fields["attempt"])) is None:
            raise CheckFailed(f"The method needs rounds of {study} that the log does not hold.")
        result.study, result.seconds, result.audit_hash = study, published.seconds, published.audit_hash
        for part, timed in zip(result.parts, published.parts, strict=False):
            if part.HasField("result"):
                part.result.seconds = timed.result.seconds
        if not alike(result, published):
            raise CheckFailed(f"The logged result of {study} does not follow from its logged rounds.")
    return Replayed(published)


def _published(study: str, done: Entry | None, stored: Result | None) -> Result | None:
    result = Result.FromString(done.payload("result")) if done else None
    if done and result:
        result.audit_hash = done.hash
    if stored is not None and not alike(stored, result):
        raise CheckFailed(f"The stored result of {study} is not the one in the log.")
    return result


def _recomputed(study: str, attempt: int, opening: Open, rounds: Sequence[LoggedRound]) -> Result | None:
    """An attempt that was given up is checked too, since it could hide rounds."""
    conversation = Conversation(ReplayLink(rounds), study, attempt, opening)
    try:
        result = conduct(conversation, opening.analysis)
    except LogEnded, AttemptLost, BadInput, Refused, NoFit, Unreachable:
        result = None
    conversation.close()
    return result
