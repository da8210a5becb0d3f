"""A survival model's totals, stratum by stratum. No event time leaves the site."""

import operator
from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.block import Block
from fedfit_client.design.matrix import Matrix
from fedfit_client.design.rows import Rows
from fedfit_common.columns import Flags, Floats
from fedfit_common.maths.cox import Cox, Stratum, with_near_ties_joined
from fedfit_common.wire.arrays import Quantities

# With fewer rows at risk, an event's term is little more than one person's difference from another.
FEWEST_AT_RISK = 3


class RiskSets:
    """All the site's rows at once, since a risk set can hold any of them."""

    def __init__(self, rows: Rows, loss: Cox) -> None:
        def pieces(block: Block) -> list[tuple[Floats, Floats]]:
            assert block.survival is not None
            offset = np.zeros_like(block.y) if block.offset is None else block.offset
            return [(rows.columns(block), np.vstack([block.survival, block.y, block.weight, offset]))]

        Z, (time, stratum, event, self.weight, offset) = map(
            np.hstack, zip(*rows.fold(pieces, operator.add), strict=True)
        )
        time = with_near_ties_joined(time)
        order = np.lexsort((time, stratum))
        self.basis = rows.basis
        self._places = [i for i in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1) if event[i].any()]
        self.strata = [
            Stratum(loss, Z.take(i, axis=1), time[i], event[i], self.weight[i], offset[i]) for i in self._places
        ]

    def among(self, chosen: Flags) -> list[Stratum]:
        inside = zip(self.strata, (chosen[i] for i in self._places), strict=True)
        return [each.among(rows) for each, rows in inside if each.event[rows].any()]

    def informative_events(self) -> float:
        return float(sum(np.count_nonzero(each.at_risk >= FEWEST_AT_RISK) for each in self.strata))


_LATEST: WeakKeyDictionary[Matrix, RiskSets] = WeakKeyDictionary()


def risk_sets(rows: Rows, loss: Cox) -> RiskSets:
    """Sorting costs more than a pass, so the last are kept for as long as their matrix is."""
    if (sets := _LATEST.get(rows.matrix)) is None or sets.basis is not rows.basis:
        sets = _LATEST[rows.matrix] = RiskSets(rows, loss)
    return sets


def total(strata: Sequence[Stratum], b: Floats, wanted: Collection[str] = (), with_offset: bool = True) -> Quantities:
    totals: Quantities = dict.fromkeys(["loss", "total_curvature", "slope_squares"], np.zeros(()))
    totals["gradient"] = np.zeros(len(b))
    totals |= {name: np.zeros((len(b), len(b))) for name in ("hessian", "meat") if name in wanted}
    with np.errstate(all="ignore"):  # the tripwire checks that the loss is finite
        for each in strata:
            found = each.totals(b, wanted, with_offset)
            totals = {name: value + found[name] for name, value in totals.items()}
    return totals


def evaluate_survival(rows: Rows, loss: Cox, b: Floats, wanted: Collection[str]) -> Quantities:
    """The quantities of an Evaluation. The Hessian at zero stands in for cross products, since it is within strata."""
    strata, curved = risk_sets(rows, loss).strata, {"hessian", "information"}.intersection(wanted)
    totals = total(strata, b, {*wanted, *(["hessian"] if curved else [])})
    totals["likelihood"] = totals["pearson"] = np.zeros(())
    if "information" in wanted:
        totals["information"] = totals["hessian"]
    if "gram" in wanted:
        totals["gram"] = total(strata, 0 * b, ["hessian"], with_offset=False)["hessian"]
    if "null" in wanted:
        totals["null"] = np.array([total(strata, 0 * b)["loss"], 0, 1])
    return totals


def batch_survival(
    rows: Rows,
    loss: Cox,
    points: Floats,
    left_out: Sequence[int],
    folds: NDArray[np.uint8] | None,
    curved: Sequence[int],
) -> Quantities:
    """The quantities of a Batch."""
    sets, found = risk_sets(rows, loss), dict[int, Quantities]()
    for fold in set(left_out):
        strata, weight = sets.strata, sets.weight.sum()
        if fold and folds is not None:
            strata, weight = sets.among(folds != fold), sets.weight[folds != fold].sum()
        for index in (index for index, each in enumerate(left_out) if each == fold):
            totals = total(strata, points[index], ["hessian"] * (index in curved))
            whole = total(sets.strata, points[index]) if fold else totals
            found[index] = totals | {"whole_loss": whole["loss"], "weight": weight}
    stacked = {name: np.array([found[i][name] for i in range(len(points))]) for name in found[0] if name != "hessian"}
    return stacked | {"hessian": np.array([found[index]["hessian"] for index in curved])}
