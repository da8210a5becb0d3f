"""Pooled order statistics, from a few rounds of counts on narrowing grids. Sites' own quantiles would not give them."""

from collections.abc import Callable, Sequence

import numpy as np

from fedfit_common.columns import Floats

EDGES = 64
MOST_ROUNDS = 30


def locate(
    count_below: Callable[[Floats], Floats],
    ranks: Sequence[float],
    low: Floats,
    high: Floats,
    precision: Floats,
    points: int = EDGES,
) -> Floats:
    """The value at each rank, counted from 1, to within `precision` times 1/2.

    `count_below` takes a row of edges for each rank and gives the values at or below each edge. A value outside its
    bracket (low, high] widens the bracket.
    """
    rank, place = np.array(ranks)[:, None], np.arange(len(ranks))
    for _ in range(MOST_ROUNDS):
        edges = np.linspace(low, high, points, axis=1)
        wider = np.column_stack([low - 8 * (high - low), edges, high + 8 * (high - low)])
        short = (count_below(edges) < rank).sum(axis=1)
        low, high = wider[place, short], wider[place, short + 1]
        if np.all((high - low <= precision) & (short > 0) & (short < points)):
            break
    return np.asarray((low + high) / 2)
