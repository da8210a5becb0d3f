"""What the levels of a text or logical column stand for."""

from collections.abc import Sequence

import numpy as np

from fedfit_common.columns import Codes, Labels
from fedfit_common.ordering import Places
from fedfit_common.spelling import level_key, name_key

from .source import Source

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), 0.0),
}


def respell(levels: list[str], source: Source) -> list[str]:
    """Apply `spellings`, then `merge_levels`. Listed spellings that resemble each other stay apart."""
    if not source.spellings and not source.merge_levels:
        return levels
    listed: dict[str, set[str]] = {}
    for spelling in source.spellings:
        listed.setdefault(level_key(spelling), set()).add(spelling)

    def spelt(level: str) -> str:
        if choices := listed.get(level_key(level)):
            return next(iter(choices)) if len(choices) == 1 else level
        return " ".join(name_key(level).split()).removesuffix(".") if source.merge_levels else level

    return [spelt(level) for level in levels]


def labels(codes: Codes, levels: Sequence[str | None], order: Places) -> Labels:
    """Equal levels become one, and None becomes missing."""
    places = {level: place for place, level in enumerate(dict.fromkeys(x for x in levels if x is not None))}
    if len(places) < len(levels):
        codes = np.array([-1 if level is None else places[level] for level in (*levels, None)], np.int32)[codes]
    return Labels(codes.astype(np.int32, copy=False), tuple(places), order)
