"""Steep coefficients make one row dominate a gradient, and they also fit very badly. So cap the deviance."""

import math

import numpy as np

from fedfit_client.design.moments import OUTCOME, Moments
from fedfit_client.release.policy import Policy
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.quantile import Quantile


def deviance_limit(
    policy: Policy, loss: Loss, moments: Moments, pooled_mean: float, pooled_deviation: float = 0
) -> float:
    """20 plus 3 times this site's deviance about the pooled mean outcome, or that of as many typical rows if more."""
    if not policy.tripwire or loss.quadratic:  # least squares gives the same sums, whatever the coefficients
        return math.inf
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


def bandwidth_limit(policy: Policy, loss: Loss, bandwidth: float, weight: float, rows: float) -> float:
    """A kernel narrow enough to hold one row would show that row in the Hessian.

    It holds about rows * bandwidth / sigma of them, and sigma follows from the loss, so this too caps the deviance.
    """
    if not (isinstance(loss, Quantile) and bandwidth and policy.min_kernel_rows):
        return math.inf
    return 2 * weight * loss.normal_density * rows * bandwidth / policy.min_kernel_rows
