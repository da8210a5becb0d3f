"""Cox's partial likelihood. Its rows are not separate, so it gives a whole stratum's totals."""

from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.loss import Derivatives, Loss

TIES = ("efron", "breslow")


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

    def stratum(
        self, Z: Floats, eta: Floats, time: Floats, event: Floats, weight: Floats, wanted: Collection[str]
    ) -> dict[str, Floats]:
        """Minus the log partial likelihood and its derivatives, for rows sorted by time with at least one event.

        Each death is one term, log S. With d tied deaths, Efron takes the share k / d of their risk out of the k-th S.
        """
        Z, eta = Z - Z[0], eta - eta.max()
        risk, deaths = weight * np.exp(eta), np.flatnonzero(event)
        times, first, tie, d = np.unique(time[deaths], return_index=True, return_inverse=True, return_counts=True)
        share = (np.arange(len(deaths)) - first[tie]) / d[tie] * (self.ties == "efron")
        term_weight = (np.add.reduceat(weight[deaths], first) / d)[tie]

        def at_risk(values: Floats) -> Floats:
            """For each term, the sum over its risk set."""
            later = np.cumsum(values[::-1], axis=0)[::-1][np.searchsorted(time, times)]
            return np.asarray(later[tie] - (share * np.add.reduceat(values[deaths], first)[tie].T).T)

        def accrued(values: Floats) -> Floats:
            """For each row, the sum over the terms whose risk sets hold it."""
            running = np.cumsum(np.add.reduceat(values, first), axis=0)
            totals = np.concatenate([0 * running[:1], running])[np.searchsorted(times, time, "right")]
            totals[deaths] -= np.add.reduceat((share * values.T).T, first)[tie]
            return np.asarray(totals)

        S = at_risk(risk)
        hazard = term_weight / S
        expected = risk * accrued(hazard)
        slope = expected - weight * event
        totals = {
            "loss": term_weight @ np.log(S) - weight[deaths] @ eta[deaths],
            "gradient": slope @ Z,
            "total_curvature": expected.sum(),
            "slope_squares": slope @ (slope / weight),
        }
        if {"hessian", "meat"}.intersection(wanted):
            means = at_risk(risk[:, None] * Z) / S[:, None]
            totals["hessian"] = (Z.T * expected) @ Z - (means.T * term_weight) @ means
        if "meat" in wanted:
            scores = slope[:, None] * Z - risk[:, None] * accrued(hazard[:, None] * means)
            scores[deaths] += weight[deaths, None] * (np.add.reduceat(means, first) / d[:, None])[tie]
            totals["meat"] = scores.T @ scores
        return totals
