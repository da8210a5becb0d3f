"""The sums from which scale(), poly() and ns(df =) get their constants. As in R, they ignore weights."""

from collections.abc import Collection

import numpy as np

from fedfit_common.errors import BadInput
from fedfit_common.formula.adaptive import width_of
from fedfit_common.model import Model
from fedfit_common.statistics.declaration import Outputs, Sizes, numbers, statistic
from fedfit_common.statistics.description import EDGES
from fedfit_common.statistics.workspace import Computed, Workspace
from fedfit_common.wire import Design, TermMoments, TermSearch, decode


def _widths(model: Model, design: Design) -> dict[int, int]:
    """Until it has constants, a term is its subject alone."""
    return {index: width_of(call) if design.variables[index].constants else 1 for index, call in model.adaptive.items()}


def _moments_outputs(request: TermMoments, sizes: Sizes) -> Outputs:
    """By the variable's place: the cross products of 1 and its columns."""
    return {str(index): numbers(1 + k, 1 + k) for index, k in _widths(sizes.model, sizes.design).items()}


@statistic(_moments_outputs)
def term_moments(workspace: Workspace, request: TermMoments, wanted: Collection[str]) -> Computed:
    totals = {name: np.zeros(each.shape) for name, each in _moments_outputs(request, workspace.sizes).items()}
    for rows, variable in workspace.rows.variables():
        for name in wanted:
            columns = np.vstack([np.ones(rows), variable(int(name))])
            totals[name] += columns @ columns.T
    return Computed(totals)


def knot_owners(model: Model) -> list[int]:
    """The variable behind each knot that is sought, boundaries included."""
    return [*[index] * (width_of(call) + 1) for index, call in model.adaptive.items() if call.function == "ns"]


@statistic(lambda request, sizes: {"below": numbers(len(knot_owners(sizes.model)), EDGES)})
def term_search(workspace: Workspace, request: TermSearch, wanted: Collection[str]) -> Computed:
    owners = knot_owners(workspace.model)
    if workspace.model.splines:
        raise BadInput("The knots have been agreed already.")
    edges = decode(request.edges, (len(owners), EDGES))
    below = np.zeros(edges.shape)
    for _, variable in workspace.rows.variables():
        ordered = {index: np.sort(variable(index)) for index in set(owners)}
        below += [np.searchsorted(ordered[index], each, "right") for index, each in zip(owners, edges, strict=True)]
    return Computed({"below": below})
