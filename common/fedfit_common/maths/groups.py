"""Merging neighbouring bins until each run of them is large enough."""

from fedfit_common.columns import Floats


def merged(counts: Floats, fewest: float) -> list[int]:
    """The first bin of each run. Every row of `counts` totals `fewest` or more in every run, unless there is one."""

    def enough(start: int, end: int) -> bool:
        return bool((counts[..., start:end].sum(axis=-1) >= fewest).all())

    bins = counts.shape[-1]
    starts, start = [], 0
    for end in range(1, bins + 1):
        if enough(start, end) and (end == bins or enough(end, bins)):
            starts.append(start)
            start = end
    return starts if start == bins else [*starts, start]
