"""What a statistic says that it can release.

Both ends work out a reply's shapes from this, so a site never takes the coordinator's word for what a quantity is.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fedfit_common.maths.layout import Layout
from fedfit_common.model import Model
from fedfit_common.wire import Design, Rows


class Sizes(NamedTuple):
    rows: Rows
    design: Design
    sites: int
    layout: Layout
    # How many of the model's columns the basis keeps.
    width: int
    model: Model

    @property
    def declared_levels(self) -> int:
        return len(self.model.declared(self.design))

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


def alike(names: str, output: Output) -> Outputs:
    return dict.fromkeys(names.split(), output)


class Declared(NamedTuple):
    outputs: Callable[[Any, Sizes], Outputs]
    # From a Workspace, the request and the outputs that are wanted, to Computed. Only a site's gate calls it.
    compute: Callable[..., Any]
    # Whether its own pass gives the loss at the request's coefficients. If not, the gate makes a pass for it first.
    sums_the_loss: bool
    # Masked even between two sites.
    always_masked: bool


STATISTICS: dict[str, Declared] = {}


def statistic[Compute: Callable[..., Any]](
    outputs: Callable[[Any, Sizes], Outputs], *, sums_the_loss: bool = False, always_masked: bool = False
) -> Callable[[Compute], Compute]:
    """Declares a function that is named as its field in the Statistic message."""

    def declare(compute: Compute) -> Compute:
        STATISTICS[compute.__name__] = Declared(outputs, compute, sums_the_loss, always_masked)
        return compute

    return declare
