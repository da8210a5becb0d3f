"""What the coordinator's log says of finished studies. An analyst's own home has no such log, and gives nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from fedfit_common.rounds import RINGS
from fedfit_common.text import size_in_words
from fedfit_common.trust.audit import read_entries
from fedfit_common.trust.audit.rounds import logged_rounds
from fedfit_common.wire import Request, Result


def what_left(results: list[Result], home: Path) -> Iterator[list[str]]:
    """As paragraphs."""
    yield [
        "No row was sent. At set-up each site sent the types of the columns read, the names of the levels that "
        f"fill a cell, and its keys. All messages came to {size_in_words(sum(each.bytes for each in results))}."
    ]
    alike, result = defaultdict(list), results[-1]
    for site, asked in _releases(home, {each.study for each in results}).items():
        if asked:
            alike[tuple(asked.items())].append(site)
    for quantities, sites in alike.items():
        grouped = defaultdict(list)
        for (name, shape, how), rounds in quantities:
            if shape != "0":
                size, times = "" if shape in ("", "1") else f" [{shape}]", f" in {rounds} rounds" if rounds > 1 else ""
                grouped[how].append(name.replace("_", " ") + size + times)
        lines = (f"{how.capitalize()}: {', '.join(names)}." for how, names in grouped.items())
        yield [f"Asked of {', '.join(sites)}, with arrays' sizes in brackets:", *lines]
    if not alike and not result.analysis.dry_run:
        how = "masked sums" if all(each.masked for each in results) else "sums, not all of them masked"
        lead = f" As the lead, {result.lead} also sent its own fit." if result.lead else ""
        yield [f"Then the sites sent {how}.{lead} A report made at the coordinator lists each quantity."]


def _releases(home: Path, studies: Collection[str]) -> dict[str, Counter[tuple[str, str, str]]]:
    """For each site, how often it was asked for each quantity, by name, shape and protection."""
    asked: dict[str, Counter[tuple[str, str, str]]] = defaultdict(Counter)
    for request, sites in _rounds(home, studies):
        how = "masked" if request.compute.encoding in RINGS else "not masked"
        sent = [(each.name, " x ".join(map(str, each.shape)) or "1", how) for each in request.compute.quantities]
        if request.HasField("count"):
            sent.append(("counts for the disclosure rules", "", "sealed for the other sites"))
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
