"""The order of levels: R's in an English locale, and the one that several sources share."""

import heapq
import unicodedata
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

# A source's order: each level's code if it is a value label, or else its place among the categories, from 0.
Places = Mapping[str, float]

_PUNCTUATION = "\t\n _-\N{EN DASH}\N{EM DASH},;:!?.'\N{RIGHT SINGLE QUOTATION MARK}\"()[]{}@*/\\&#%`^+<=>|~"
# Unicode does not decompose these, but they sort with the letters that they are made from.
_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h"})


def sort_key(level: str) -> tuple[list[tuple[int, int]], str, str, str]:
    """Punctuation, then digits, then letters. Accents and then case only break ties, with lower case first."""
    spelt = unicodedata.normalize("NFKD", level)
    folded = spelt.casefold()
    bare = (each for each in folded.translate(_LETTERS) if not unicodedata.combining(each))
    return [*map(_rank, bare)], folded, spelt.swapcase(), level


def merged_order(sources: Collection[Places]) -> list[str] | None:
    """One order that keeps every source's, or None if they contradict each other."""
    sorter = TopologicalSorter(dict.fromkeys((*each for each in sources), ()))
    for each in sources:
        for earlier, later in pairwise(in_order(each)):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return None
    shared, order = _shared_places(sources), []
    ready: list[tuple[float, object, str]] = []
    while sorter.is_active():
        for level in sorter.get_ready():
            heapq.heappush(ready, (shared.get(level, 0), sort_key(level), level))
        order.append(heapq.heappop(ready)[-1])
        sorter.done(order[-1])
    return order


def in_order(places: Places) -> list[str]:
    return sorted(places, key=lambda level: (places[level], level))


def _shared_places(sources: Collection[Places]) -> Places:
    """Where all the sources use one coding, it also orders levels that no source holds together."""
    pairs = {*each.items() for each in sources}
    shared = dict(pairs)
    return shared if len(set(shared.values())) == len(pairs) else {}


def _rank(character: str) -> tuple[int, int]:
    if character in _PUNCTUATION:
        return 0, _PUNCTUATION.index(character)
    if character.isalnum():
        return 3, ord(character)
    return 2 if unicodedata.category(character) == "Sc" else 1, ord(character)
