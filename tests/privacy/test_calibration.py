"""Validating two nearly equal fits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedfit
from fedfit.studies import validation
from tests.privacy.people import consortium, refused

TABLES = consortium(100, 100, 100)
ALL = pd.concat(TABLES.values(), ignore_index=True)


def outcomes_shown(sites):
    """Where a group gains or loses about one row between two fits, its sums name a row and give an outcome."""
    shown, before = [], None
    for penalty in np.linspace(0.1, 0.3, 9):
        fit = sites.fit("y ~ x + bmi + z", penalty="lasso", lambda_=penalty)
        groups = pd.DataFrame(sites.validate(fit).records())
        below = pd.DataFrame({"rows": groups.rows, "y": groups.rows * groups.observed}).cumsum().to_numpy()
        if before is not None and len(before) == len(below):
            shown += [rows * y for rows, y in below - before if abs(rows) == 1]
        before = below
    return [each for each in shown if np.isclose(each, ALL.y, rtol=0, atol=1e-6).any()]


def test_sharp_edges_would_show_outcomes_and_soft_ones_do_not(monkeypatch):
    with fedfit.rehearse(TABLES) as sites:
        assert not outcomes_shown(sites)
        steps = validation._steps
        monkeypatch.setattr(validation, "_steps", lambda ask, moments, cell, on_a_step: steps(ask, moments, cell, 0))
        monkeypatch.setattr(validation, "WIDTHS", np.array([1e-9]))
        with refused("steps"):
            outcomes_shown(sites)
    with fedfit.rehearse(TABLES, policy="open") as sites:
        assert outcomes_shown(sites)


@pytest.mark.parametrize(
    "formula", ["ill ~ x + z", "ill ~ group", "ill ~ I(x > 0)", "ill ~ I(x > 0) + I(z > 2)", "ill ~ I(x^3)"]
)
def test_many_rows_lie_on_every_step_and_the_auc_keeps_its_bound(tap, formula):
    passed = tap()
    with fedfit.rehearse(TABLES) as sites:
        fit = sites.fit(formula, family="binomial")
        figures = sites.validate(fit).figures
    risk = fit.predict(ALL).prediction
    asked = [request.compute for _, request, _ in passed if "rank_sum" in str(request.compute.quantities)]
    steps = asked[0].statistic.validation
    edges, widths = (np.frombuffer(each.data) for each in (steps.edges, steps.widths))
    slopes = 1 - np.tanh((np.log(risk / (1 - risk))[:, None] - edges) / (2 * widths)) ** 2
    assert len(edges)
    assert slopes.sum(axis=0).min() >= validation.ROWS_ON_A_STEP
    assert abs(figures["auc"] - roc_auc_score(ALL.ill, risk)) <= min(figures["auc_bound"], 0.015)
