"""The loss and its derivatives at the coordinator's coefficients."""

from collections.abc import Callable, Collection

import numpy as np

from fedfit_client.design.block import Block
from fedfit_client.design.moments import OUTCOME
from fedfit_client.design.risk_sets import evaluate_survival
from fedfit_client.design.rows import Cross, Gram, Rows, Total
from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.columns import Floats
from fedfit_common.maths.cox import Cox
from fedfit_common.maths.loss import Loss
from fedfit_common.wire.arrays import Quantities, decode
from fedfit_common.wire.v1.statistics_pb2 import Evaluation

SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN = 25_000, 200


def compute(workspace: Workspace, request: Evaluation, wanted: Collection[str]) -> Computed:
    coefficients = decode(request.coefficients, (workspace.basis.size,))
    known = _null_from_moments(workspace, request.null_intercept) if "null" in wanted else {}
    summed = {"loss", *wanted, *(["information", "gram"] if "flat" in wanted else [])} - known.keys()
    totals = evaluate(workspace.rows, workspace.loss, coefficients, summed, request.null_intercept) | known
    if "rough_hessian" in wanted:
        stride, sample = workspace.rows.thinned(sample_stride(workspace))
        totals["rough_hessian"] = stride * evaluate(sample, workspace.loss, coefficients, ["hessian"])["hessian"]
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


def _null_from_moments(workspace: Workspace, intercept: float) -> Quantities:
    """Without an offset, a GLM's null model depends on the rows only through their mean and their deviance about it."""
    loss, moments = workspace.loss, workspace.moments
    if workspace.matrix.cohort.model.terms.offsets or loss.scale or not (loss.has_likelihood and loss.separate_rows):
        return {}
    with np.errstate(all="ignore"):
        at_mean = np.concatenate(loss.derivatives(moments.mean[[OUTCOME]], np.array([intercept])))
    return {"null": moments.weight * at_mean + [moments.null_deviance / 2, 0, 0]}


def sample_stride(workspace: Workspace) -> int:
    """One sample serves a site's own start and the rough Hessians."""
    return workspace.matrix.cohort.rows // max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * len(workspace.matrix.columns))


def evaluate(
    rows: Rows, loss: Loss, coefficients: Floats, wanted: Collection[str], null_intercept: float = 0.0
) -> Quantities:
    if isinstance(loss, Cox):
        return evaluate_survival(rows, loss, coefficients, wanted)

    def summands(block: Block, eta: Floats) -> dict[str, Total | Cross | Gram]:
        y, w = block.y, block.weight
        value, slope, curvature = loss.derivatives(y, eta)
        in_scale: tuple[Floats, ...] = loss.scale_derivatives(y, eta) if "scale_terms" in wanted else ()

        def null() -> Total:
            predictor = null_intercept + (np.zeros_like(y) if block.offset is None else block.offset)
            return Total(w * np.stack(loss.derivatives(y, predictor)))

        offered: dict[str, Callable[[], Total | Cross | Gram]] = {
            "loss": lambda: Total(w * value),
            "gradient": lambda: Cross(w * slope),
            "hessian": lambda: Gram(w * curvature),
            "information": lambda: Gram(w * loss.information(y, eta)),
            "meat": lambda: Gram((w * slope) ** 2),
            "gram": lambda: Gram(w),
            "pearson": lambda: Total(w * slope**2 / loss.information(y, eta)),
            "likelihood": lambda: Total(loss.likelihood_terms(y, eta, w, block.trials)),
            "total_curvature": lambda: Total(w * curvature),
            "slope_squares": lambda: Total(w * slope**2),
            "scale_terms": lambda: Total(w * np.stack(in_scale[:2])),
            "scale_cross": lambda: Cross(w * in_scale[2]),
            "null": null,
        }
        return {name: summand() for name, summand in offered.items() if name in wanted}

    return rows.sweep(coefficients, summands)
