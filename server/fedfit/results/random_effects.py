"""A mixed fit's variances, as its reader sees them."""

import math
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fedfit.results.estimates import Estimates
from fedfit.results.tabular import Cells, json_value, number
from fedfit_common.wire import decode

SINGULAR = (
    "Singular fit: a random effect's variance is estimated as zero, or a correlation as 1 or -1. The estimates are "
    "still the best fit, but the rows support no more than a simpler random part."
)
# The variance of the logistic distribution.
LATENT_VARIANCE = math.pi**2 / 3


@dataclass(frozen=True)
class RandomEffect:
    group: str
    term: str
    sd: float


@dataclass(frozen=True)
class Correlation:
    """NaN if either effect has no variance."""

    group: str
    terms: tuple[str, str]
    correlation: float


def effects(fit: Estimates) -> list[RandomEffect]:
    return [
        RandomEffect(each.group, column, math.sqrt(variance))
        for each in fit.result.random.terms
        for column, variance in zip(each.columns, np.diag(decode(each.covariance)), strict=True)
    ]


def correlations(fit: Estimates) -> list[Correlation]:
    found = []
    for each in fit.result.random.terms:
        covariance = decode(each.covariance)
        for i, j in combinations(range(len(covariance)), 2):
            both = math.sqrt(covariance[i, i] * covariance[j, j])
            value = float(np.clip(covariance[i, j] / both, -1, 1)) if both else math.nan
            found.append(Correlation(each.group, (each.columns[i], each.columns[j]), value))
    return found


def intraclass_correlations(fit: Estimates) -> dict[str, float]:
    """Of two rows in one group, for random intercepts alone. A logistic model's are on its latent scale."""
    if any(each.terms for each in fit.model.terms.random) or fit.family.link == "log":
        return {}
    innermost_first = effects(fit)
    shared = np.cumsum([each.sd**2 for each in reversed(innermost_first)])[::-1]
    residual = fit.figures["sigma"] ** 2 if "sigma" in fit.figures else LATENT_VARIANCE
    return {
        each.group: float(part / (shared[0] + residual)) for each, part in zip(innermost_first, shared, strict=True)
    }


def criterion(fit: Estimates) -> str:
    if fit.family.quadratic:
        return "maximum likelihood" if fit.result.analysis.ml else "REML"
    nodes = fit.result.analysis.quadrature
    return f"adaptive quadrature with {nodes} nodes" if nodes > 1 else "Laplace's approximation"


def table(fit: Estimates) -> Cells:
    def with_earlier(effect: RandomEffect) -> str:
        own = (each for each in correlations(fit) if (each.group, each.terms[1]) == (effect.group, effect.term))
        return " ".join(f"{each.correlation:.2f}".replace("nan", "NA") for each in own)

    rows = [[f"{each.group}: {each.term}", number(each.sd), with_earlier(each)] for each in effects(fit)]
    rows += [["residual", number(fit.figures["sigma"]), ""]] if "sigma" in fit.figures else []
    width = 3 if correlations(fit) else 2
    return [row[:width] for row in [["random effect", "std. deviation", "correlation"], *rows]]


def remarks(fit: Estimates) -> list[str]:
    found = [SINGULAR] if fit.result.random.singular else []
    if shares := intraclass_correlations(fit):
        scale = "" if "sigma" in fit.figures else ", on the latent scale"
        listed = ", ".join(f"{value:.3g} within {group}" for group, value in shares.items())
        found.append(f"Intraclass correlation{scale}: {listed}")
    return found


def as_json(fit: Estimates) -> dict[str, Any]:
    return {
        "criterion": criterion(fit),
        "singular": fit.result.random.singular,
        "random": [asdict(each) for each in effects(fit)],
        "correlations": [
            {"group": each.group, "terms": list(each.terms), "correlation": json_value(each.correlation)}
            for each in correlations(fit)
        ],
        "icc": intraclass_correlations(fit),
    }
