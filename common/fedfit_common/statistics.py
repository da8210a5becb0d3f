"""Everything that a site can be asked to compute, and what each can release.

Both ends work out a reply's shapes from here, so a site never takes the coordinator's word for what a quantity is.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from fedfit_common.errors import BadInput
from fedfit_common.maths.layout import Layout
from fedfit_common.wire.v1 import debiasing_pb2, description_pb2, optimisers_pb2, statistics_pb2, validation_pb2
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_FACTOR, Design, Rows
from fedfit_common.wire.v1.array_pb2 import Quantity
from fedfit_common.wire.v1.statistics_pb2 import Statistic


class Sizes(NamedTuple):
    rows: Rows
    design: Design
    sites: int
    layout: Layout
    # How many of the model's columns the basis keeps.
    width: int
    declared_levels: int

    @property
    def columns(self) -> int:
        return len(self.layout.columns)

    @property
    def p(self) -> int:
        return self.layout.size(self.width)


class Output(NamedTuple):
    shape: tuple[int, ...]
    # A symmetric matrix of cross products, or a stack of them.
    is_matrix: bool = False
    # How many vectors it holds, each with a number for every column. Enough of those make a matrix.
    vectors: int = 0


def numbers(*shape: int) -> Output:
    return Output(shape)


def vectors(*shape: int) -> Output:
    return Output(shape, vectors=math.prod(shape[:-1]))


def matrices(*stack: int, p: int) -> Output:
    return Output((*stack, p, p), is_matrix=True)


Outputs = dict[str, Output]


def _alike(names: str, output: Output) -> Outputs:
    return dict.fromkeys(names.split(), output)


def _summary(request: statistics_pb2.Summary, sizes: Sizes) -> Outputs:
    """`sums`, `squares` and `spreads` end with the outcome's and the offset's."""
    return {
        **_alike("rows dropped weight constant fractional", numbers()),
        **_alike("sums squares spreads", vectors(sizes.columns + 2)),
        "level_rows": numbers(sizes.declared_levels),
        "level_weights": numbers(len(sizes.layout.levels)),
        "curvature": matrices(p=sizes.columns),
        "target": vectors(sizes.columns),
    }


def _evaluation(request: statistics_pb2.Evaluation, sizes: Sizes) -> Outputs:
    return {
        **_alike("loss pearson likelihood total_curvature slope_squares flat", numbers()),
        **_alike("gradient scale_cross", vectors(sizes.p)),
        **_alike("hessian rough_hessian information meat", matrices(p=sizes.p)),
        "gram": matrices(p=sizes.width),
        "null": numbers(3),
        "scale_terms": numbers(2),
    }


def _batch(request: statistics_pb2.Batch, sizes: Sizes) -> Outputs:
    points = len(request.left_out)
    return {
        **_alike("loss whole_loss weight total_curvature slope_squares likelihood", numbers(points)),
        **_alike("gradient drift", vectors(points, sizes.p)),
        **_alike("closeness weight_squares", matrices(p=sizes.p)),
        "column_sums": vectors(sizes.p),
        "hessian": matrices(len(request.curved), p=sizes.p),
    }


def _local_fit(request: statistics_pb2.LocalFit, sizes: Sizes) -> Outputs:
    return {
        **_alike("pearson fitted constant tiny_rows", numbers()),
        **_alike("estimate weighted_estimate precise_estimate target gradient bend", vectors(sizes.p)),
        **_alike("weighted_variance hessian information meat precision", matrices(p=sizes.p)),
    }


def _rao_score(request: statistics_pb2.RaoScore, sizes: Sizes) -> Outputs:
    return {"score": vectors(sizes.p), "precision": matrices(p=sizes.p)}


def _consensus(request: statistics_pb2.Consensus, sizes: Sizes) -> Outputs:
    return {"pull": vectors(sizes.p), "products": numbers(request.keep + 1)}


def _surrogate(request: statistics_pb2.Surrogate, sizes: Sizes) -> Outputs:
    return {"point": vectors(sizes.p)}


def _surrogate_validation(request: optimisers_pb2.SurrogateValidation, sizes: Sizes) -> Outputs:
    return {"scored": numbers(), **_alike("score error", numbers(len(request.lambdas))), "point": vectors(sizes.p)}


def _shares(request: statistics_pb2.Shares, sizes: Sizes) -> Outputs:
    return _alike("squares fourth_powers", vectors(len(sizes.layout.parameters)))


def _quantile_split(request: optimisers_pb2.QuantileSplit, sizes: Sizes) -> Outputs:
    return {**_alike("lagrangian change gap", numbers()), **_alike("gradient pull", vectors(sizes.p))}


def _ballot(request: optimisers_pb2.Ballot, sizes: Sizes) -> Outputs:
    return {**_alike("votes estimate", vectors(sizes.p)), "strength": numbers()}


def _dual_ascent(request: optimisers_pb2.DualAscent, sizes: Sizes) -> Outputs:
    return {"duals": vectors(sizes.p), "gap": numbers()}


def _block_split(request: optimisers_pb2.BlockSplit, sizes: Sizes) -> Outputs:
    return {"pull": vectors(sizes.p), "gap": numbers()}


def _own_debiased(request: debiasing_pb2.OwnDebiased, sizes: Sizes) -> Outputs:
    return {"weighted_estimate": vectors(sizes.p), "weighted_variances": vectors(sizes.columns)}


def _multipliers(request: debiasing_pb2.Multipliers, sizes: Sizes) -> Outputs:
    return {"gradient": vectors(sizes.p), "draws": vectors(request.draws, sizes.p + 1)}


def _score_profile(request: debiasing_pb2.ScoreProfile, sizes: Sizes) -> Outputs:
    return {"rows": numbers(), "gradient": vectors(sizes.p), **_alike("sizes squares", vectors(sizes.p + 4))}


def _lead_inverse(request: debiasing_pb2.LeadInverse, sizes: Sizes) -> Outputs:
    return {
        "correction": vectors(sizes.p),
        "errors": vectors(sizes.columns),
        "maxima": numbers(*request.pooled_draws.shape[:1]),
        "remainder": numbers(),
        "site_maxima": numbers(*request.site_draws.shape[:1]),
    }


def _median_search(request: statistics_pb2.MedianSearch, sizes: Sizes) -> Outputs:
    return {"margins": numbers(*request.edges.shape)}


def _description(request: description_pb2.DescriptionStatistic, sizes: Sizes) -> Outputs:
    """`cells` holds each factor's table of groups by levels, end to end."""
    levels = [len(each.levels) for each in sizes.design.variables if each.kind == VARIABLE_KIND_FACTOR]
    groups = levels.pop(0) if sizes.rows.HasField("by") else sizes.sites if sizes.rows.shown else 1
    return {
        "rows": numbers(groups),
        "cells": numbers(groups * sum(levels)),
        **_alike("sums squares", numbers(len(sizes.rows.layout.numbers), groups)),
        "below": numbers(*request.edges.shape),
    }


