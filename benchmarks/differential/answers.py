"""Each case's answer on the pooled rows, from statsmodels or a linear programme, and how far a fit is from it."""

from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from scipy import sparse
from scipy.optimize import linprog, minimize_scalar
from scipy.stats import norm

import fedfit
from benchmarks.differential.models import Case

LINKS = {
    "identity": "Identity",
    "log": "Log",
    "inverse": "InversePower",
    "sqrt": "Sqrt",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
}


class Gap(NamedTuple):
    """How far the estimates are off, in standard errors, and the errors, as the log of a ratio."""

    estimates: float
    errors: float = 0.0


def gap(case: Case, fit: fedfit.Fit) -> Gap:
    family, errors = case.options["family"], np.array([each.std_error for each in fit.coefficients])
    if family == "quantile":
        return _quantile_gap(case, fit.estimates, errors)
    if case.options["method"] == "vote":
        kept = fit.estimates != 0
        pooled, covariance = _glm_answer(case, case.design[:, kept], fit.estimates[kept], robust=True)
        return Gap(np.max(np.abs(fit.estimates[kept] - pooled) / np.sqrt(np.diag(covariance))))
    if "penalty" in case.options:
        return Gap(_violation(case, fit.estimates))
    if family == "huber":
        answer = sm.RLM(case.rows.y, case.design).fit(scale_est=_median_scale, conv="coefs", tol=1e-13, maxiter=2000)
        pooled, theirs = answer.params.to_numpy(), _huber_errors(case.design, answer)
    else:
        pooled, covariance = _answer(case, fit.estimates, fit.result.se == "robust")
        theirs = np.sqrt(np.diag(covariance))
    if fit.covariance is None:  # the terms give the outcome exactly, so statsmodels' errors are only rounding
        theirs = theirs.clip(1e-6 * np.abs(pooled).max())
    is_comparable = family != "cox" or fit.result.se == "model"  # statsmodels has no robust errors under Efron's ties
    return Gap(np.max(np.abs(fit.estimates - pooled) / theirs), _log_ratio(errors, theirs) * is_comparable)


def _log_ratio(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The furthest from zero, with its sign. An error that is withheld is not wrong."""
    ratios = np.nan_to_num(np.log(ours / theirs))
    return float(ratios[np.argmax(np.abs(ratios))])


def _answer(case: Case, start: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    if case.options["family"] != "cox":
        return _glm_answer(case, case.design, start, robust)
    model, spread = _cox(case), case.design[:, 1:].std(axis=0)
    answer = model.fit(start_params=start * spread, tol=1e-12)
    return answer.params / spread, answer.cov_params() / np.outer(spread, spread)


def _cox(case: Case) -> sm.PHReg:
    X = case.design[:, 1:]
    return sm.PHReg(case.rows.y, (X - X.mean(0)) / X.std(0), case.rows.event, strata=case.rows.site, ties="efron")


def _glm(case: Case, X: np.ndarray, alpha: float = 1.0) -> sm.GLM:
    name = case.options["family"]
    if name == "negative-binomial":
        family = sm.families.NegativeBinomial(alpha=alpha)
    else:
        family = getattr(sm.families, name.title())(getattr(sm.families.links, LINKS[case.options["link"]])())
    return sm.GLM(case.rows.y.to_numpy(), X, family, offset=case.rows.get("o"), var_weights=case.rows.get("w"))


def _glm_answer(case: Case, X: np.ndarray, start: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Scoring starts at the fit, and leaves it unless that is a root."""

    def fit(log_alpha: float = 0.0) -> sm.GLM:
        return _glm(case, X, np.exp(log_alpha)).fit(start, tol_criterion="params", atol=0, rtol=1e-12, maxiter=300)

    log_alpha = 0.0
    if case.options["family"] == "negative-binomial":
        profile = minimize_scalar(lambda each: -fit(each).llf, bounds=(-12, 6), options={"xatol": 1e-9})
        log_alpha = profile.x
    if case.options["link"] == "cloglog":
        return _cloglog_answer(X, case.rows.y.to_numpy(), start, robust)
    answer = fit(log_alpha)
    bread = np.linalg.inv(-answer.model.hessian(answer.params, scale=1, observed=False))
    scores = answer.model.score_obs(answer.params, scale=1)
    return answer.params, bread @ scores.T @ scores @ bread if robust else bread * answer.scale


def _cloglog_answer(X: np.ndarray, y: np.ndarray, b: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """One scoring step. statsmodels and R clip probabilities, which this link reaches from a predictor of 3.6."""
    hazard = np.exp(X @ b)
    probability = -np.expm1(-hazard)
    scores = X * ((y - probability) * hazard / probability)[:, None]
    bread = np.linalg.inv(X.T * (hazard**2 * np.exp(-hazard) / probability) @ X)
    return b + bread @ scores.sum(axis=0), bread @ scores.T @ scores @ bread if robust else bread


def _median_scale(model: sm.RLM, residuals: np.ndarray) -> float:
    return float(np.median(np.abs(residuals)) / 0.6745)


def _huber_errors(X: np.ndarray, answer: sm.RLM) -> np.ndarray:
    """As MASS's summary.rlm."""
    (n, p), z = X.shape, answer.resid / answer.scale
    inside = np.abs(z) <= 1.345
    kappa = 1 + p * np.var(inside, ddof=1) / (n * inside.mean() ** 2)
    deviation = answer.scale * np.sqrt(np.sum(z.clip(-1.345, 1.345) ** 2) / (n - p)) * kappa / inside.mean()
    return deviation * np.linalg.norm(np.linalg.pinv(X), axis=1)


def _standardising(case: Case) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    weights, X = case.rows.get("w", np.ones(len(case.rows))), case.design[:, 1:]
    centre = np.average(X, axis=0, weights=weights)
    return np.asarray(weights), centre, np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights))


