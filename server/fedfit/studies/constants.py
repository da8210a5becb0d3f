"""The constants of scale(), poly() and ns(df =), from the pooled rows that a fit uses."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from fedfit.rounds.summing import Rounds
from fedfit.solvers.order_statistics import locate
from fedfit.studies.description.figures import FEWEST_IN_TAIL, PRECISION
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula.adaptive import Recurrence, scaling, width_of
from fedfit_common.formula.rendering import excerpt
from fedfit_common.formula.syntax import Call
from fedfit_common.maths.linear import pivots
from fedfit_common.statistics.adaptive import knot_owners
from fedfit_common.studies.budgets import MOMENT_ROUNDS
from fedfit_common.wire import Statistic, TermMoments, TermSearch, encode

# The share of a column's sum of squares that the columns before it leave: enough to lose no digit that matters, and so
# little that it is rounding.
SOUND, ROUNDING = 1e-6, 1e-13
BOUNDARY_SHARE = 0.05


def learn_constants(rounds: Rounds) -> None:
    if not (calls := rounds.model.adaptive) or all(rounds.design.variables[index].constants for index in calls):
        return
    rows, first = _mean_products(rounds, calls)
    means = {index: float(each[0, 1]) for index, each in first.items()}
    variances = {index: max(float(each[1, 1]) - means[index] ** 2, 1e-15 * each[1, 1]) for index, each in first.items()}
    for index in (index for index in calls if not variances[index]):
        raise _too_few_values(calls[index])
    deviations = {index: math.sqrt(each) for index, each in variances.items()}
    constants = _knots(rounds, rows, means, deviations) if knot_owners(rounds.model) else {}

    # Hermite's polynomials are near enough to the orthonormal ones for their cross products to keep their digits.
    found = {
        index: Recurrence(np.full(k, means[index]), deviations[index] * np.sqrt(np.arange(1, k + 1)))
        for index, k in ((index, width_of(call)) for index, call in calls.items() if call.function != "ns")
    }
    rough = [index for index, each in found.items() if len(each.a) > 1 or variances[index] < SOUND * first[index][1, 1]]
    for _ in range(MOMENT_ROUNDS - 1):
        if not rough:
            break
        rounds.set_constants(constants | {index: each.constants for index, each in found.items()})
        products = _mean_products(rounds, rough)[1]
        left = {index: (pivots(each) / each.diagonal().clip(1e-300)).min() for index, each in products.items()}
        for index in rough:
            if left[index] < ROUNDING:
                raise _too_few_values(calls[index])
            found[index] = found[index].orthonormal(np.linalg.cholesky(products[index]))
        rough = [index for index in rough if left[index] < SOUND]
    if rough:
        raise _too_few_values(calls[rough[0]])
    rounds.set_constants(
        constants | {index: _as_in_r(calls[index], each, rows).constants for index, each in found.items()}
    )


def _mean_products(rounds: Rounds, variables: Iterable[int]) -> tuple[int, dict[int, Floats]]:
    totals = rounds.sum(Statistic(term_moments=TermMoments()), [str(index) for index in variables])
    rows = round(next(iter(totals.values()))[0, 0])
    return rows, {int(name): each / rows for name, each in totals.items()}


def _as_in_r(call: Call, orthonormal: Recurrence, rows: int) -> Recurrence:
    """A column of poly() has length 1, and scale() divides by n - 1."""
    if call.function == "poly":
        return Recurrence(orthonormal.a, orthonormal.b, 1 / math.sqrt(rows))
    centres, divides = scaling(call)
    centre = orthonormal.a * centres
    spread = np.hypot(orthonormal.b, orthonormal.a - centre) * math.sqrt(rows / max(rows - 1, 1))
    return Recurrence(centre, spread if divides else np.ones(1))


def _knots(
    rounds: Rounds, rows: int, means: Mapping[int, float], deviations: Mapping[int, float]
) -> dict[int, list[float]]:
    """Rounded quantiles, evenly spaced between the boundaries. R's would show the least and the greatest value."""
    calls, owners = rounds.model.adaptive, np.array(knot_owners(rounds.model))
    tail = max(BOUNDARY_SHARE, max(FEWEST_IN_TAIL, rounds.limits.min_tail) / rows)
    if tail > 0.25:
        raise BadInput(
            f"Too few rows to find the knots of {excerpt(calls[int(owners[0])])}. Give knots and Boundary.knots."
        )
    splines = dict.fromkeys(owners.tolist())
    shares = np.concatenate([np.linspace(tail, 1 - tail, width_of(calls[index]) + 1) for index in splines])
    centre, spread = (np.array([each[index] for index in owners.tolist()]) for each in (means, deviations))

    def count_below(edges: Floats) -> Floats:
        """The search never leaves its first bracket, since counts further out would show single people."""
        below = np.rint(rounds.sum(Statistic(term_search=TermSearch(edges=encode(edges))), ["below"])["below"])
        below[:, 0], below[:, -1] = 0, rows
        return below

    values = locate(
        count_below,
        np.round(1 + (rows - 1) * shares).tolist(),
        centre - 2 * spread,
        centre + 2 * spread,
        spread * PRECISION,
    )
    found = {}
    for index in splines:
        if (gap := np.diff(own := values[owners == index]).min()) < 2 * deviations[index] * PRECISION:
            raise _too_few_values(calls[index])
        digits = -math.floor(math.log10(gap / 2))
        found[index] = [round(each, digits) + 0.0 for each in own.tolist()]
    return found


def _too_few_values(call: Call) -> BadInput:
    return BadInput(
        f"{excerpt(call)} has too few well-separated values in the rows used. Use fewer columns, a log, or factor()."
    )
