"""Recomputes a result from the coordinator's log, with no site present."""

from pathlib import Path

from fedfit.coordinator.conduct import conduct
from fedfit.coordinator.links import ReplayLink, alike, logged_rounds
from fedfit.coordinator.rounds import Rounds
from fedfit_common.errors import BadInput, CheckFailed
from fedfit_common.trust.audit import read_entries
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import Open


def replay(folder: Path, study: str) -> Result:
    """Raises CheckFailed unless the method, fed the logged totals, makes the logged requests and result."""
    entries = {each.event: each for each in read_entries(folder) if each.fields.get("study") == study}
    if "done" not in entries:
        raise BadInput(f"The log holds no finished study `{study}`. `fedfit studies` lists them.")
    opening = Open.FromString(entries["submitted"].payload("open"))
    published = Result.FromString(entries["done"].payload("result"))
    attempt = int(str(entries["done"].fields["attempt"]))
    rounds = Rounds(ReplayLink(logged_rounds(folder, study, attempt)), study, attempt, opening)
    result = conduct(rounds, opening.analysis)
    rounds.close()
    result.study, result.seconds = study, published.seconds
    if not alike(result, published):
        raise CheckFailed(f"The logged result of {study} does not follow from its logged rounds.")
    result.audit_hash = entries["done"].hash
    return result
