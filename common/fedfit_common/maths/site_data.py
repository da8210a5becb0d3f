"""A site's rows as a family sees them: through sums over blocks."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Floats
from fedfit_common.maths.block import Block
from fedfit_common.maths.layout import Layout
from fedfit_common.wire import Quantities


class Total(NamedTuple):
    """The sum of v."""

    values: Floats


class Cross(NamedTuple):
    """Z'v."""

    values: Floats


class Gram(NamedTuple):
    """Z' diag(v) Z."""

    values: Floats


Summand = Total | Cross | Gram
# From a block and its linear predictor to what is summed. Values are (rows,), or a stack of such.
Summands = Callable[[Block, Floats], Mapping[str, Summand]]


class SiteData(Protocol):
    """Z is the model's columns, in the study's basis."""

    @property
    def layout(self) -> Layout: ...

    @property
    def width(self) -> int:
        """Z's columns."""

    @property
    def groups(self) -> NDArray[np.intp]:
        """Each row's group, counted from 0. A block's are at its span. With no groups, the site is one."""

    def sweep(self, coefficients: Floats, summands: Summands) -> Quantities:
        """One pass at one vector of coefficients, or at a stack of them."""

    def fold[T](self, visit: Callable[[Block], T], merge: Callable[[T, T], T]) -> T: ...

    def columns(self, block: Block) -> Floats:
        """Z' for one block, written out."""

    def derived[T](self, build: Callable[[SiteData], T]) -> T:
        """Something made from all the rows, which stays at the site from round to round."""
