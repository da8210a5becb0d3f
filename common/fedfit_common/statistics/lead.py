"""The lead's part in CSL: its own curvature stands in for the pooled one, and never leaves."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.maths.block import Block
from fedfit_common.maths.descent import bfgs
from fedfit_common.maths.linear import Singular
from fedfit_common.maths.penalties import Penalty
from fedfit_common.maths.site_data import Cross, Gram, Summand, Total
from fedfit_common.maths.sparse_quadratic import TooDense
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, numbers, statistic, vectors
from fedfit_common.statistics.local_solver import minimise
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import Surrogate, SurrogateValidation, decode

MOST_LAMBDAS = 25


@statistic(lambda request, sizes: {"point": vectors(sizes.p)}, sums_the_loss=True)
def surrogate(workspace: Workspace, request: Surrogate, wanted: Collection[str]) -> Computed:
    p = workspace.p
    b, g = decode(request.coefficients, (p,)), decode(request.gradient, (p,))
    penalty = Penalty.from_wire(request.penalty, p)
    if request.published:
        point, losses = surrogate_minimum(workspace, penalty, b, g, request.tolerance)
        return Computed({"point": point}, losses)
    K, loss = workspace.state.get("curvature") or own_curvature(workspace, b)
    if request.HasField("move"):
        s, q = decode(request.move, (p,)), decode(request.change, (p,))
        if s @ q > 1e-10 * np.linalg.norm(s) * np.linalg.norm(q):
            bfgs(K, s, q)
    try:
        return Computed({"point": penalty.minimise(K, g, b)}, [loss], state={"curvature": (K, loss)})
    except Singular:
        raise NoFit("No fit was reached: the loss has gone flat, as under separation. Use --method newton.") from None


def own_curvature(workspace: Workspace, b: Floats) -> tuple[Floats, Floats]:
    """And the loss where it was taken."""
    at = workspace.totals(b, ["loss", "information"])
    return damped(workspace, at["information"] / workspace.moments.weight), at["loss"]


def damped(workspace: Workspace, H: Floats) -> Floats:
    """Raises H's diagonal in place, so that it is definite however few the rows."""
    moments, basis, diagonal = workspace.moments, workspace.basis, H.diagonal()
    damping = 0.001 if workspace.n > 3 * basis.size else 0.05
    # A column that is constant here has the usual curvature in the pool.
    constant = moments.squares[0, basis.kept] <= 1e-9 * moments.weight * basis.scale[basis.kept] ** 2
    constant[0] &= not workspace.model.terms.intercept
    constant |= diagonal <= 1e-9 * diagonal.max()
    usual = np.median(diagonal[~constant]) if not constant.all() else 1.0
    H.flat[:: len(H) + 1] += damping * diagonal + constant * usual
    return H


def surrogate_minimum(
    workspace: Workspace, penalty: Penalty, b: Floats, g: Floats, tolerance: float
) -> tuple[Floats, list[Floats]]:
    """Of L_1(c) / n_1 + c'(g - G_1(b) / n_1) + penalty(c); and the losses at b and at that minimum."""
    rows, family = workspace.rows, workspace.family
    at = family.totals(rows, b, ["loss", "gradient"])
    tilt = workspace.moments.weight * g - at["gradient"]
    point, there, converged = minimise(rows, family, b, np.zeros((len(b), len(b))), b, tolerance, tilt, penalty)
    if not converged:
        raise NoFit("CSL as published diverged: the lead's surrogate has no minimum. Drop --published, or use newton.")
    return point, [at["loss"], there["loss"]]


def _surrogate_validation_outputs(request: SurrogateValidation, sizes: Sizes) -> Outputs:
    return {"scored": numbers(), **alike("score error", numbers(len(request.lambdas))), "point": vectors(sizes.p)}


@statistic(_surrogate_validation_outputs)
def surrogate_validation(workspace: Workspace, request: SurrogateValidation, wanted: Collection[str]) -> Computed:
    """The lead's part in distributed cross-validation. Surrogates are scored to second order about b."""
    p, weights = workspace.p, decode(request.weights).ravel()
    b, G = decode(request.coefficients, (p,)), decode(request.gradients, (len(weights), p))
    allowed = 2 <= len(weights) <= workspace.model.folds
    if workspace.folds is None or not allowed or not 0 < len(request.lambdas) <= MOST_LAMBDAS:
        raise BadInput("The request asks for more lambdas or folds than the study has.")
    members = (workspace.folds - 1) % len(weights) == np.arange(len(weights))[:, None]
    if not members.any(axis=1).all():
        raise NoFit("The lead has no rows in one of the folds. Use fewer --folds, or another --lead.")

    def summands(block: Block, eta: Floats) -> dict[str, Summand]:
        slope = workspace.loss.derivatives(block.y, eta).slope
        w = block.weight * members[:, block.span]
        return {"gradient": Cross(w * slope), "weight": Total(w)}

    own = workspace.rows.sweep(b, summands)
    if request.published:
        G, weights = G + own["gradient"], weights + own["weight"]

    penalties = [replace(Penalty.from_wire(request.penalty, p), strength=each) for each in request.lambdas]
    by_fold: list[Floats] = []
    for held, gradient, weight in zip(members, G, weights, strict=True):
        training = (G.sum(axis=0) - gradient) / (weights.sum() - weight)
        by_fold.append(_scores(workspace, penalties, b, held, training, gradient / weight))
        penalties = penalties[: len(by_fold[-1])]
    scores = np.array([each[: len(penalties)] for each in by_fold])
    mean = np.average(scores, axis=0, weights=weights)

    best, g = penalties[int(np.argmin(mean))], G.sum(axis=0) / weights.sum()
    if request.published:
        point, losses = surrogate_minimum(workspace, best, b, g, request.tolerance)
    else:
        point, losses = best.minimise(own_curvature(workspace, b)[0], g, b), []
    unscored = (0, len(request.lambdas) - len(penalties))
    values = {
        "scored": np.array(float(len(penalties))),
        "score": np.pad(mean, unscored),
        "error": np.pad(scores.std(axis=0, ddof=1) / math.sqrt(len(scores)), unscored),
        "point": point,
    }
    return Computed(values, losses)


def _scores(
    workspace: Workspace, penalties: Sequence[Penalty], b: Floats, held: Flags, training: Floats, testing: Floats
) -> Floats:
    """The change in one fold's surrogate at each fit to the other folds, for as far as those rows determine it."""
    loss = workspace.loss

    def train(block: Block, eta: Floats) -> dict[str, Total | Gram]:
        w = block.weight * ~held[block.span]
        return {"curvature": Gram(w * loss.information(block.y, eta)), "weight": Total(w)}

    at = workspace.rows.sweep(b, train)
    K = damped(workspace, at["curvature"] / at["weight"])
    rows = np.count_nonzero(~held)
    # Only the damping would bound a surrogate whose solution is denser than this, and solving it is slow.
    most = 0.75 * rows if len(b) > rows and penalties[0].alpha == 1 else math.inf
    fits = [penalties[0].minimise(K, training, b, np.zeros_like(b))]
    with suppress(TooDense):
        for penalty in penalties[1:]:
            fits.append(penalty.minimise(K, training, b, fits[-1], most))

    def test(block: Block, eta: Floats) -> dict[str, Total]:
        w = block.weight * held[block.span]
        return {"bend": Total(w * loss.information(block.y, eta[0]) * (eta[1:] - eta[0]) ** 2), "weight": Total(w)}

    at = workspace.rows.sweep(np.array([b, *fits]), test)
    return np.asarray((np.array(fits) - b) @ testing + at["bend"] / at["weight"] / 2)
