"""Pooled answers in numpy and scipy, which share no code with fedfit."""

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit, ndtr
from scipy.stats import norm

from tests.tables_for_fits import pooled

# Each family's outcome, its options, and the slope of a row's loss in its linear predictor.
FAMILIES = {
    "gaussian": ("real", {}, lambda y, eta, fit: eta - y),
    "binomial": ("binary", {}, lambda y, eta, fit: expit(eta) - y),
    "poisson": ("count", {}, lambda y, eta, fit: np.exp(eta) - y),
    "gamma": ("positive", {"link": "log"}, lambda y, eta, fit: 1 - y * np.exp(-eta)),
    "quantile": ("real", {"tau": 0.3}, lambda y, eta, fit: ndtr((eta - y) / fit.figures["bandwidth"]) - 0.3),
}


def design(sites, outcome):
    frame = pooled(sites)
    return np.column_stack([np.ones(len(frame)), frame.filter(regex=r"^x\d")]), frame[outcome].to_numpy(float)


def formula(sites, outcome):
    return f"{outcome} ~ " + " + ".join(next(iter(sites.values())).filter(regex=r"^x\d"))


def violation(X, slopes, b, lam, penalty="lasso", scale=1.0, weights=None, free=(0,)):
    """The largest breach of the optimality conditions, on the standardised scale."""
    weights = np.ones(len(X)) if weights is None else weights
    centred = X - np.average(X, 0, weights)
    deviations = np.sqrt(np.average(centred**2, 0, weights))
    centred[:, 0], deviations[0] = 1, 1
    gradient, c = (weights * slopes) @ centred / deviations / weights.sum(), b * deviations / scale
    alpha = {"ridge": 0, "elastic-net": 0.5}.get(penalty, 1)
    pull = {
        "scad": np.clip((3.7 * lam - np.abs(c)) / 2.7, 0, lam),
        "mcp": np.maximum(lam - np.abs(c) / 3, 0),
    }.get(penalty, np.full(len(b), alpha * lam))
    held = ~np.isin(np.arange(len(b)), free)
    gradient, pull = gradient + held * (1 - alpha) * lam * c, held * pull
    return np.where(c != 0, np.abs(gradient + pull * np.sign(c)), np.abs(gradient) - pull).max()


def check_loss(X, y, b, tau, weights=1.0):
    r = y - X @ b
    return np.sum(weights * r * (tau - (r < 0)))


def exact_quantile(X, y, tau, weights=1.0):
    bounds = np.outer(weights * np.ones(len(y)), [tau - 1, tau])
    return -linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=bounds).eqlin.marginals


def nid_errors(X, y, tau):
    """Hendricks and Koenker's sandwich, with Hall and Sheather's bandwidth."""
    z = norm.ppf(tau)
    h = len(y) ** (-1 / 3) * norm.ppf(0.975) ** (2 / 3) * (1.5 * norm.pdf(z) ** 2 / (2 * z**2 + 1)) ** (1 / 3)
    density = np.maximum(2 * h / (X @ (exact_quantile(X, y, tau + h) - exact_quantile(X, y, tau - h))), 0)
    bread = np.linalg.inv(X.T * density @ X)
    return np.sqrt(np.diag(tau * (1 - tau) * bread @ X.T @ X @ bread))
