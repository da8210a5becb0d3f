"""The loss and its derivatives at the coordinator's coefficients."""

from collections.abc import Collection

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.family import Points
from fedfit_common.maths.loss import Loss
from fedfit_common.statistics.declaration import Outputs, Sizes, alike, matrices, numbers, statistic, vectors
from fedfit_common.statistics.workspace import OUTCOME, Computed, Workspace
from fedfit_common.wire import Batch, Evaluation, Shares, decode

SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN = 25_000, 200
MOST_POINTS, MOST_HESSIANS = 2500, 32


def _evaluation_outputs(request: Evaluation, sizes: Sizes) -> Outputs:
    return {
        **alike("loss pearson likelihood total_curvature slope_squares flat", numbers()),
        **alike("gradient scale_cross", vectors(sizes.p)),
        **alike("hessian rough_hessian information meat", matrices(p=sizes.p)),
        "gram": matrices(p=sizes.width),
        "null": numbers(3),
        "scale_terms": numbers(2),
    }


@statistic(_evaluation_outputs, sums_the_loss=True)
def evaluation(workspace: Workspace, request: Evaluation, wanted: Collection[str]) -> Computed:
    coefficients = decode(request.coefficients, (workspace.p,))
    totals = workspace.totals(coefficients, {"loss", *wanted, *(["information", "gram"] if "flat" in wanted else [])})
    if "null" in wanted:
        totals["null"] = _null_totals(workspace, request.null_intercept)
    if "rough_hessian" in wanted:
        stride, sample = workspace.rows.thinned(sample_stride(workspace))
        totals["rough_hessian"] = stride * workspace.family.totals(sample, coefficients, ["hessian"])["hessian"]
    if "flat" in wanted:
        totals["flat"] = np.array(_is_flat(totals["information"], totals["gram"]), np.float64)
    depends_on_coefficients = not {"gram", "null"}.issuperset(wanted)
    null_loss = float(totals["null"][0]) if "null" in wanted else None
    return Computed(totals, [totals["loss"] if depends_on_coefficients else 0.0], null_loss)


def _is_flat(information: Floats, gram: Floats) -> bool:
    """Whether the loss has no curvature left in a direction in which the rows do vary, as under separation."""
    sizes, directions = np.linalg.eigh(gram)
    varying = sizes > 1e-6 * sizes[-1]
    white = directions[:, varying] / np.sqrt(sizes[varying])
    curvatures = np.linalg.eigvalsh(white.T @ information @ white)
    return bool(curvatures.size and curvatures[0] < 1e-7 * curvatures[-1])


def _null_totals(workspace: Workspace, intercept: float) -> Floats:
    """Without an offset, a GLM's null model depends on the rows only through their mean and their deviance about it."""
    family, moments = workspace.family, workspace.moments
    is_glm = isinstance(family, Loss) and family.has_likelihood and not family.scale
    if not is_glm or workspace.model.terms.offsets:
        return family.null_totals(workspace.rows, intercept)
    with np.errstate(all="ignore"):
        at_mean = np.concatenate(workspace.loss.derivatives(moments.mean[[OUTCOME]], np.array([intercept])))
    return np.asarray(moments.weight * at_mean + [moments.null_deviance / 2, 0, 0])


def sample_stride(workspace: Workspace) -> int:
    """One sample serves a site's own start and the rough Hessians."""
    return workspace.n // max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * len(workspace.layout.columns))


def _batch_outputs(request: Batch, sizes: Sizes) -> Outputs:
    points = len(request.left_out)
    return {
        **alike("loss whole_loss weight total_curvature slope_squares likelihood", numbers(points)),
        **alike("gradient drift", vectors(points, sizes.p)),
        **alike("closeness weight_squares", matrices(p=sizes.p)),
        "column_sums": vectors(sizes.p),
        "hessian": matrices(len(request.curved), p=sizes.p),
    }


@statistic(_batch_outputs, sums_the_loss=True)
def batch(workspace: Workspace, request: Batch, wanted: Collection[str]) -> Computed:
    """Several models in one pass over the rows, such as a path's lambdas and their cross-validation folds."""
    left_out, curved = list(request.left_out), list(request.curved)
    coefficients = decode(request.coefficients, (len(left_out), workspace.p))
    if not 0 < len(left_out) <= MOST_POINTS or max(left_out) > workspace.model.folds:
        raise BadInput("The request asks for more points or folds than the study has.")
    if len(curved) > MOST_HESSIANS or max(curved, default=0) >= len(left_out):
        raise BadInput("The request asks for too many Hessians, or for one at a point that it does not give.")
    points = Points(coefficients, left_out, workspace.folds if any(left_out) else None, curved)
    found = workspace.family.batch(workspace.rows, points, wanted)
    return Computed(found, [found["whole_loss"]])


def _shares_outputs(request: Shares, sizes: Sizes) -> Outputs:
    return alike("squares fourth_powers", vectors(len(sizes.layout.parameters)))


@statistic(_shares_outputs, sums_the_loss=True)
def shares(workspace: Workspace, request: Shares, wanted: Collection[str]) -> Computed:
    """Powers of this site's share of the pooled information about each coefficient."""
    sizes = workspace.sizes
    at = workspace.totals(decode(request.coefficients, (sizes.p,)), ["loss", "information"])
    V = decode(request.directions, (len(sizes.layout.parameters), sizes.p))
    h = (V @ at["information"] * V).sum(axis=1)
    return Computed({"squares": h**2, "fourth_powers": h**4}, [at["loss"]])
