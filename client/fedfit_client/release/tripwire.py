"""Steep coefficients make one row dominate a gradient, and they also fit very badly. So cap the deviance."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from fedfit_client.rules.evidence import Reached
from fedfit_client.rules.policy import Policy
from fedfit_client.rules.rulebook import breaches
from fedfit_common.columns import Floats
from fedfit_common.errors import TooFar
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import Family, Outcome
from fedfit_common.maths.site_data import Total
from fedfit_common.statistics import name_of
from fedfit_common.statistics.declaration import STATISTICS
from fedfit_common.statistics.workspace import Computed, Moments, Workspace
from fedfit_common.wire import Statistic, decode

# The share of normal residuals within this many deviations.
MOST, MOST_WITHIN = 0.75, 1.15


def compute_safely(
    policy: Policy, workspace: Workspace, statistic: Statistic, wanted: Collection[str], rows: float
) -> Computed:
    """The only way to a statistic. `rows` are those that stand behind this site's releases."""
    name = name_of(statistic)
    request, computation = getattr(statistic, name), STATISTICS[name]

    def check(loss: Floats | float, null_model: bool = False) -> None:
        limit = min(workspace.deviance_limit, _kernel_limit(policy, workspace, request, rows, loss))
        if breaches(policy, Reached(loss, limit)):
            raise TooFar(null_model=null_model, undefined=not np.isfinite(loss).all())

    if hasattr(request, "coefficients") and not computation.sums_the_loss:
        coefficients = decode(request.coefficients, (workspace.p,))
        check(workspace.totals(coefficients, ["loss"])["loss"])
    computed: Computed = computation.compute(workspace, request, wanted)
    assert computed.losses or not computation.sums_the_loss
    for loss in computed.losses:
        check(loss)
    if computed.null_loss is not None:
        check(computed.null_loss, null_model=True)
    return computed


def deviance_limit(policy: Policy, family: Family, moments: Moments, totals: Floats | None = None) -> float:
    """20 plus 3 times this site's deviance under the pooled null model, or under its own until that is known.

    `totals` are over all the sites: the weight, the outcome's sum and sum of squares, and the weight in each level.
    """
    if not policy.tripwire or family.quadratic:  # least squares gives the same sums, whatever the coefficients
        return math.inf
    pooled = moments.outcome._replace(deviation=0.0)
    if totals is not None:
        mean, square = totals[1:3] / totals[0]
        pooled = Outcome(totals[0], mean, math.sqrt(max(square - mean**2, 0)), totals[3:] / totals[0])
    return 20 + 3 * family.usual_deviance(moments.outcome, moments.null_deviance, pooled)


def _kernel_limit(policy: Policy, workspace: Workspace, request: Any, rows: float, reached: Floats | float) -> float:
    """A kernel narrow enough to hold one row would show it in the Hessian. It holds about rows * bandwidth / sigma.

    So this is the deviance of residuals with the widest sigma allowed. A few wild rows can exceed it, and the rest are
    then looked at.
    """
    kernel, weight = workspace.family.hazards.kernel, workspace.moments.weight
    if not (kernel and workspace.scale and policy.min_kernel_rows):
        return math.inf
    sigma = rows * workspace.scale / policy.min_kernel_rows
    limit = 2 * weight * kernel * sigma
    if np.all(2 * reached <= limit) or not hasattr(request, "coefficients"):
        return limit

    def within(block: Block, eta: Floats) -> dict[str, Total]:
        return {"weight": Total(block.weight * (np.abs(block.y - eta) <= MOST_WITHIN * sigma))}

    near = workspace.rows.sweep(decode(request.coefficients), within)["weight"]
    return math.inf if np.all((near >= MOST * weight) | (2 * reached <= limit)) else limit
