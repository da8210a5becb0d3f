"""How a fit's predictions compare with the outcomes, over all rows and within bins of the linear predictor."""

from collections.abc import Callable, Collection

import numpy as np

from fedfit_client.design.block import Block
from fedfit_client.design.rows import Total
from fedfit_client.statistics.workspace import Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.binomial import Binomial
from fedfit_common.maths.power_variance import PowerVariance
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.validation_pb2 import ValidationStatistic

MOST_EDGES = 256


def compute(workspace: Workspace, request: ValidationStatistic, wanted: Collection[str]) -> Quantities:
    loss, edges = workspace.loss, decode(request.edges).ravel()
    if not isinstance(loss, Binomial | PowerVariance) or len(edges) > MOST_EDGES or not (np.diff(edges) > 0).all():
        raise BadInput("This study may not ask for such counts.")
    intercept, slope = decode(request.recalibration, (2,))

    def summands(block: Block, eta: Floats) -> dict[str, Total]:
        y, w, bins = block.y, block.weight, np.searchsorted(edges, eta)
        eta = intercept + slope * eta
        mean = loss.mean(eta)
        at, powers = loss.derivatives(y, eta), np.stack([np.ones_like(eta), eta, eta**2])

        def binned(*values: Floats) -> Floats:
            return np.stack([np.bincount(bins, each, len(edges) + 1) for each in values], dtype=float)[..., None]

        # With several trials in a row, the outcomes also vary about their own share.
        within = y * (1 - y) if isinstance(loss, Binomial) else 0
        offered: dict[str, Callable[[], Floats]] = {
            "loss": lambda: w * at.value,
            "squared_error": lambda: w * ((y - mean) ** 2 + within),
            "predictor_moments": lambda: powers,
            "slope_gradient": lambda: w * at.slope * powers[:2],
            "slope_information": lambda: w * loss.information(y, eta) * powers,
            "bin_rows": lambda: binned(powers[0])[0],
            "bin_sums": lambda: binned(w, w * mean, w * y),
            "bin_classes": lambda: binned(*np.array([y > 0, y < 1], np.float64)),
        }
        return {name: Total(summand()) for name, summand in offered.items() if name in wanted or name == "loss"}

    totals = workspace.rows.sweep(decode(request.coefficients, (workspace.basis.size,)), summands)
    workspace.admit(totals["loss"])
    return totals