def _violation(case: Case, b: np.ndarray) -> float:
    """The largest breach of glmnet's optimality conditions, in standard errors of the gradient."""
    (weights, centre, spread), family = _standardising(case), case.options["family"]
    strength, alpha = case.options["lambda_"], {"lasso": 1, "ridge": 0, "elastic-net": 0.5}[case.options["penalty"]]
    if family == "cox":
        slopes, g, noise = b * spread, -_cox(case).score(b * spread), np.sqrt(case.rows.event.sum())
        free = 0.0
    else:
        slopes, factors = b[1:] * spread, _glm(case, case.design).score_factor(b, scale=1)
        g, free, noise = -factors @ (case.design[:, 1:] - centre) / spread, factors.sum(), np.linalg.norm(factors)
    y = case.rows.y
    unit = (
        np.sqrt(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)) if family == "gaussian" else 1
    )
    g, bound = g + weights.sum() * strength * (1 - alpha) * slopes / unit, weights.sum() * strength * alpha
    breaches = np.where(slopes != 0, np.abs(g + bound * np.sign(slopes)), np.abs(g) - bound)
    return float(max(breaches.max(), abs(free)) / noise)


def _quantile_fit(case: Case, tau: float) -> np.ndarray:
    """From the dual programme. A lasso's penalty is two more rows for each column."""
    (weights, centre, spread), y = _standardising(case), case.rows.y.to_numpy()
    Z = np.column_stack([np.ones(len(y)), (case.design[:, 1:] - centre) / spread])
    level, unit = np.median(y), np.subtract(*np.quantile(y, [0.9, 0.1])) or 1.0
    bound = weights.sum() * case.options.get("lambda_", 0)
    limits = [*zip((tau - 1) * weights, tau * weights, strict=True), *[(-bound, bound)] * len(centre)]
    A = sparse.hstack([sparse.csr_array(Z.T), sparse.eye_array(Z.shape[1]).tocsc()[:, 1:]])
    costs = -np.append((y - level) / unit, np.zeros(len(centre)))
    c = -unit * linprog(costs, A_eq=A, b_eq=np.zeros(Z.shape[1]), bounds=limits).eqlin.marginals
    return np.append(level + c[0] - c[1:] / spread @ centre, c[1:] / spread)


def _quantile_gap(case: Case, b: np.ndarray, errors: np.ndarray) -> Gap:
    """Against a bootstrap's errors. A tied outcome has none, so its objective must be within ten rows' losses."""
    tau, (weights, _, spread), X = case.options["tau"], _standardising(case), case.design

    def objective(c: np.ndarray) -> np.ndarray:
        r = case.rows.y.to_numpy() - X @ c
        penalty = weights.sum() * case.options.get("lambda_", 0) * np.abs(c[1:]) * spread
        return np.append(weights * np.maximum(tau * r, (tau - 1) * r), penalty)

    pooled, random = _quantile_fit(case, tau), np.random.default_rng(0)
    plain = {name: value for name, value in case.options.items() if name != "lambda_"}
    resampled = (case.rows.assign(w=weights * random.exponential(size=len(weights))) for _ in range(40))
    draws = [_quantile_fit(Case("", rows, case.numbers, case.factors, plain), tau) for rows in resampled]
    theirs = np.subtract(*np.quantile(draws, [0.9, 0.1], axis=0)) / (2 * norm.ppf(0.9))
    excess, typical = np.sum(objective(b) - objective(pooled)), np.quantile(objective(pooled), 0.9)
    if case.rows.y.nunique() < len(X) / 10 and excess <= 10 * typical:
        return Gap(0.0)
    return Gap(np.max(np.abs(b - pooled) / theirs.clip(1e-12)), _log_ratio(errors, theirs.clip(1e-12)))
