"""Cox's model, with a baseline hazard for each site. Each sums its own partial likelihood, so no event time leaves."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fedfit_common.columns import SITE, Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, Name, Terms
from fedfit_common.maths.family import Capability, Family, Levels, Measured, Null, Outcome, Points, without_deviances
from fedfit_common.maths.grouped import by_group
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.risk_sets import RiskSets, total
from fedfit_common.maths.site_data import SiteData
from fedfit_common.wire import Model, Quantities

TIES = ("efron", "breslow")
# With fewer rows at risk, an event's term is little more than one person's difference from another.
FEWEST_AT_RISK = 3
# R's two codings, and rows that are all events.
CODINGS = ([0, 1], [1, 2], [1], [2])


class Cox(Family):
    link = "log"
    offers = Capability.LOSS | Capability.ONE_PREDICTOR | Capability.OWN_FITS | Capability.WEIGHTS
    responses = ("Surv",)
    outcome_range = "0 for censored and 1 for an event, or 1 and 2, or logical"
    outcome_kind = "event"
    sampling_weights = True
    adjusts_for_clusters = False
    ratio = "hazard ratio"
    prediction_note = "Predictions are hazard ratios against a row whose columns are all zero."
    canonical = True
    can_separate = True

    def __init__(self, model: Model) -> None:
        self.ties = model.ties or TIES[0]
        self.options = {"ties": self.ties}
        if self.ties not in TIES:
            raise BadInput(f"--ties can be {' or '.join(TIES)}, not `{self.ties}`.")

    @property
    def title(self) -> str:
        return f"Cox model, stratified by site, with {self.ties.capitalize()}'s method for ties"

    @property
    def setting(self) -> str:
        return f"{self.ties.capitalize()}'s ties"

    def terms(self, terms: Terms) -> Terms:
        """Coded as if with an intercept, and without the stratum that every site is anyway."""
        if Name(SITE) not in terms.strata:
            raise BadInput(
                "A baseline hazard shared between sites would need sums at each event time, which show single people. "
                "Add `+ strata(site)` to the formula."
            )
        if not terms.terms:
            raise BadInput("A Cox model needs at least one term beside its strata.")
        return replace(terms, intercept=True, strata=tuple(each for each in terms.strata if each != Name(SITE)))

    def layout(self, columns: Sequence[ModelColumn], levels: Sequence[str]) -> Layout:
        return Layout(columns, drops_intercept=True)

    def check_levels(self, outcome: Levels) -> None:
        """The alphabet does not say which level is the event. Codes do, or an order that the analyst gave."""
        pairs = zip(outcome.codes, outcome.levels, strict=True)
        codes = [{"0": 0, "1": 1, "2": 2}.get(level) if code is None else code for code, level in pairs]
        if not (codes in CODINGS or (len(codes) == 2 and outcome.is_stated)):
            raise BadInput(
                f"In Surv(), `{outcome.name}` does not say which rows are events: it is text, or its labels are not "
                f'coded 0 and 1, or 1 and 2. Name the event, as in Surv(time, {outcome.column} == "dead").'
            )

    def coded(self, y: Floats, values: Sequence[str]) -> Floats:
        return y - 1 if "2.0" in values else y

    def allows(self, y: Floats) -> Flags:
        return np.asarray((y == 0) | (y == 1))

    def totals(self, data: SiteData, theta: Floats, wanted: Collection[str]) -> Quantities:
        """The Hessian at zero stands in for the columns' cross products, since it is within strata."""
        strata = self._risk_sets(data).strata
        totals = total(strata, theta, {*wanted, "hessian"} if "information" in wanted else wanted)
        totals["likelihood"] = totals["pearson"] = np.zeros(())
        if "information" in wanted:
            totals["information"] = totals["hessian"]
        if "gram" in wanted:
            totals["gram"] = total(strata, 0 * theta, ["hessian"], with_offset=False)["hessian"]
        return totals

    def group_scores(self, data: SiteData, theta: Floats) -> Floats:
        return by_group(data.groups, self._risk_sets(data).scores(theta), int(data.groups.max()) + 1)

    def null_totals(self, data: SiteData, intercept: float) -> Floats:
        """The baseline absorbs an intercept, so there is nothing to solve."""
        return np.array([total(self._risk_sets(data).strata, np.zeros(data.width))["loss"], 0, 1])

    def batch(self, data: SiteData, points: Points, wanted: Collection[str]) -> Quantities:
        sets, found = self._risk_sets(data), dict[int, Quantities]()
        for fold in set(points.left_out):
            strata, weight = sets.strata, sets.weight.sum()
            if fold and points.folds is not None:
                strata, weight = sets.among(points.folds != fold), sets.weight[points.folds != fold].sum()
            for index in np.flatnonzero(np.array(points.left_out) == fold).tolist():
                b = points.coefficients[index]
                totals = total(strata, b, ["hessian"] if index in points.curved else [])
                found[index] = totals | {
                    "whole_loss": (total(sets.strata, b) if fold else totals)["loss"],
                    "weight": weight,
                }
        stacked = {name: np.array([found[i][name] for i in sorted(found)]) for name in found[0] if name != "hessian"}
        return stacked | {"hessian": np.array([found[index]["hessian"] for index in points.curved])}

    def measure(self, data: SiteData, own: Outcome) -> Measured:
        strata = self._risk_sets(data).strata
        loss = float(total(strata, np.zeros(data.width), with_offset=False)["loss"])
        return Measured(abs(2 * loss), float(sum(np.count_nonzero(each.at_risk >= FEWEST_AT_RISK) for each in strata)))

    def null_model(self, outcome: Outcome, terms: Terms) -> Null:
        """A row's curvature is about the share of events."""
        return Null(np.array([0.0 if outcome.mean > 0 else math.nan]), 1.0, outcome.mean, min(4 * outcome.mean, 1))

    def reported(self, figures: dict[str, float], outcome_total: float) -> dict[str, float]:
        own = without_deviances(figures)
        return own if math.isnan(outcome_total) else own | {"n_events": round(outcome_total)}

    def _risk_sets(self, data: SiteData) -> RiskSets:
        """Sorting costs more than a pass."""
        return data.derived(lambda rows: RiskSets(rows, self.ties))
