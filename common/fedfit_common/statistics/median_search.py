"""Whether the pooled median absolute residual lies at or below each of some edges.

Counts on a fine grid would show the size of every residual. So each count, less the median's rank, is multiplied by a
secret number that is the same at all sites. The total keeps its sign, and the signs follow from the median alone.
This hides a count statistically, not cryptographically: an average over many edges gives its rough size.
"""

import hashlib
from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.site_data import Total
from fedfit_common.statistics.declaration import numbers, statistic
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import MedianSearch, decode, digest

MOST_EDGES = 256
# The deviation of a multiplier's binary exponent. Four of them, and any count, fit in the masks' ring.
SPREAD = 20


# The ratio of two sites' margins would cancel the multiplier that hides them.
@statistic(lambda request, sizes: {"margins": numbers(*request.edges.shape)}, sums_the_loss=True, always_masked=True)
def median_search(workspace: Workspace, request: MedianSearch, wanted: Collection[str]) -> Computed:
    b, edges = decode(request.coefficients, (workspace.p,)), decode(request.edges)
    rows, secret = workspace.n, workspace.shared_secret
    if edges.shape[:-1] != (2,) or edges.size > 2 * MOST_EDGES or request.rows < rows:
        raise BadInput("This study may not ask for such counts.")
    if secret is None:
        raise BadInput("This study may not search for a median.")

    def summands(block: Block, eta: Floats) -> dict[str, Total]:
        below = np.searchsorted(np.sort(np.abs(block.y - eta)), edges, "right")
        return {
            "loss": Total(workspace.loss.derivatives(block.y, eta).value),
            "below": Total(below[..., None].astype(np.float64)),
        }

    totals = workspace.rows.sweep(b, summands)
    # Over all sites this takes (n - 1/2) / 2 from the first row of counts, and (n + 1/2) / 2 from the second.
    margins = totals["below"] - rows * (0.5 + np.array([[-0.25], [0.25]]) / request.rows)
    multipliers = _multipliers(secret + digest(request), edges.size).reshape(edges.shape)
    return Computed({"margins": margins * multipliers}, [totals["loss"]])


def _multipliers(seed: bytes, count: int) -> Floats:
    """Log-normal, by Box and Muller's method."""
    u, v = (np.frombuffer(hashlib.shake_256(seed).digest(8 * count), "<u4").reshape(2, count) + 0.5) / 2**32
    return np.asarray(2 ** (SPREAD * np.clip(np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v), -4, 4)))
