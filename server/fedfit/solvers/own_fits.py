"""Sums over the sites' own fits, which the one-shot methods combine."""

from collections.abc import Sequence

import numpy as np

from fedfit.problem import Problem
from fedfit.problem.federation import Federation
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.maths.loss import Loss
from fedfit_common.wire.arrays import Quantities, encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.statistics_pb2 import LocalFit, Statistic

TOLERANCE = 1e-10
# A longer step in a standardised coefficient leaves the region where the loss is nearly quadratic.
LONGEST_STEP = 0.5


def check_smooth(analysis: Analysis, loss: Loss) -> None:
    """A site's own fit and Hessian are too rough where the loss has a kink."""
    if loss.starts_linear:
        raise BadInput(f"--method {analysis.method} does not suit the {loss.family} family. Use --method newton.")


def local_fit(problem: Problem, ridge: bool) -> Statistic:
    """With the ridge, a site has a fit despite separation or a missing level."""
    request = LocalFit(
        ridge=ridge * problem.ridge,
        anchor=encode(problem.origin),
        tolerance=TOLERANCE * problem.unit * (1e3 if ridge else 10),
        robust=problem.se == "robust",
    )
    return Statistic(local_fit=request)


def sum_local_fits(federation: Federation, problem: Problem, wanted: Sequence[str], *, ridge: bool) -> Quantities:
    return federation.sum(local_fit(problem, ridge), wanted)


def check_step(problem: Problem, step: Floats) -> None:
    """Fails if a Newton step from the sites' own fits is too long to trust.

    Under pooled separation only the ridge holds those fits finite, and every step moves the separated rows'
    predictor by about 1. A rare level's standardised coefficient hides that, so indicators are judged as they are.
    """
    loss, basis = problem.loss, problem.basis
    if loss.quadratic:
        return
    too_long = np.abs(step).max() > LONGEST_STEP * problem.unit
    if loss.can_separate and not problem.analysis.published:
        indicators = np.isclose(basis.scale**2, basis.centre * (1 - basis.centre), rtol=1e-6, atol=0)
        longest = LONGEST_STEP if loss.canonical else 0.15  # the probit and cloglog tails are steeper
        too_long |= (np.abs(basis.original(step)[indicators]) > longest * problem.unit).any()
    if too_long:
        cause = ", or the outcomes are separated" * loss.can_separate
        raise NoFit(
            f"{problem.analysis.method} would be far from the pooled fit: the sites' own fits are too poor a "
            f"start{cause}. Use {exact_method(problem)}."
        )


def exact_method(problem: Problem) -> str:
    return "--method newton" if problem.loss.minimised else "--method one-step --rounds 10"


def check_sizes(problem: Problem, totals: Quantities) -> None:
    """The bias of sites' own fits does not average away."""
    if totals["tiny_rows"] > problem.rows / 4 and not problem.analysis.published:
        raise NoFit(
            f"{problem.analysis.method} would be badly biased: over a quarter of the rows are at sites with fewer than "
            f"5 rows for each coefficient. Use {exact_method(problem)}."
        )
