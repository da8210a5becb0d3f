"""Steep coefficients make one row dominate a gradient, and they also fit very badly. So cap the deviance."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from fedfit_client.design.block import Block
from fedfit_client.design.moments import OUTCOME, Moments
from fedfit_client.design.rows import Total
from fedfit_client.rules.evidence import Reached
from fedfit_client.rules.policy import Policy
from fedfit_client.rules.rulebook import breaches
from fedfit_client.statistics import COMPUTATIONS
from fedfit_client.statistics.evaluation import evaluate
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.quantile import Quantile
from fedfit_common.statistics import name_of
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Statistic

# The share of normal residuals within this many deviations.
MOST, MOST_WITHIN = 0.75, 1.15


class TooFar(Exception):
    """Nothing is released at these coefficients."""

    def __init__(self, *, null_model: bool = False, undefined: bool = False) -> None:
        self.null_model, self.undefined = null_model, undefined


def compute_safely(
    policy: Policy, workspace: Workspace, statistic: Statistic, wanted: Collection[str], rows: float
) -> Computed:
    """The only way to a statistic. `rows` are those that stand behind this site's releases."""
    name = name_of(statistic)
    request, computation = getattr(statistic, name), COMPUTATIONS[name]
    widest = _widest_spread(policy, workspace.loss, rows)

    def check(loss: Floats | float, null_model: bool = False) -> None:
        limit = min(workspace.deviance_limit, _kernel_limit(workspace, request, widest, loss))
        if breaches(policy, Reached(loss, limit)):
            raise TooFar(null_model=null_model, undefined=not np.isfinite(loss).all())

    if hasattr(request, "coefficients") and not computation.sums_the_loss:
        coefficients = decode(request.coefficients, (workspace.basis.size,))
        check(evaluate(workspace.rows, workspace.loss, coefficients, ["loss"])["loss"])
    computed = computation.compute(workspace, request, wanted)
    assert computed.losses or not computation.sums_the_loss
    for loss in computed.losses:
        check(loss)
    if computed.null_loss is not None:
        check(computed.null_loss, null_model=True)
    return computed


def deviance_limit(policy: Policy, loss: Loss, moments: Moments, pooled: Floats | None = None) -> float:
    """20 plus 3 times this site's deviance about the pooled mean outcome, or that of as many typical rows if more.

    `pooled` holds all the sites' weight, and their outcome's sum and sum of squares. Until then the mean is its own.
    """
    if not policy.tripwire or loss.quadratic:  # least squares gives the same sums, whatever the coefficients
        return math.inf
    pooled_mean, pooled_deviation = moments.mean[OUTCOME], 0.0
    if pooled is not None:
        pooled_mean, square = pooled[1:] / pooled[0]
        pooled_deviation = math.sqrt(max(square - pooled_mean**2, 0))
    predictor = loss.null_predictor(float(pooled_mean))
    # A deviance about any mean is the deviance about the site's own, plus that of its own mean.
    with np.errstate(all="ignore"):
        between = loss.derivatives(moments.mean[[OUTCOME]], np.array([predictor])).value[0]
        # Without this, a site whose outcomes all lie near the pooled mean would refuse an honest fit.
        usual = np.array([pooled_mean + pooled_deviation * (loss.family != "binomial")])
        typical = loss.derivatives(usual, np.array([predictor])).value[0]
    # Where every outcome is the same, a mean is at the edge of its range and fits exactly.
    own, between, typical = np.nan_to_num([moments.null_deviance, between, typical])
    return float(20 + 3 * max(own + 2 * moments.weight * between, 2 * moments.weight * typical))


def _widest_spread(policy: Policy, loss: Loss, rows: float) -> float:
    """A kernel narrow enough to hold one row would show it in the Hessian. It holds about rows * bandwidth / sigma."""
    if not (isinstance(loss, Quantile) and loss.scale and policy.min_kernel_rows):
        return math.inf
    return rows * loss.scale / policy.min_kernel_rows


def _kernel_limit(workspace: Workspace, request: Any, sigma: float, reached: Floats | float) -> float:
    """The deviance of residuals with this sigma. A few wild rows can exceed it, so the rest are then looked at."""
    loss, weight = workspace.loss, workspace.moments.weight
    if not isinstance(loss, Quantile):
        return math.inf
    limit = 2 * weight * loss.normal_density * sigma
    if np.all(2 * reached <= limit) or not hasattr(request, "coefficients"):
        return limit

    def within(block: Block, eta: Floats) -> dict[str, Total]:
        return {"weight": Total(block.weight * (np.abs(block.y - eta) <= MOST_WITHIN * sigma))}

    near = workspace.rows.sweep(decode(request.coefficients), within)["weight"]
    return math.inf if np.all((near >= MOST * weight) | (2 * reached <= limit)) else limit
