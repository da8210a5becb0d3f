"""Sums for de-biasing and for simultaneous bands."""

import math
import secrets
from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.block import Block
from fedfit_common.maths.grouped import linear_predictor
from fedfit_common.maths.linear import normal_draws
from fedfit_common.maths.nodewise import ALIASED, MOST_SITE_DRAWS, exact_on, nodewise_inverse, stretch
from fedfit_common.maths.site_data import Cross, Summand, Total
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, numbers, statistic, vectors
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import LeadInverse, Multipliers, Quantities, ScoreProfile, decode


@statistic(lambda request, sizes: {"gradient": vectors(sizes.p), "draws": vectors(request.draws, sizes.p + 1)})
def multipliers(workspace: Workspace, request: Multipliers, wanted: Collection[str]) -> Computed:
    """The multiplier bootstrap's sums. Whoever knew the multipliers could solve for every row's gradient."""
    return Computed(draw(workspace, decode(request.coefficients, (workspace.p,)), request.draws))


def draw(workspace: Workspace, b: Floats, draws: int) -> Quantities:
    """Each row of `draws` is sum e_i s_i, followed by sum e_i."""
    if not 0 < draws <= MOST_SITE_DRAWS:
        raise BadInput(f"A site makes at most {MOST_SITE_DRAWS:,} draws. Use fewer --draws.")

    rows, p = workspace.rows, len(b)
    if p < draws:  # the same distribution, without a multiplier for every row and draw
        at = workspace.loss.totals(rows, b, ["gradient", "meat"])
        G, n = at["gradient"], workspace.n
        t = math.sqrt(n) * _secret().standard_normal((draws, 1))
        Z = normal_draws(_secret(), at["meat"] - np.outer(G, G) / n, draws) + t * G / n
        return {"gradient": G, "draws": np.hstack([Z, t])}

    def summands(block: Block, eta: Floats) -> dict[str, Summand]:
        slope = workspace.loss.derivatives(block.y, eta).slope
        e = _secret().standard_normal((draws, len(eta)))
        score = block.weight * slope
        return {"gradient": Cross(score), "scores": Cross(e * score), "sum": Total(e)}

    totals = rows.sweep(b, summands)
    return {"gradient": totals["gradient"], "draws": np.column_stack([totals["scores"], totals["sum"]])}


def _secret() -> np.random.Generator:
    return np.random.default_rng(secrets.randbits(128))


def _score_profile_outputs(request: ScoreProfile, sizes: Sizes) -> Outputs:
    return {"rows": numbers(), "gradient": vectors(sizes.p), **alike("sizes squares", vectors(sizes.p + 4))}


@statistic(_score_profile_outputs)
def score_profile(workspace: Workspace, request: ScoreProfile, wanted: Collection[str]) -> Computed:
    """Moments of the rows' gradients along fixed directions, which differ between sites if their populations do."""
    rows, loss, b = workspace.rows, workspace.loss, decode(request.coefficients, (workspace.p,))
    at = loss.totals(rows, b, ["gradient"])

    def moments(block: Block) -> Floats:
        Z = rows.columns(block)
        s = Z * block.weight * loss.derivatives(block.y, linear_predictor(block, Z, b)).slope
        # Each coordinate shows its scale; the sum, and neighbours' sums and differences, show correlation.
        beside = np.roll(s, 1, axis=0)
        overall = [np.abs(each).mean(axis=0) for each in (s, s + beside, s - beside, s.sum(axis=0, keepdims=True))]
        sizes = np.vstack([np.abs(s), *overall])
        return np.stack([sizes.sum(axis=1), (sizes**2).sum(axis=1)])

    sizes, squares = rows.fold(moments, lambda first, second: first + second)
    return Computed(at | {"rows": np.array(float(workspace.n)), "sizes": sizes, "squares": squares})


def _lead_inverse_outputs(request: LeadInverse, sizes: Sizes) -> Outputs:
    return {
        "correction": vectors(sizes.p),
        "errors": vectors(sizes.columns),
        "maxima": numbers(*request.pooled_draws.shape[:1]),
        "remainder": numbers(),
        "site_maxima": numbers(*request.site_draws.shape[:1]),
    }


@statistic(_lead_inverse_outputs)
def lead_inverse(workspace: Workspace, request: LeadInverse, wanted: Collection[str]) -> Computed:
    """De-biasing at the lead. Its inverse and its rows' gradients stay here."""
    basis, rows = workspace.basis, workspace.n
    b, factors, g = (decode(each, (basis.size,)) for each in (request.coefficients, request.factors, request.gradient))
    at = workspace.totals(b, ["information"])
    H = at["information"] / workspace.moments.weight
    theta = nodewise_inverse(H, rows, factors)
    is_sparse = np.count_nonzero(b) < rows / 3
    if is_sparse and not request.published:
        theta = exact_on(b != 0, theta, H)

    if max(request.band, default=0) >= len(basis.scale):
        raise BadInput("The band names columns that the design does not have.")
    noise = decode(request.pooled_draws)
    W = noise @ theta.T
    variances, spread = (request.weight * np.mean(each**2, axis=0) for each in (W, noise))
    if not (request.published or workspace.loss.has_dispersion):
        W *= stretch(theta, H, variances, spread, workspace.moments.weight / rows)
    elsewhere = max(1 - workspace.moments.weight / request.weight, 0)
    remainder = _remainder(H, b != 0, g, spread / request.weight) * elsewhere / rows
    if elsewhere and not is_sparse:  # the inverse is rough even on the support, and leaves too much to be settled
        remainder = max(remainder, 1.0)
    wider = 1.0 if request.published else math.sqrt(1 + remainder)
    W = wider * basis.original(W)
    errors = np.sqrt(np.mean(W**2, axis=0))
    # Each draw is studentised by the others, as the estimate is, so the band allows for the errors' own noise.
    ratios = W / np.sqrt(np.maximum(len(W) * errors**2 - W**2, 1e-300) / max(len(W) - 1, 1))
    values = {"correction": theta @ g, "errors": errors, "remainder": remainder, "maxima": _maxima(ratios, request)}
    if request.HasField("site_draws"):
        draws = decode(request.site_draws)
        if request.own_share:
            own = draw(workspace, b, len(draws))["draws"]
            draws = draws + request.own_share * (own[:, :-1] - own[:, -1:] * g * workspace.moments.weight / rows)
        ratios = wider * basis.original(draws @ theta.T) / decode(request.units, errors.shape)
        values["site_maxima"] = _maxima(ratios, request)
    return Computed(values)


def _remainder(H: Floats, support: Flags, g: Floats, noise: Floats) -> float:
    """About N (b - truth)' H (b - truth) / phi: the gradient that is left on the support, and the support's own noise.

    Times 1 / n - 1 / N, it is the variance that the lead's Hessian adds to an estimate, as a share of the usual one.
    """
    step = np.linalg.pinv(H[np.ix_(support, support)], ALIASED, hermitian=True) @ g[support]
    return float(g[support] @ step * np.trace(H) / max(noise.sum(), 1e-300) + support.sum())


def _maxima(ratios: Floats, request: LeadInverse) -> Floats:
    return np.asarray(np.abs(ratios[:, list(request.band)]).max(axis=1, initial=0))
