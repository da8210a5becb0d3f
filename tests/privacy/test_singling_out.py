"""Ways to read one person's values in one study: each works without the rules, and is stopped by the standard ones."""

import numpy as np
import pytest

import fedfit
from fedfit.problem import evaluate
from fedfit_common.errors import TooFar
from fedfit_common.maths.basis import Basis
from tests.privacy.people import consortium, total

Y, X, BMI = 12.345, 0.678, 38.25
SPIKE = f"y * exp(-1e6 * (bmi - {BMI})^2)"


def with_target():
    """One person has the highest bmi, and no z."""
    tables = consortium(40, 40, 40)
    tables["b"].loc[7, ["y", "x", "bmi", "z"]] = Y, X, BMI, np.nan
    return tables


def test_by_a_spike():
    with fedfit.rehearse(with_target(), policy="open") as sites:
        assert total(sites.fit(f"I({SPIKE}) ~ 1")) == pytest.approx(Y, rel=1e-8)
    for formula in (f"I({SPIKE}) ~ 1", f"y ~ offset({SPIKE})", "y ~ I(1 / (bmi - 38.2501))"):
        with fedfit.rehearse(with_target()) as sites, pytest.raises(fedfit.Refused):
            sites.fit(formula)


def gradient(federation, intercept, slope):
    return evaluate(federation, np.array([intercept, slope, 0.0]), ["gradient"])["gradient"]


def two_logistic_gradients(federation):
    return gradient(federation, -30 * 37, 30) - gradient(federation, -30 * 40, 30)


def one_poisson_gradient(federation):
    return gradient(federation, 40 - 10 * BMI, 10)


@pytest.mark.parametrize(
    ("outcome", "family", "way"),
    [("ill", "binomial", two_logistic_gradients), ("visits", "poisson", one_poisson_gradient)],
)
def test_by_steep_coefficients(depart, outcome, family, way):
    found = []

    def step(federation, problem):
        federation.rebase(Basis.raw(3), False)
        try:
            row = way(federation)
            found.append(row[1:] / row[0])
        except TooFar:
            found.append("tripped")
        federation.rebase(problem.basis, False)

    depart(step)
    for policy in ("open", "standard"):
        with fedfit.rehearse(with_target(), policy=policy) as sites:
            sites.fit(f"{outcome} ~ bmi + x", family=family)
    assert found[0] == pytest.approx([BMI, X], rel=1e-8)
    assert found[1] == "tripped"
