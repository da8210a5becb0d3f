import numpy as np
import pytest
from sklearn.linear_model import Lasso

from fedfit_common.maths import nodewise
from fedfit_common.maths.nodewise import Undetermined, nodewise_inverse


def columns(n, p, kind="toeplitz"):
    lags = np.abs(np.subtract.outer(range(p), range(p)))
    covariance = 0.9**lags if kind == "toeplitz" else np.where(lags, 0.8, 1)
    rng = np.random.default_rng(n + p)
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(covariance).T * rng.uniform(0.1, 10, p)


@pytest.mark.parametrize("kind", ["toeplitz", "equi"])
@pytest.mark.parametrize(("n", "p"), [(400, 20), (60, 140)])
def test_each_row_is_a_lasso_at_its_own_residual_deviation(n, p, kind):
    X = columns(n, p, kind)
    H = X.T @ X / n
    theta, size = nodewise_inverse(H, n, np.ones(p)), np.sqrt(np.diag(H))
    np.testing.assert_allclose(np.diag(theta @ H), 1, rtol=1e-10)
    for column in (0, p // 2, p - 1):
        gamma = np.delete(-theta[column] / theta[column, column] * size / size[column], column)
        others, own = np.delete(X / size, column, axis=1), X[:, column] / size[column]
        penalty = np.sqrt(np.mean((own - others @ gamma) ** 2) * np.log(p) / n)
        lasso = Lasso(penalty, fit_intercept=False, tol=1e-13, max_iter=100_000).fit(others, own)
        np.testing.assert_allclose(gamma, lasso.coef_, atol=1e-7)


def test_free_columns_are_projected_out_exactly():
    X = columns(200, 10)
    H = X.T @ X / 200
    np.testing.assert_allclose((nodewise_inverse(H, 200, 1.0 * (np.arange(10) > 1)) @ H)[2:, :2], 0, atol=1e-7)
    np.testing.assert_allclose(nodewise_inverse(H, 200, np.zeros(10)), np.linalg.inv(H), rtol=1e-6)


def test_descent_agrees_where_pivoting_gives_up(monkeypatch):
    X = columns(100, 15, "equi")
    expected = nodewise_inverse(X.T @ X / 100, 100, np.ones(15))
    monkeypatch.setattr(nodewise, "MOST_PIVOTS", 1)
    np.testing.assert_allclose(nodewise_inverse(X.T @ X / 100, 100, np.ones(15)), expected, rtol=1e-5, atol=1e-8)


def test_one_column():
    assert nodewise_inverse(np.array([[4.0]]), 10, np.ones(1)) == 0.25


@pytest.mark.parametrize("multiple", [0, 2])
def test_a_constant_or_repeated_column_is_refused(multiple):
    X = columns(200, 6)
    X[:, 4] = multiple * X[:, 5]
    with pytest.raises(Undetermined) as caught:
        nodewise_inverse(X.T @ X / 200, 200, np.ones(6))
    assert caught.value.column == 4
