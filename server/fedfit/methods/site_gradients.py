"""The k-grad and n+k-1-grad bootstraps (Yu, Chao and Cheng 2020), from U_j = (G_j - n_j g) / sqrt(n_j).

Both assume that every site draws its rows from one population, so that is tested first.
"""

import math

import numpy as np

from fedfit.methods.federation import Federation
from fedfit.methods.problem import Problem
from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.debiasing_pb2 import ScoreProfile
from fedfit_common.wire.v1.statistics_pb2 import Statistic

# Standard errors beyond the largest that chance would give, allowing for skewed gradients.
MARGIN = 3.0
# A smaller relative difference in the gradients' size does little harm, however sure it is.
HARMLESS = 0.1


class SiteGradients:
    def __init__(self, federation: Federation, problem: Problem, b: Floats) -> None:
        p, self._problem = len(b), problem
        shapes = {"rows": (), "gradient": (p,), "sizes": (p + 4,), "squares": (p + 4,)}
        replies = federation.each(Statistic(score_profile=ScoreProfile(coefficients=encode(b))), shapes)
        self.rows, self.totals, sizes, squares = (
            np.array([each[name] for each in replies.values()]) for name in shapes
        )
        self.mean = self.totals.sum(axis=0) / problem.rows
        if not problem.analysis.published:
            self._check_alike(list(replies), sizes, squares.sum(axis=0) / problem.rows)
        # What the lead's own multiplier sums are to be multiplied by; zero for k-grad.
        self.lead, self.lead_share = -1, 0.0
        if problem.analysis.simultaneous == "n+k-1-grad":
            self.lead = list(replies).index(federation.lead)
            self.lead_share = math.sqrt(problem.rows / (self.rows[self.lead] + len(replies) - 1)) / problem.weight

    def draws(self, rng: np.random.Generator, draws: int) -> Floats:
        """Of the mean gradient's error, without the lead's own rows for n+k-1-grad."""
        U = (self.totals - np.outer(self.rows, self.mean)) / np.sqrt(self.rows)[:, None]
        shares = np.sqrt(self.rows) / self._problem.weight
        if self.lead_share:
            shares = self.lead_share * (np.arange(len(U)) != self.lead)
        return np.asarray((rng.standard_normal((draws, len(U))) * shares) @ U)

    def _check_alike(self, sites: list[str], sizes: Floats, mean_squares: Floats) -> None:
        """Compares each site's mean gradient, and its mean size along each direction, with the pool's."""
        n, p = self.rows[:, None], len(self.mean)
        usual = sizes.sum(axis=0) / n.sum()
        error = np.sqrt(np.maximum(1 / n - 1 / n.sum(), 0))
        limit = math.sqrt(2 * math.log(sizes.size + self.totals.size)) + MARGIN
        spread = np.sqrt(np.maximum(mean_squares - usual**2, 0))
        scaled = np.abs(sizes / n - usual) > np.maximum(limit * error * spread, HARMLESS * usual)
        shifted = np.abs(self.totals / n - self.mean) > limit * error * np.sqrt(mean_squares[:p]) + 1e-12 * usual[:p]
        if odd := [
            site for site, *differs in zip(sites, scaled.any(axis=1), shifted.any(axis=1), strict=True) if any(differs)
        ]:
            raise NoFit(
                f"--simultaneous {self._problem.analysis.simultaneous} assumes that the sites are alike, and the "
                f"gradients at {', '.join(odd[:8])} differ from the rest, so its band would not hold. "
                "Use --simultaneous pooled, which stays valid; or --published to run it all the same."
            )