def _validation(request: validation_pb2.ValidationStatistic, sizes: Sizes) -> Outputs:
    bins, groups = math.prod(request.edges.shape) + 1, len(request.group_edges) + 1
    return {
        **_alike("loss squared_error rank_sum", numbers()),
        **_alike("predictor_moments slope_information", numbers(3)),
        **_alike("bin_sums bin_ranks", numbers(2, bins)),
        "slope_gradient": numbers(2),
        "bin_rows": numbers(bins),
        "group_sums": numbers(4, groups),
        # Releases nothing. It has the sites count the rows behind `group_sums` and `rank_sum` for each other.
        "counted": numbers(0),
    }


class Declared(NamedTuple):
    outputs: Callable[[Any, Sizes], Outputs]
    # Masked even between two sites.
    always_masked: bool = False


# By their fields in the Statistic message.
STATISTICS: Mapping[str, Declared] = {
    "summary": Declared(_summary),
    "evaluation": Declared(_evaluation),
    "batch": Declared(_batch),
    "local_fit": Declared(_local_fit),
    "rao_score": Declared(_rao_score),
    "consensus": Declared(_consensus),
    "surrogate": Declared(_surrogate),
    "surrogate_validation": Declared(_surrogate_validation),
    "shares": Declared(_shares),
    "quantile_split": Declared(_quantile_split),
    "ballot": Declared(_ballot),
    "dual_ascent": Declared(_dual_ascent),
    "block_split": Declared(_block_split),
    "own_debiased": Declared(_own_debiased),
    "multipliers": Declared(_multipliers),
    "score_profile": Declared(_score_profile),
    "lead_inverse": Declared(_lead_inverse),
    # The ratio of two sites' margins would cancel the multiplier that hides them.
    "median_search": Declared(_median_search, always_masked=True),
    # These two are judged on the pooled rows.
    "description": Declared(_description, always_masked=True),
    "validation": Declared(_validation, always_masked=True),
}


def name_of(statistic: Statistic) -> str:
    name = str(statistic.WhichOneof("kind"))
    if name not in STATISTICS:
        raise BadInput("This site does not know the statistic asked for. Upgrade fedfit at the site.")
    return name


def outputs_of(statistic: Statistic, wanted: Iterable[str], sizes: Sizes) -> Outputs:
    name = name_of(statistic)
    offered = STATISTICS[name].outputs(getattr(statistic, name), sizes)
    try:
        return {each: offered[each] for each in wanted}
    except KeyError as error:
        raise BadInput(f"The statistic `{name}` has no `{error.args[0]}`. Check fedfit's versions.") from None


def quantities_of(outputs: Outputs) -> list[Quantity]:
    return [Quantity(name=name, shape=each.shape, symmetric=each.is_matrix) for name, each in outputs.items()]
