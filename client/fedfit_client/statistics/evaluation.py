"""The loss and its derivatives at the coordinator's coefficients."""

from collections.abc import Collection

import numpy as np

from fedfit_client.design.moments import OUTCOME
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.maths.loss import Loss
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Evaluation

SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN = 25_000, 200


def compute(workspace: Workspace, request: Evaluation, wanted: Collection[str]) -> Computed:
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
    if not is_glm or workspace.matrix.cohort.model.terms.offsets:
        return family.null_totals(workspace.rows, intercept)
    with np.errstate(all="ignore"):
        at_mean = np.concatenate(workspace.loss.derivatives(moments.mean[[OUTCOME]], np.array([intercept])))
    return np.asarray(moments.weight * at_mean + [moments.null_deviance / 2, 0, 0])


def sample_stride(workspace: Workspace) -> int:
    """One sample serves a site's own start and the rough Hessians."""
    return workspace.matrix.cohort.rows // max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * len(workspace.matrix.columns))
