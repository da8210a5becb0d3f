"""Requests for the sites' own fits, which methods combine or start from."""

from collections.abc import Sequence

import numpy as np

from fedfit.inference.distance import exact_method
from fedfit.inference.tuning import penalty_at, plug_in
from fedfit.problem import Federation, Problem
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.wire import Ballot, LocalFit, Quantities, Statistic, encode

TOLERANCE = 1e-10
# A longer step in a standardised coefficient leaves the region where the loss is nearly quadratic.
LONGEST_STEP = 0.5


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
    family, basis = problem.family, problem.basis
    if family.quadratic:
        return
    too_long = np.abs(step).max() > LONGEST_STEP * problem.unit
    if family.can_separate and not problem.analysis.published:
        indicators = np.isclose(basis.scale**2, basis.centre * (1 - basis.centre), rtol=1e-6, atol=0)
        longest = LONGEST_STEP if family.canonical else 0.15  # the probit and cloglog tails are steeper
        too_long |= (
            np.abs(problem.original(step) * problem.layout.by_parameter(indicators, 0)) > longest * problem.unit
        ).any()
    if too_long:
        cause = ", or the outcomes are separated" if family.can_separate else ""
        raise NoFit(
            f"{problem.analysis.method} would be far from the pooled fit: the sites' own fits are too poor a "
            f"start{cause}. Use {exact_method(problem)}."
        )


def check_sizes(problem: Problem, totals: Quantities) -> None:
    """The bias of sites' own fits does not average away."""
    if totals["tiny_rows"] > problem.rows / 4 and not problem.analysis.published:
        raise NoFit(
            f"{problem.analysis.method} would be badly biased: over a quarter of the rows are at sites with fewer than "
            f"5 rows for each coefficient. Use {exact_method(problem)}."
        )


def lead_lasso(federation: Federation, problem: Problem) -> tuple[Floats, float]:
    """The lead's own fit at its plug-in lambda, and that lambda."""
    request = ballot(problem)
    if request.ballot.penalty.kind in ("scad", "mcp"):
        request.ballot.penalty.kind = "lasso"
    reply = federation.ask(federation.lead, request, ["estimate", "strength"])
    return reply["estimate"], float(reply["strength"])


def ballot(problem: Problem, strength: float | None = None, multiple: float = 1.0) -> Statistic:
    """Asks for a site's own fit at the given lambda, or else at a multiple of its own plug-in one."""
    plugged = strength is None
    request = Ballot(
        penalty=penalty_at(problem, multiple * plug_in(problem, 1, 1) if strength is None else strength).to_wire(),
        by_rows=plugged,
        by_slopes=plugged and problem.family.slope_square is None,
        anchor=encode(problem.origin),
        ridge=problem.ridge,
        tolerance=1e-6 * problem.unit,
    )
    return Statistic(ballot=request)
