"""Logistic regression within matched sets, given each set's number of cases. It is R's clogit, by the exact method."""

import math
import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedfit_common.columns import SITE, Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, Name, Terms
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import Capability, Family, Levels, Measured, Null, Outcome, without_deviances
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.site_data import SiteData
from fedfit_common.wire import Quantities

# A set's rows times its cases times the model's columns.
MOST_WORK = 2**24


class _Sets(NamedTuple):
    """Sets that all have so many rows and cases. Arrays are (rows, sets), and Z has the columns after those."""

    cases: int
    Z: Floats
    y: Floats
    offset: Floats


class ConditionalLogistic(Family):
    link = "logit"
    offers = Capability.LOSS
    outcome_range = "0 for a control and 1 for a case"
    outcome_kind = "event"
    errors = ("model",)
    ratio = "odds ratio"
    title = "conditional logistic regression"
    prediction_note = "Predictions are odds ratios against a row of the same set whose columns are all zero."
    canonical = True
    can_separate = True

    def terms(self, terms: Terms) -> Terms:
        """The sets are the model's groups, and their intercepts are conditioned away."""
        match [each for each in terms.strata if each != Name(SITE)]:
            case [Name() as sets] if terms.terms:
                return replace(terms, intercept=True, strata=(), group=sets)
        raise BadInput(
            "A conditional logistic model needs a term, and one column that names the matched sets, as in "
            "case ~ x + strata(set)."
        )

    def layout(self, columns: Sequence[ModelColumn], levels: Sequence[str]) -> Layout:
        return Layout(columns, drops_intercept=True)

    def check_levels(self, outcome: Levels) -> None:
        """The alphabet would make the controls the cases."""
        if not (list(outcome.codes) == [0, 1] or (len(outcome.levels) == 2 and outcome.is_stated)):
            raise BadInput(
                f'`{outcome.name}` does not say which rows are cases. Name them, as in I({outcome.column} == "case").'
            )

    def allows(self, y: Floats) -> Flags:
        return np.asarray((y == 0) | (y == 1))

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def totals(self, data: SiteData, theta: Floats, wanted: Collection[str]) -> Quantities:
        """The Hessian at zero stands in for the columns' cross products, since it is within sets."""
        totals = _total(data, theta)
        totals["likelihood"] = np.zeros(())
        return totals | {"gram": _total(data, 0 * theta, offsets=0)["hessian"]} if "gram" in wanted else totals

    def null_totals(self, data: SiteData, intercept: float) -> Floats:
        return np.array([_total(data, np.zeros(data.width))["loss"], 0, 1])

    def measure(self, data: SiteData, own: Outcome) -> Measured:
        sets = data.derived(_informative_sets)
        loss = sum(each.y.shape[1] * math.log(math.comb(len(each.y), each.cases)) for each in sets)
        return Measured(2 * loss, sum(each.y.shape[1] for each in sets))

    def null_model(self, outcome: Outcome, terms: Terms) -> Null:
        curvature = outcome.mean * (1 - outcome.mean)
        return Null(np.array([0.0 if curvature > 0 else math.nan]), 1.0, curvature, 4 * curvature)

    def reported(self, figures: dict[str, float], outcome_total: float) -> dict[str, float]:
        return without_deviances(figures) | {"n_events": round(outcome_total)}


def _informative_sets(data: SiteData) -> list[_Sets]:
    """Those with both a case and a control."""

    def pieces(block: Block) -> list[Floats]:
        return [np.vstack([block.y, block.offset_or_zeros, data.columns(block)])]

    rows = np.hstack(data.fold(pieces, operator.add)).T[np.argsort(data.groups, kind="stable")]
    sizes = np.bincount(data.groups)
    starts = np.cumsum(sizes) - sizes
    cases = np.add.reduceat(rows[:, 0], starts).astype(np.intp)

    def of_shape(n: int, m: int) -> Iterator[_Sets]:
        if (at_once := MOST_WORK // (n * m * data.width)) < 1:
            raise BadInput(
                "A matched set is too large for the exact likelihood. Use --family binomial, with it as a factor."
            )
        firsts = starts[(sizes == n) & (cases == m)]
        for at in range(0, len(firsts), at_once):
            some = rows[firsts[at : at + at_once] + np.arange(n)[:, None]]
            yield _Sets(m, some[..., 2:] - some[0, :, 2:], some[..., 0], some[..., 1])

    return [*of_shape(n, m) for n, m in sorted({*zip(sizes.tolist(), cases.tolist(), strict=True)}) if 0 < m < n]


def _total(data: SiteData, b: Floats, offsets: int = 1) -> Quantities:
    loss, gradient, hessian = np.zeros(()), np.zeros(len(b)), np.zeros((len(b), len(b)))
    with np.errstate(all="ignore"):  # the tripwire checks that the loss is finite
        for cases, Z, y, offset in data.derived(_informative_sets):
            eta = Z @ b + offsets * offset
            log_sum, mean, covariance = _over_subsets(eta, Z, cases)
            loss += log_sum - np.sum(y * eta)
            gradient += mean - np.tensordot(y, Z)
            hessian += covariance
    return {"loss": loss, "gradient": gradient, "hessian": hessian}


def _over_subsets(eta: Floats, Z: Floats, m: int) -> tuple[float, Floats, Floats]:
    """Each way to choose m cases has the weight exp(their sum of eta). Gives the log of the weights' total, and the
    mean and covariance of the chosen rows' sum of Z, each added up over the sets.

    Of k cases among the first j rows, row j is one with the chance pi[j][k - 1] (Gail, Lubin and Rubinstein 1981).
    """
    _, sets, p = Z.shape
    log_sum, mean = np.full((m + 1, sets), -np.inf), np.zeros((m + 1, sets, p))
    log_sum[0], steps = 0, []
    for eta_j, z in zip(eta, Z, strict=True):
        chosen = log_sum[:-1] + eta_j
        log_sum[1:] = np.logaddexp(log_sum[1:], chosen)
        pi, gap = np.nan_to_num(np.exp(chosen - log_sum[1:])), mean[:-1] + z - mean[1:]
        mean[1:] += pi[..., None] * gap
        steps.append((pi, gap))
    # By the law of total variance, going back with the chance that k cases are still to be chosen.
    covariance, chance = np.zeros((p, p)), np.zeros((m, sets))
    chance[-1] = 1
    for pi, gap in reversed(steps):
        scaled = (np.sqrt(chance * pi * (1 - pi))[..., None] * gap).reshape(-1, p)
        covariance += scaled.T @ scaled
        taken = chance * pi
        chance -= taken
        chance[:-1] += taken[1:]
    return float(log_sum[m].sum()), mean[m].sum(axis=0), covariance
