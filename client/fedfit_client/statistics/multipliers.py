"""The multiplier bootstrap's sums. Whoever knew the multipliers could solve for every row's gradient."""

import math
import secrets
from collections.abc import Collection

import numpy as np

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.linear import normal_draws
from fedfit_common.maths.nodewise import MOST_SITE_DRAWS
from fedfit_common.maths.site_data import Cross, Summand, Total
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.debiasing_pb2 import Multipliers


def compute(workspace: Workspace, request: Multipliers, wanted: Collection[str]) -> Computed:
    return Computed(draw(workspace, decode(request.coefficients, (workspace.p,)), request.draws))


def draw(workspace: Workspace, b: Floats, draws: int) -> Quantities:
    """Each row of `draws` is sum e_i s_i, followed by sum e_i."""
    if not 0 < draws <= MOST_SITE_DRAWS:
        raise BadInput(f"A site makes at most {MOST_SITE_DRAWS:,} draws. Use fewer --draws.")

    rows, p = workspace.rows, len(b)
    if p < draws:  # the same distribution, without a multiplier for every row and draw
        at = workspace.loss.totals(rows, b, ["gradient", "meat"])
        G, n = at["gradient"], workspace.matrix.cohort.rows
        t = math.sqrt(n) * _secret().standard_normal((draws, 1))
        Z = normal_draws(_secret(), at["meat"] - np.outer(G, G) / n, draws) + t * G / n
        return {"gradient": G, "draws": np.hstack([Z, t])}

    def summands(block: Block, eta: Floats) -> dict[str, Summand]:
        slope = workspace.loss.derivatives(block.y, eta).slope
        e = _secret().standard_normal((draws, len(eta)))
        score = block.weight * slope
        return {"gradient": Cross(score), "scores": Cross(e * score), "sum": Total(e)}

    totals = rows.sweep(b, summands)
    return {"gradient": totals["gradient"], "draws": np.column_stack([totals["scores"], totals["sum"]])}


def _secret() -> np.random.Generator:
    return np.random.default_rng(secrets.randbits(128))
