"""The partial likelihood and its derivatives, stratum by stratum."""

import operator
from collections.abc import Collection, Sequence

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.site_data import SiteData
from fedfit_common.wire import Quantities

TIE_TOLERANCE = float(np.sqrt(np.finfo(float).eps))


class RiskSets:
    """All the site's rows at once, since a risk set can hold any of them."""

    def __init__(self, rows: SiteData, ties: str) -> None:
        def pieces(block: Block) -> list[tuple[Floats, Floats]]:
            assert block.survival is not None
            return [(rows.columns(block), np.vstack([block.survival, block.y, block.weight, block.offset_or_zeros]))]

        Z, (stratum, *written, event, self.weight, offset) = map(
            np.hstack, zip(*rows.fold(pieces, operator.add), strict=True)
        )
        times = _with_near_ties_joined(np.array(written))
        if len(times) > 1 and (times[0] >= times[1]).any():
            raise BadInput(
                "In Surv(start, stop, event), some rows stop no later than they start. Use --subset to leave them out."
            )
        order = np.lexsort((times[-1], stratum))
        self._places = [i for i in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1) if event[i].any()]
        self.strata = [
            Stratum(ties, Z.take(i, axis=1), times[:, i], event[i], self.weight[i], offset[i]) for i in self._places
        ]

    def scores(self, b: Floats) -> Floats:
        """Each row's part of the gradient."""
        scores = np.zeros((len(b), len(self.weight)))
        with np.errstate(all="ignore"):
            for each, places in zip(self.strata, self._places, strict=True):
                scores[:, places] = each.totals(b, ["meat"])["scores"]
        return scores

    def among(self, chosen: Flags) -> list[Stratum]:
        inside = zip(self.strata, (chosen[i] for i in self._places), strict=True)
        return [each.among(rows) for each, rows in inside if each.event[rows].any()]


def _with_near_ties_joined(time: Floats) -> Floats:
    """Times that differ only by rounding, as differences of ages do, are one time. This is R's aeqSurv."""
    distinct, places = np.unique(time, return_inverse=True)
    is_new = np.append(True, np.diff(distinct) > TIE_TOLERANCE * max(np.abs(distinct).mean(), 1))
    return np.asarray(distinct[is_new][np.cumsum(is_new)[places] - 1]).reshape(time.shape)


class Stratum:
    """Rows sorted by time, with at least one event. Z is (columns, rows). `times` holds any starts, then the stops.

    Each death is one term, log S. With d tied deaths, Efron takes the share k / d of their risk out of the k-th S.
    """

    def __init__(self, ties: str, Z: Floats, times: Floats, event: Floats, weight: Floats, offset: Floats) -> None:
        self.Z, self.times, self.event, self.weight, self.offset = Z - Z[:, :1], times, event, weight, offset
        self._ties, self._deaths, time = ties, np.flatnonzero(event), times[-1]
        found = np.unique(time[self._deaths], return_index=True, return_inverse=True, return_counts=True)
        distinct, self._first, self._tie, self._d = found
        self._share = (np.arange(len(self._tie)) - self._first[self._tie]) / self._d[self._tie] * (ties == "efron")
        self._term_weight = self._over_ties(weight[self._deaths]) / self._d[self._tie]
        # For each term, the rows at risk; for each row, the terms up to its time.
        self.at_risk = self._not_ended = len(time) - np.searchsorted(time, time[self._deaths])
        *self._missed, self._passed = np.append(self._first, len(self._tie))[np.searchsorted(distinct, times, "right")]
        if self._missed:  # the terms before each row starts
            self._latest_first = np.argsort(-times[0], kind="stable")
            self._not_begun = np.searchsorted(-times[0, self._latest_first], -time[self._deaths], "right")
            self.at_risk = self._not_ended - self._not_begun

    def among(self, rows: Flags) -> Stratum:
        return Stratum(self._ties, *(v[..., rows] for v in (self.Z, self.times, self.event, self.weight, self.offset)))

    def totals(self, b: Floats, wanted: Collection[str], with_offset: bool = True) -> dict[str, Floats]:
        """Minus the log partial likelihood, and its derivatives."""
        Z, weight, deaths, term_weight = self.Z, self.weight, self._deaths, self._term_weight
        eta = b @ Z + self.offset * with_offset
        eta -= eta.max()
        risk = weight * np.exp(eta)
        S = self._over_risk_sets(risk)
        hazard = term_weight / S
        expected = risk * self._accrued(hazard)
        slope = expected - weight * self.event
        totals = {
            "loss": term_weight @ np.log(S) - weight[deaths] @ eta[deaths],
            "gradient": Z @ slope,
            "total_curvature": expected.sum(),
            "slope_squares": slope @ (slope / weight),
        }
        if {"hessian", "meat"}.intersection(wanted):
            means = self._over_risk_sets(risk * Z) / S
            totals["hessian"] = _gram(Z, expected) - _gram(means, term_weight)
        if "meat" in wanted:
            scores = slope * Z - risk * self._accrued(hazard * means)
            scores[:, deaths] += weight[deaths] * self._over_ties(means) / self._d[self._tie]
            totals["meat"], totals["scores"] = scores @ scores.T, scores
        return totals

    def _over_ties(self, values: Floats) -> Floats:
        """For each term, the sum over those at the same time."""
        return np.add.reduceat(values, self._first, axis=-1).take(self._tie, axis=-1)

    def _over_risk_sets(self, values: Floats) -> Floats:
        """For each term, the sum over the rows at risk."""
        sums: Floats = np.cumsum(values[..., ::-1], axis=-1).take(self._not_ended - 1, axis=-1)
        if self._missed:
            sums -= _running(values.take(self._latest_first, axis=-1)).take(self._not_begun, axis=-1)
        if self._share.any():
            sums -= self._share * self._over_ties(values.take(self._deaths, axis=-1))
        return sums

    def _accrued(self, values: Floats) -> Floats:
        """For each row, the sum over the terms whose risk sets hold it."""
        running = _running(values)
        sums: Floats = running.take(self._passed, axis=-1)
        if self._missed:
            sums -= running.take(self._missed[0], axis=-1)
        if self._share.any():
            sums[..., self._deaths] -= self._over_ties(self._share * values)
        return sums


def _running(values: Floats) -> Floats:
    return np.asarray(np.cumulative_sum(values, axis=-1, include_initial=True))


def _gram(Z: Floats, weights: Floats) -> Floats:
    scaled = Z * np.sqrt(np.maximum(weights, 0))
    return np.asarray(scaled @ scaled.T)


def total(strata: Sequence[Stratum], b: Floats, wanted: Collection[str] = (), with_offset: bool = True) -> Quantities:
    totals: Quantities = dict.fromkeys(["loss", "total_curvature", "slope_squares"], np.zeros(()))
    totals["gradient"] = np.zeros(len(b))
    totals |= {name: np.zeros((len(b), len(b))) for name in ("hessian", "meat") if name in wanted}
    with np.errstate(all="ignore"):  # the tripwire checks that the loss is finite
        for each in strata:
            found = each.totals(b, wanted, with_offset)
            totals = {name: value + found[name] for name, value in totals.items()}
    return totals
