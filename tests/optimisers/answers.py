"""Answers from the pooled table, which use nothing of fedfit's."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, ndtr
from sklearn.linear_model import Lasso

from tests.tables_for_fits import estimates, pooled

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}
OUTCOMES = {"gaussian": "real", "binomial": "binary", "poisson": "count", "quantile": "real"}


def formula(sites, family, offset=False):
    columns = pooled(sites).filter(regex=r"^x\d").columns
    return f"{OUTCOMES[family]} ~ {' + '.join(columns)}" + " + offset(log(exposure))" * offset


def arrays(sites, family, weighted=False):
    """X, y, weights that sum to one, the offset, and each column's share of the penalty."""
    table = pooled(sites)
    X = np.column_stack([np.ones(len(table)), table.filter(regex=r"^x\d")])
    w = table.w.to_numpy() if weighted else np.ones(len(table))
    w = w / w.sum()
    spread = np.sqrt(w @ (X - w @ X) ** 2)
    spread[0] = 0
    return X, table[OUTCOMES[family]].to_numpy(), w, np.log(table.exposure.to_numpy()) * weighted, spread


def violation(fit, sites, family, lam=0.0, alpha=1.0, weighted=False):
    """Of glmnet's optimality conditions, for standardised columns. `weighted` also brings in the offset."""
    X, y, w, offset, spread = arrays(sites, family, weighted)
    b = estimates(fit)
    slopes = w * (MEANS[family](X @ b + offset) - y)
    ridge = lam * (1 - alpha) / (np.sqrt(w @ (y - w @ y) ** 2) if family == "gaussian" else 1)
    g = slopes @ (X - w @ X)[:, 1:] / spread[1:] + ridge * (b * spread)[1:]
    each = np.where(b[1:] != 0, np.abs(g + lam * alpha * np.sign(b[1:])), np.abs(g) - lam * alpha)
    return max(abs(slopes.sum()), each.max())


def linear_programme(sites, tau, lam=0.0, weighted=False):
    """By its dual: the most of y'd, with each d in w [tau - 1, tau] and |X'd| at most the penalty."""
    X, y, w, offset, spread = arrays(sites, "quantile", weighted)
    n, p = X.shape
    bounds = [*zip(n * w * (tau - 1), n * w * tau, strict=True), *zip(-n * lam * spread, n * lam * spread, strict=True)]
    solved = linprog(
        np.r_[offset - y, np.zeros(p)], A_eq=sparse.hstack([X.T, sparse.eye(p)]), b_eq=np.zeros(p), bounds=bounds
    )
    return -solved.eqlin.marginals


def sparse_sites(rows, columns, sites, seed=0):
    """Alike sites, where only x6, x12, x15 and x20 move the mean, and x1 the spread (Yu, Lin and Wang 2017)."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        x[:, j] = 0.5 * x[:, j - 1] + np.sqrt(0.75) * x[:, j]
    x[:, 0] = ndtr(x[:, 0])
    eta = x[:, [5, 11, 14, 19]].sum(axis=1)
    table = {f"x{j + 1}": x[:, j] for j in range(columns)}
    table |= {"real": eta + 0.7 * x[:, 0] * rng.standard_normal(rows), "binary": 1 * (rng.random(rows) < expit(eta))}
    frame = pd.DataFrame(table | {"exposure": np.ones(rows)})
    return {f"s{j:02}": frame.iloc[j::sites].reset_index(drop=True) for j in range(sites)}


def selected(fit):
    return (np.flatnonzero(estimates(fit)[1:]) + 1).tolist()


def ballots(sites, lam):
    """For each site, the columns that its own gaussian lasso selects."""
    own = [arrays({name: frame}, "gaussian") for name, frame in sites.items()]
    return np.array([Lasso(lam, tol=1e-12).fit(X[:, 1:] / spread[1:], y).coef_ != 0 for X, y, _, _, spread in own])
