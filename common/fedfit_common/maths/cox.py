"""Cox's partial likelihood. Its rows are not separate, so its totals are a whole stratum's."""

from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.loss import Derivatives, Loss

TIES = ("efron", "breslow")
TIE_TOLERANCE = float(np.sqrt(np.finfo(float).eps))


class Cox(Loss):
    family = "cox"
    link = "log"
    responses = ("Surv",)
    outcome_range = "0 for censored and 1 for an event, or 1 and 2, or logical"
    ratio = "hazard ratio"
    canonical = True
    can_separate = True
    separate_rows = False

    def __init__(self, ties: str) -> None:
        if ties not in TIES:
            raise BadInput(f"--ties can be {' or '.join(TIES)}, not `{ties}`.")
        self.ties = ties

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        """A row has no loss by itself."""
        return Derivatives(*np.zeros((3, *eta.shape)))

    def predictor(self, mean: float) -> float:
        return 0.0 if mean > 0 else np.nan

    def information(self, y: Floats, eta: Floats) -> Floats:
        """About the share of events, which is all that the callers need."""
        return y

    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return np.zeros_like(y)

    def allows(self, y: Floats) -> Flags:
        return np.asarray((y == 0) | (y == 1))


def with_near_ties_joined(time: Floats) -> Floats:
    """Times that differ only by rounding, as differences of ages do, are one time. This is R's aeqSurv."""
    distinct, places = np.unique(time, return_inverse=True)
    is_new = np.append(True, np.diff(distinct) > TIE_TOLERANCE * max(np.abs(distinct).mean(), 1))
    return np.asarray(distinct[is_new][np.cumsum(is_new)[places] - 1])


class Stratum:
    """Rows sorted by time, with at least one event. Z is (columns, rows).

    Each death is one term, log S. With d tied deaths, Efron takes the share k / d of their risk out of the k-th S.
    """

    def __init__(self, loss: Cox, Z: Floats, time: Floats, event: Floats, weight: Floats, offset: Floats) -> None:
        self.Z, self.time, self.event, self.weight, self.offset = Z - Z[:, :1], time, event, weight, offset
        self._loss, self._deaths = loss, np.flatnonzero(event)
        found = np.unique(time[self._deaths], return_index=True, return_inverse=True, return_counts=True)
        times, self._first, self._tie, self._d = found
        self._share = (np.arange(len(self._tie)) - self._first[self._tie]) / self._d[self._tie] * (loss.ties == "efron")
        self._term_weight = self._over_ties(weight[self._deaths]) / self._d[self._tie]
        # For each term, the rows at risk; for each row, the terms up to its time.
        self.at_risk = len(time) - np.searchsorted(time, time[self._deaths])
        self._passed = np.append(self._first, len(self._tie))[np.searchsorted(times, time, "right")]

    def among(self, rows: Flags) -> "Stratum":
        return Stratum(
            self._loss, self.Z[:, rows], *(v[rows] for v in (self.time, self.event, self.weight, self.offset))
        )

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
            totals["meat"] = scores @ scores.T
        return totals

    def _over_ties(self, values: Floats) -> Floats:
        """For each term, the sum over those at the same time."""
        return np.add.reduceat(values, self._first, axis=-1).take(self._tie, axis=-1)

    def _over_risk_sets(self, values: Floats) -> Floats:
        """For each term, the sum over the rows at risk."""
        sums = np.cumsum(values[..., ::-1], axis=-1).take(self.at_risk - 1, axis=-1)
        if self._share.any():
            sums -= self._share * self._over_ties(values.take(self._deaths, axis=-1))
        return sums

    def _accrued(self, values: Floats) -> Floats:
        """For each row, the sum over the terms whose risk sets hold it."""
        sums = np.cumsum(np.insert(values, 0, 0, axis=-1), axis=-1).take(self._passed, axis=-1)
        if self._share.any():
            sums[..., self._deaths] -= self._over_ties(self._share * values)
        return sums


def _gram(Z: Floats, weights: Floats) -> Floats:
    scaled = Z * np.sqrt(np.maximum(weights, 0))
    return np.asarray(scaled @ scaled.T)
