"""Errors that are clustered by site: I^-1 (sum G_j G_j') I^-1 k / (k - 1), for k sites.

They hold only for a coefficient whose information is spread over many sites. With shares h_j of it, and site effects
that could dwarf the noise, the variance rests on (sum h^2)^2 / sum h^4 sites in effect (after Carter et al. 2017).
"""

import numpy as np

from fedfit.problem import Estimate, Federation, Problem
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.linear import inverse
from fedfit_common.wire import Evaluation, Shares, Statistic, encode

FEWEST_CLUSTERS, FEWEST_IN_EFFECT = 10, 5


def clustered(federation: Federation, problem: Problem, b: Floats, information: Floats) -> Estimate:
    replies = federation.each(Statistic(evaluation=Evaluation(coefficients=encode(b))), ["gradient"])
    G, bread = np.stack([each["gradient"] for each in replies.values()]), inverse(information)
    influence = (G - G.mean(axis=0)) @ bread.T * np.sqrt(len(G) / (len(G) - 1))
    if not (too_few := _sites_in_effect(federation, problem, b, bread) < FEWEST_IN_EFFECT).any():
        return Estimate(b, influence.T @ influence)
    errors = np.linalg.norm(problem.original(influence), axis=0)
    note = (
        f"A term has no error if, in effect, fewer than {FEWEST_IN_EFFECT} sites inform it, as when one site has most "
        "of the rows: it would be far too small. Model the sites instead, with (1 | site) or `site`."
    )
    return Estimate(b, None, notes=[note], errors=np.where(too_few, np.nan, errors))


def check_clusters(problem: Problem) -> None:
    """For clusters within sites. Unequal ones count as (sum n)^2 / sum n^2."""
    if (in_effect := problem.rows**2 / problem.group_squares) < FEWEST_CLUSTERS:
        raise BadInput(
            f"--cluster needs at least {FEWEST_CLUSTERS} clusters of like size, or its errors are far too small. "
            f"`{problem.analysis.model.cluster}` makes {problem.groups:,}, which count as {in_effect:.1f}. "
            "Make it a random effect or a factor instead."
        )


def _sites_in_effect(federation: Federation, problem: Problem, b: Floats, bread: Floats) -> Floats:
    """For each of the model's columns. Infinite for one that has no coefficient."""
    loadings = problem.original(np.eye(problem.p)).T
    directions = loadings @ bread
    variances = (directions * loadings).sum(axis=1)
    directions /= np.sqrt(np.where(variances > 0, variances, 1))[:, None]
    request = Statistic(shares=Shares(coefficients=encode(b), directions=encode(directions)))
    totals, kept = federation.sum(request, ["squares", "fourth_powers"]), problem.kept
    sites = np.full(len(loadings), np.inf)
    sites[kept] = totals["squares"][kept] ** 2 / totals["fourth_powers"][kept]
    return sites
