"""The k-grad and n+k-1-grad bootstraps (Yu, Chao and Cheng 2020), from U_j = (G_j - n_j g) / sqrt(n_j).

Both assume that every site draws its rows from one population, so that is tested first. So does any use of the
lead's inverse in place of the pooled one.
"""

import math
from dataclasses import replace

import numpy as np

from fedfit.problem import Estimate, Federation, Problem
from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import NoFit
from fedfit_common.wire import ScoreProfile, Statistic, encode

# Standard errors beyond the largest that chance would give.
MARGIN = 1.5
# A smaller relative difference in the gradients' size does little harm, however sure it is.
HARMLESS = 0.1
UNLIKE = "The sites differ, so these intervals do not hold. Use --method newton and --simultaneous pooled."


class SiteGradients:
    def __init__(self, federation: Federation, problem: Problem, b: Floats) -> None:
        self._problem = problem
        replies = federation.each(*_profile(b))
        self.rows, self.totals, sizes, squares = (
            np.array([each[name] for each in replies.values()]) for name in ("rows", "gradient", "sizes", "squares")
        )
        self.mean = self.totals.sum(axis=0) / problem.rows
        unlike = _unlike(self.rows, self.totals, sizes, squares)
        self.alike = not unlike.any()
        if unlike.any() and not problem.analysis.published:
            odd = [site for site, differs in zip(replies, unlike, strict=True) if differs]
            raise NoFit(
                f"--simultaneous {problem.analysis.simultaneous} assumes that the sites are alike, and the gradients "
                f"at {', '.join(odd[:8])}{' and others' * (len(odd) > 8)} differ from the rest, so its band would not "
                "hold. Use --simultaneous pooled, which stays valid; or --published to run it all the same."
            )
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


def check_lead(federation: Federation, problem: Problem) -> bool:
    """Whether the lead is like the rest together, which needs no other site's own totals.

    At the null model a site's mean gradient is about -H_j b, so this looks at the Hessians where they matter most.
    """
    if len(federation.sites) == 1:
        return True
    pool, lead = federation.sum(*_profile(problem.origin)), federation.ask(federation.lead, *_profile(problem.origin))
    halves = (np.stack([lead[name], pool[name] - lead[name]]) for name in ("rows", "gradient", "sizes", "squares"))
    alike = not _unlike(*halves).any()
    if not (alike or problem.analysis.published):
        raise NoFit(
            f"--debias --method csl uses the inverse of the lead, {federation.lead}, whose rows differ from the other "
            "sites', so it could select false terms. Use --method newton, whose --simultaneous pooled stays valid; "
            "or --published to run it all the same."
        )
    return alike


def on_unlike_sites(estimate: Estimate) -> Estimate:
    """With --published the fit is given all the same, but not as one that converged."""
    return replace(estimate, converged=False, notes=list(dict.fromkeys([*estimate.notes, UNLIKE])))


def _profile(b: Floats) -> tuple[Statistic, list[str]]:
    return Statistic(score_profile=ScoreProfile(coefficients=encode(b))), ["rows", "gradient", "sizes", "squares"]


def _unlike(rows: Floats, totals: Floats, sizes: Floats, squares: Floats) -> Flags:
    """Whether each site's mean gradient, or its mean size along some direction, is too far from the pool's."""
    n, N, p = rows[:, None], rows.sum(), totals.shape[1]
    g, usual, mean_square = (each.sum(axis=0) / N for each in (totals, sizes, squares))
    z, share = math.sqrt(2 * math.log(sizes.size + totals.size)) + MARGIN, np.maximum(1 / n - 1 / N, 0)
    # Cornish and Fisher's term for skew: a rare column's total moves in jumps of about mean_square / usual.
    skew = z**2 / 6 * share * mean_square / np.maximum(usual, 1e-300)
    chance = z * np.sqrt(share * np.maximum(mean_square - usual**2, 0)) + skew
    scaled = np.abs(sizes / n - usual) > np.maximum(chance, HARMLESS * usual)
    shifted = np.abs(totals / n - g) > (z * np.sqrt(share * mean_square) + skew + 1e-9 * usual)[:, :p]
    return np.asarray(scaled.any(axis=1) | shifted.any(axis=1))
