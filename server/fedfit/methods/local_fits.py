"""Sums over the sites' own fits, which the one-shot methods combine."""

from collections.abc import Sequence

from fedfit.methods.federation import Federation
from fedfit.methods.problem import Problem
from fedfit_common.errors import NoFit
from fedfit_common.wire.arrays import Quantities, Shape, Symmetric, encode
from fedfit_common.wire.v1.statistics_pb2 import LocalFit, Statistic

TOLERANCE = 1e-10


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
    p = problem.p
    shapes: dict[str, Shape] = {"pearson": (), "fitted": (), "constant": (), "sizes": (2,)}
    shapes |= dict.fromkeys(["weighted_estimate", "precise_estimate", "target"], (p,))
    return federation.sum(local_fit(problem, ridge), {name: shapes.get(name, Symmetric(p)) for name in wanted})


def size_warnings(problem: Problem, totals: Quantities) -> list[str]:
    """The bias of sites' own fits does not average away."""
    small_sites, tiny_rows = totals["sizes"]
    if tiny_rows > problem.rows / 4 and not problem.analysis.published:
        raise NoFit(
            f"{problem.analysis.method} would be badly biased: over a quarter of the rows are at sites with fewer than "
            "5 rows for each coefficient. Use --method newton."
        )
    warning = (
        f"{small_sites:.0f} of the sites have under 60 rows for each coefficient, so intervals may cover too rarely."
    )
    return [warning] if small_sites else []
