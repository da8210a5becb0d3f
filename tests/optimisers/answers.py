"""Answers from the pooled table, which use nothing of fedfit's."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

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
