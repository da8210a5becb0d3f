import numpy as np
import pytest

from fedfit_common.maths.penalties import PENALTIES, Penalty
from fedfit_common.maths.sparse_quadratic import minimise_quadratic


@pytest.mark.parametrize("shape", ["tall", "wide", "duplicated", "correlated", "constant"])
def test_the_solver_meets_the_optimality_conditions(shape):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        p = rng.integers(3, 60)
        X = rng.standard_normal((max(p // 3, 2) if shape == "wide" else 2 * p, p))
        if shape == "duplicated":
            X[:, 1], X[:, 2] = X[:, 0], -X[:, 0]
        elif shape == "correlated":
            X = X[:, :1] + 0.01 * X
        elif shape == "constant":
            X[:, 1] = 0
        size = 10.0 ** rng.integers(-6, 7)
        M, c = X.T @ X / len(X), size * X.T @ rng.standard_normal(len(X)) / len(X)
        slopes = np.abs(c).max() * 10 ** rng.uniform(-4, 0.2) * (rng.random(p) > 0.1)
        ridge = rng.choice([0, 0, 0.1]) * (slopes > 0)
        start = size * rng.standard_normal(p) * (rng.random(p) < rng.choice([0, 0.3, 1]))
        b = minimise_quadratic(M, c, slopes, ridge, start)
        gradient = M @ b + ridge * b - c
        breach = np.where(b != 0, np.abs(gradient + slopes * np.sign(b)), np.abs(gradient) - slopes)
        assert breach.max() < 1e-8 * size, seed


@pytest.mark.parametrize("kind", PENALTIES)
def test_slopes_are_the_derivative_of_the_value(kind):
    penalty = Penalty(kind, 0.3, {"ridge": 0, "elastic-net": 0.5}.get(kind, 1), np.ones(1), 2.0)
    for b in np.linspace(0.01, 3, 40)[:, None]:
        derivative = (penalty.value(b + 1e-6) - penalty.value(b - 1e-6)) / 2e-6
        assert derivative == pytest.approx((penalty.slopes(b) + penalty.ridge * b)[0], abs=1e-6)
