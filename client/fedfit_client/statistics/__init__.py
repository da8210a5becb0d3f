"""How a site computes each statistic that `fedfit_common.statistics` declares."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from fedfit_client.statistics import (
    ballot,
    batch,
    block_split,
    consensus,
    description,
    dual_ascent,
    evaluation,
    lead_inverse,
    local_fit,
    median_search,
    multipliers,
    own_debiased,
    quantile_split,
    rao_score,
    score_profile,
    shares,
    summary,
    surrogate,
    surrogate_validation,
    validation,
)
from fedfit_client.statistics.workspace import Computed, Workspace


class Computation(NamedTuple):
    compute: Callable[[Workspace, Any, Collection[str]], Computed]
    # Whether its own pass gives the loss at the request's coefficients. If not, the gate makes a pass for it first.
    sums_the_loss: bool = False


COMPUTATIONS: Mapping[str, Computation] = {
    "summary": Computation(summary.compute),
    "evaluation": Computation(evaluation.compute, sums_the_loss=True),
    "batch": Computation(batch.compute, sums_the_loss=True),
    "local_fit": Computation(local_fit.compute),
    "rao_score": Computation(rao_score.compute, sums_the_loss=True),
    "consensus": Computation(consensus.compute),
    "surrogate": Computation(surrogate.compute, sums_the_loss=True),
    "surrogate_validation": Computation(surrogate_validation.compute),
    "shares": Computation(shares.compute, sums_the_loss=True),
    "quantile_split": Computation(quantile_split.compute, sums_the_loss=True),
    "ballot": Computation(ballot.compute),
    "dual_ascent": Computation(dual_ascent.compute),
    "block_split": Computation(block_split.compute, sums_the_loss=True),
    "own_debiased": Computation(own_debiased.compute),
    "multipliers": Computation(multipliers.compute),
    "score_profile": Computation(score_profile.compute),
    "lead_inverse": Computation(lead_inverse.compute),
    "median_search": Computation(median_search.compute, sums_the_loss=True),
    "description": Computation(description.compute),
    "validation": Computation(validation.compute, sums_the_loss=True),
}
