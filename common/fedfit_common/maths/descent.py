"""The line search and the curvature update that every solver shares."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import TooFar

HALVES = [0.5**k for k in range(40)]
# A matrix is updated in strips, since with thousands of columns a copy of it is large.
ROWS_AT_ONCE = 64


def line_search[T](
    evaluate: Callable[[Floats], T],
    b: Floats,
    step: Floats,
    is_good: Callable[[T], bool],
    sizes: Sequence[float] = HALVES,
) -> tuple[Floats, T]:
    """The first point b + t step, for t in `sizes`, that is good and not too far, or else the last; and its value."""
    for t in sizes[:-1]:
        with suppress(TooFar):
            if is_good(value := evaluate(b + t * step)):
                return b + t * step, value
    return b + sizes[-1] * step, evaluate(b + sizes[-1] * step)


def bfgs(K: Floats, s: Floats, q: Floats) -> None:
    """Adds qq' / s'q - Kss'K / s'Ks to K in place, so that the move s gives the change q in the gradient."""
    Ks = K @ s
    left, right = np.stack([q, Ks], axis=1), np.stack([q / (s @ q), -Ks / (s @ Ks)])
    for at in range(0, len(K), ROWS_AT_ONCE):
        K[at : at + ROWS_AT_ONCE] += left[at : at + ROWS_AT_ONCE] @ right
