"""The site's own fit, and what the one-shot methods need of it."""

import operator
from collections.abc import Callable, Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.block import Block
from fedfit_common.maths.family import Capability, Family
from fedfit_common.maths.grouped import linear_predictor
from fedfit_common.maths.linear import Singular, inverse, pivots, solve
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, matrices, numbers, statistic, vectors
from fedfit_common.statistics.local_solver import minimise
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import LocalFit, RaoScore, decode

# Rows for each coefficient below which a site counts as tiny.
TINY = 5
SINGULAR = 1e-10


def _local_fit_outputs(request: LocalFit, sizes: Sizes) -> Outputs:
    return {
        **alike("pearson fitted constant tiny_rows", numbers()),
        **alike("estimate weighted_estimate precise_estimate target gradient bend", vectors(sizes.p)),
        **alike("weighted_variance hessian information meat precision", matrices(p=sizes.p)),
    }


@statistic(_local_fit_outputs)
def local_fit(workspace: Workspace, request: LocalFit, wanted: Collection[str]) -> Computed:
    rows, family, p, n = workspace.rows, workspace.family, workspace.p, workspace.n
    anchor, ridge = decode(request.anchor, (p,)), request.ridge * np.eye(p)
    try:
        b, at, converged = minimise(rows, family, anchor, ridge, anchor, request.tolerance)
    except Singular:  # under separation, a Hessian can pass for definite and still be singular
        raise _no_own_fit(family, ridged=bool(request.ridge)) from None
    A, G = at["hessian"], at["gradient"]
    if not converged or (not request.ridge and (n <= p or _singular(A))):
        raise _no_own_fit(family, ridged=bool(request.ridge))
    if not {"estimate", "weighted_estimate", "hessian", "target"}.issuperset(wanted):
        at |= family.totals(rows, b, ["meat", "pearson", *([] if family.canonical else ["information"])])
    information = at.get("information", A)

    def variance() -> Floats:
        bread = inverse(information)
        dispersion = at["pearson"] / (n - p) if family.has_dispersion else 1.0
        return bread @ at["meat"] @ bread.T if request.robust else dispersion * bread

    def precision() -> Floats:
        if _singular(at["meat"]):
            raise _no_own_fit(family, ridged=False)
        return np.asarray(A.T @ solve(at["meat"], A))

    offered: dict[str, Callable[[], Floats | float]] = {
        "estimate": lambda: b,
        "weighted_estimate": lambda: n * b,
        "weighted_variance": lambda: n**2 * variance(),
        "hessian": lambda: A,
        "information": lambda: information,
        "target": lambda: A @ b - G,
        "gradient": lambda: G,
        "bend": lambda: _bend(workspace, b, inverse(A + ridge) @ at["meat"] @ inverse(A + ridge)),
        "meat": lambda: at["meat"],
        "pearson": lambda: at["pearson"],
        "fitted": lambda: float(np.trace(solve(A + ridge, A))),
        # The quadratic that matches the loss at b, taken at the anchor: at zero, a large mean would swamp it.
        "constant": lambda: at["loss"] + (G + A @ (anchor - b) / 2) @ (anchor - b),
        "precision": precision,
        "precise_estimate": lambda: precision() @ b,
        "tiny_rows": lambda: float(n * (n < TINY * p)),
    }
    values = {name: np.asarray(summand()) for name, summand in offered.items() if name in wanted}
    return Computed(values, [at["loss"]], state={"own_fit": (b, A), "meat": at.get("meat")})


def _bend(workspace: Workspace, b: Floats, variance: Floats) -> Floats:
    """What the gradient's tangent at b misses, on average, at a truth that lies b's own error away."""
    rows, loss = workspace.rows, workspace.loss

    def summed(block: Block) -> Floats:
        Z = rows.columns(block)
        eta = linear_predictor(block, Z, b)
        # Beyond one unit, the expansion behind this no longer holds.
        error = np.sqrt(np.clip(((variance @ Z) * Z).sum(axis=0), 0, 1))
        below, at, above = (loss.derivatives(block.y, eta + side * error).slope for side in (-1, 0, 1))
        return np.asarray(Z @ (block.weight * ((below + above) / 2 - at)))

    return rows.fold(summed, operator.add)


def _singular(matrix: Floats) -> bool:
    return not np.all(pivots(matrix) > SINGULAR * np.diag(matrix).max())


def _no_own_fit(family: Family, *, ridged: bool) -> NoFit:
    if ridged:
        remedy = "Use --method newton" if Capability.LOSS in family.offers else "Leave the site out with --sites"
        return NoFit(f"The site's own fit did not converge: it may lie at the edge of the link's range. {remedy}.")
    newton = "newton, or " if Capability.LOSS in family.offers else ""
    return NoFit(
        "The site has no fit of its own: a level or column does not vary there, its outcomes are separated, or it "
        f"has too few rows. Use --method {newton}one-step or aee without --published."
    )


@statistic(lambda request, sizes: {"score": vectors(sizes.p), "precision": matrices(p=sizes.p)}, sums_the_loss=True)
def rao_score(workspace: Workspace, request: RaoScore, wanted: Collection[str]) -> Computed:
    """This site's part of the Rao confidence distribution's step."""
    b = decode(request.coefficients, (workspace.p,))
    at = workspace.totals(b, ["loss", "gradient", "hessian"] if request.refresh else ["loss", "gradient"])
    A = at["hessian"] if request.refresh else workspace.state["own_fit"][1]
    weighted = solve(workspace.state["meat"], A).T
    return Computed({"score": weighted @ at["gradient"], "precision": weighted @ A}, [at["loss"]])
