"""A mixed model's sums. No group's own effect leaves the site."""

import operator
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.block import Block
from fedfit_common.maths.families import require
from fedfit_common.maths.family import Capability
from fedfit_common.maths.grouped import group_sums, linear_predictor
from fedfit_common.maths.mixed import generalised, linear
from fedfit_common.maths.mixed.structure import ONES, Level, Structure
from fedfit_common.statistics.declaration import Outputs, Sizes, matrices, numbers, statistic, vectors
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import Array, MixedDeviance, MixedProducts, decode

MOST_POINTS, MOST_NODES = 7, 50


def _count(points: Array) -> int:
    if (count := max(points.shape[:1], default=1)) > MOST_POINTS:
        raise BadInput("The request asks for more points than a mixed model needs.")
    return max(count, 1)


def _products_outputs(request: MixedProducts, sizes: Sizes) -> Outputs:
    """The second derivatives are for each pair of parameters, ordered as by triu_indices."""
    points, k = _count(request.points), sizes.model.structure(sizes.design).size
    stacks = {"": (), "_slopes": (k,), "_bends": (k * (k + 1) // 2,)}
    outputs = {f"products{name}": matrices(points, *stack, p=sizes.p + 1) for name, stack in stacks.items()}
    return outputs | {f"log_det{name}": numbers(points, *stack) for name, stack in stacks.items()}


@statistic(_products_outputs)
def mixed_products(workspace: Workspace, request: MixedProducts, wanted: Collection[str]) -> Computed:
    structure, centring = _structure(workspace, is_linear=True), (request.start.data, request.unit)
    # The rows are read once, unless the request or the basis would change their cross products.
    last_centring, last_basis, sums = workspace.state.get("mixed", (None, None, None))
    if last_centring != centring or last_basis is not workspace.basis:
        sums = _cross_products(workspace, structure, decode(request.start, (workspace.p,)), request.unit)
    found, pairs = [], np.triu_indices(structure.size)
    with np.errstate(all="ignore"):  # the gate checks that the sums are finite
        for theta in decode(request.points, (_count(request.points), structure.size)):
            at, M_bends, log_det_bends = linear.with_bends(sums, structure, theta)
            found.append((*at, M_bends[pairs], log_det_bends[pairs]))
    names = ("products", "log_det", "products_slopes", "log_det_slopes", "products_bends", "log_det_bends")
    values = dict(zip(names, map(np.array, zip(*found, strict=True)), strict=True))
    return Computed(values, state={"mixed": (centring, workspace.basis, sums)})


def _deviance_outputs(request: MixedDeviance, sizes: Sizes) -> Outputs:
    points, size = _count(request.points), sizes.p + sizes.model.structure(sizes.design).size
    return {
        "deviance": numbers(points),
        "gradient": vectors(points, size),
        "hessian": matrices(points, p=size),
        "likelihood": numbers(),
    }


@statistic(_deviance_outputs, sums_the_loss=True)
def mixed_deviance(workspace: Workspace, request: MixedDeviance, wanted: Collection[str]) -> Computed:
    structure = _structure(workspace, is_linear=False)
    if not 0 < request.nodes <= (MOST_NODES if structure.size == 1 else 1):
        raise BadInput("The request asks for more nodes than this model can have.")
    rows = workspace.rows.derived(lambda _: _grouped_rows(workspace, structure))
    points = decode(request.points, (_count(request.points), workspace.p + structure.size))
    found = [generalised.derivatives(rows, workspace.loss, structure, each, request.nodes) for each in points]
    values = dict(zip(("deviance", "gradient", "hessian"), map(np.array, zip(*found, strict=True)), strict=True))
    if "likelihood" in wanted:
        values |= workspace.totals(np.zeros(workspace.p), ["likelihood"])
    return Computed(values, [values["deviance"] / 2])


def _structure(workspace: Workspace, *, is_linear: bool) -> Structure:
    require(workspace.family, Capability.RANDOM_EFFECTS, "random effects")
    if workspace.family.quadratic != is_linear or workspace.model.weights:
        raise BadInput("This mixed model has no such statistic.")
    return workspace.model.structure(workspace.design)


def _columns_of(workspace: Workspace, level: Level) -> Callable[[Block], Floats]:
    """A level's standardised columns, in a block."""
    places, T = np.array(level.columns, np.intp), level.standardising(workspace.basis)
    raw = workspace.rows_in(replace(Basis.raw(len(workspace.layout.columns)), kept=np.maximum(places, 0)))
    return lambda block: np.asarray(T.T @ np.where(places[:, None] == ONES, 1.0, raw.columns(block)))


def _cross_products(workspace: Workspace, structure: Structure, start: Floats, unit: float) -> linear.CrossProducts:
    rows, (inner, outer) = workspace.rows, (_columns_of(workspace, each) for each in structure)

    def columns(block: Block) -> Floats:
        X = rows.columns(block)
        return np.vstack([X, (block.y - linear_predictor(block, X, start)) / unit, outer(block)])

    def gram(block: Block) -> Floats:
        W = columns(block)
        return np.asarray(W @ W.T)

    def by_row(block: Block) -> Floats:
        Z = inner(block)
        return np.asarray(Z[:, None] * np.vstack([Z, columns(block)]))

    ZZ, ZW = np.split(group_sums(rows, by_row), [len(structure.inner.columns)], axis=1)
    return linear.CrossProducts(ZZ, ZW, rows.fold(gram, operator.add))


def _grouped_rows(workspace: Workspace, structure: Structure) -> generalised.GroupedRows:
    rows, (inner, outer) = workspace.rows, (_columns_of(workspace, each) for each in structure)

    def pieces(block: Block) -> list[tuple[Floats, ...]]:
        return [(rows.columns(block), inner(block), outer(block), block.y, block.weight, block.offset_or_zeros)]

    X, Z, S, y, weight, offset = map(np.hstack, zip(*rows.fold(pieces, operator.add), strict=True))
    return generalised.GroupedRows(X, Z, S, y, weight, offset, rows.groups, int(rows.groups.max()) + 1)
