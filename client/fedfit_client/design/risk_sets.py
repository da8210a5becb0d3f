"""A survival model's totals, stratum by stratum. No event time leaves the site."""

import operator
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.block import Block
from fedfit_client.design.rows import Rows
from fedfit_common.columns import Flags, Floats
from fedfit_common.maths.cox import Cox
from fedfit_common.wire.arrays import Quantities

# With fewer rows at risk, an event's term is little more than one person's difference from another.
FEWEST_AT_RISK = 3


class RiskSets(NamedTuple):
    """All the site's rows at once, since a risk set can hold any of them."""

    Z: Floats
    time: Floats
    stratum: Floats
    event: Floats
    weight: Floats
    offset: Floats

    @classmethod
    def of(cls, rows: Rows) -> "RiskSets":
        def pieces(block: Block) -> list[Floats]:
            assert block.survival is not None
            offset = np.zeros_like(block.y) if block.offset is None else block.offset
            return [np.vstack([block.survival, block.y, block.weight, offset, rows.columns(block)])]

        whole = np.hstack(rows.fold(pieces, operator.add))
        return cls(whole[5:].T, *whole[:5])

    def totals(self, loss: Cox, b: Floats, wanted: Collection[str], chosen: Flags | None = None) -> Quantities:
        p, eta = len(b), self.Z @ b + self.offset
        totals: Quantities = dict.fromkeys(["loss", "total_curvature", "slope_squares"], np.zeros(()))
        totals["gradient"] = np.zeros(p)
        totals |= {name: np.zeros((p, p)) for name in ("hessian", "meat") if name in wanted}
        with np.errstate(all="ignore"):  # the tripwire checks that the loss is finite
            for i in self._strata(chosen):
                found = loss.stratum(self.Z[i], eta[i], self.time[i], self.event[i], self.weight[i], wanted)
                totals = {name: total + found[name] for name, total in totals.items()}
        return totals

    def informative_events(self) -> float:
        at_risk = ((len(i) - np.searchsorted(self.time[i], self.time[i]), self.event[i]) for i in self._strata())
        return float(sum(event[count >= FEWEST_AT_RISK].sum() for count, event in at_risk))

    def _strata(self, chosen: Flags | None = None) -> Iterator[NDArray[np.intp]]:
        """The rows of each stratum that has an event, by time."""
        order = np.lexsort((self.time, self.stratum))
        order = order if chosen is None else order[chosen[order]]
        return (i for i in np.split(order, np.flatnonzero(np.diff(self.stratum[order])) + 1) if self.event[i].any())


def evaluate_survival(rows: Rows, loss: Cox, b: Floats, wanted: Collection[str]) -> Quantities:
    """The quantities of an Evaluation. The Hessian at zero stands in for cross products, since it is within strata."""
    sets, curved = RiskSets.of(rows), {"hessian", "information"}.intersection(wanted)
    totals = sets.totals(loss, b, {*wanted, *(["hessian"] if curved else [])})
    totals["likelihood"] = totals["pearson"] = np.zeros(())
    if "information" in wanted:
        totals["information"] = totals["hessian"]
    if "gram" in wanted:
        totals["gram"] = sets._replace(offset=0 * sets.offset).totals(loss, 0 * b, ["hessian"])["hessian"]
    if "null" in wanted:
        totals["null"] = np.array([sets.totals(loss, 0 * b, ())["loss"], 0, 1])
    return totals


def batch_survival(
    rows: Rows, loss: Cox, points: Floats, kept: Sequence[Flags | None], curved: Sequence[int]
) -> Quantities:
    """The quantities of a Batch. `kept` holds each point's rows, or None for all."""
    sets, found = RiskSets.of(rows), []
    for index, (b, chosen) in enumerate(zip(points, kept, strict=True)):
        totals = sets.totals(loss, b, ["hessian"] * (index in curved), chosen)
        whole = totals if chosen is None else sets.totals(loss, b, ())
        weight = sets.weight if chosen is None else sets.weight[chosen]
        found.append(totals | {"whole_loss": whole["loss"], "weight": weight.sum()})
    stacked = {name: np.array([each[name] for each in found]) for name in found[0] if name != "hessian"}
    return stacked | {"hessian": np.array([found[index]["hessian"] for index in curved])}
