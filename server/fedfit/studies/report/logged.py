"""What the coordinator's log says of finished studies. An analyst's own home has no such log, and gives nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from fedfit_common.rounds import RINGS
from fedfit_common.trust.audit import read_entries
from fedfit_common.trust.audit.rounds import logged_rounds
from fedfit_common.wire.v1.rounds_pb2 import Request


def releases(home: Path, studies: Collection[str]) -> dict[str, Counter[tuple[str, str, str]]]:
    """For each site, how often it was asked for each quantity, by name, shape and protection."""
    asked: dict[str, Counter[tuple[str, str, str]]] = defaultdict(Counter)
    for request, sites in _rounds(home, studies):
        how = "masked" if request.compute.encoding in RINGS else "not masked"
        sent = [(each.name, " x ".join(map(str, each.shape)) or "1", how) for each in request.compute.quantities]
        sent += [("counts for the disclosure rules", "", "sealed for the other sites")] * request.HasField("count")
        for site in sites:
            asked[site].update(sent)
    return asked


def _rounds(home: Path, studies: Collection[str]) -> Iterator[tuple[Request, list[str]]]:
    entries = defaultdict(list)
    for entry in read_entries(home / "audit") if (home / "audit").is_dir() else ():
        if (study := entry.fields.get("study")) in studies:
            entries[study].append(entry)
    for own in entries.values():
        yield from ((each.request, list(each.replies)) for each in logged_rounds(own))
