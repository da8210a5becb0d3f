"""Hints for misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_COMPARED = 200


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space, or "" if no known name is close."""
    by_folded = {candidate.casefold()[:_LONGEST_COMPARED]: candidate for candidate in known}
    closest = get_close_matches(name.casefold()[:_LONGEST_COMPARED], by_folded, n=1, cutoff=0.65)
    return f" Did you mean `{by_folded[closest[0]]}`?" if closest else ""
