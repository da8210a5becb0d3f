"""What the rules look at, at each point in a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedfit_client.rules.row_sets import Overlaps
from fedfit_common.columns import Floats
from fedfit_common.formula import Expr, names_in, render
from fedfit_common.maths.family import Hazards
from fedfit_common.spelling import name_key
from fedfit_common.statistics.declaration import Outputs
from fedfit_common.statistics.workspace import Moments
from fedfit_common.studies import Allowance, Needs
from fedfit_common.trust.certificates import Holder


class Term(NamedTuple):
    """What a refusal names, and the table's columns behind it."""

    label: str
    columns: frozenset[str] = frozenset()

    @classmethod
    def of(cls, expressions: Sequence[Expr], label: str = "") -> Term:
        columns = frozenset(name_key(name) for each in expressions for name in names_in(each))
        return cls(label or ":".join(map(render, expressions)), columns)


class Asked(NamedTuple):
    """A study, before any row is read."""

    analyst: str
    methods: Sequence[str]
    needs: Sequence[Needs]


class Read(NamedTuple):
    """The columns that a stage computes with."""

    identifiers: Sequence[str]


class Roster(NamedTuple):
    peers: Sequence[Holder]
    # The sites whose sums are added to this one's before anyone reads them, itself included.
    pooled_with: int


class Unnamed(NamedTuple):
    """Factors with a level here that the agreed design lacks."""

    terms: Sequence[Term]


class Counts(NamedTuple):
    """One site's, or the total over several. They count people, where the table says who is who."""

    rows: Floats
    cells: Floats
    # Each column's sums of squares, to four binary digits.
    squares: Floats
    # In each pair of row sets.
    overlaps: Floats
    # For a model of events, those that had enough rows at risk. Otherwise empty.
    events: Floats
    # Where sums weigh each group by its size: a row of counts by that size, and with slopes more by their values.
    group_classes: Floats

    def flat(self) -> Floats:
        return np.concatenate([each.ravel() for each in self])

    def like(self, flat: Floats) -> Counts:
        pieces = np.split(flat, np.cumsum([each.size for each in self])[:-1])
        return Counts(*(piece.reshape(each.shape) for piece, each in zip(pieces, self, strict=True)))


@dataclass(frozen=True)
class Counted:
    """A stage's rows. A site answers only for its own, and the rules may count other sites' rows with them."""

    own: Counts
    judged: Counts
    hazards: Hazards
    whole: Term
    # Each term, and where its cells end.
    cell_terms: Sequence[tuple[Term, int]]
    columns: int
    # Whether a p x p matrix leaves, or could be rebuilt from what does.
    matrices: bool
    moments: Moments | None
    moment_terms: Sequence[Term]
    overlaps: Overlaps
    set_terms: Sequence[Term]
    # Whether there is any event here, with however few at risk.
    has_events: bool


class Outside(NamedTuple):
    """When a site does not pass alone: the rows at all sites but this one."""

    rows: float


class Held(NamedTuple):
    """An entry of a plan, and the entries above it with which it singles out a few rows."""

    entry: str
    clash: str
    id: str


class Requested(NamedTuple):
    """One request for a statistic."""

    statistic: str
    outputs: Outputs
    allowance: Allowance | None
    # With this one, how many have been asked for in the stage.
    spent: int
    # Whether it asks for the sums in the clear, and whether the study that was accepted has them so.
    plain: bool
    may_be_plain: bool
    matrices: bool
    # With this request's, the vectors that have left; the columns in each; and the rows behind them.
    vectors: int
    columns: int
    rows: float


class Progress(NamedTuple):
    rounds: int
    # Whether the study has opened more stages, or started afresh more often, than it could need.
    overrun: bool = False


class Reached(NamedTuple):
    """The site's loss at the coefficients behind a reply, and the tripwire's limit on twice that."""

    loss: Floats | float
    limit: float


class Released(NamedTuple):
    """The pooled rows behind a reply's numbers: in each cell, beyond each quantile and on each soft step."""

    cells: Mapping[str, Sequence[float]] = {}
    tails: Sequence[float] = ()
    steps: Sequence[float] = ()
    # Columns whose small count of missing values, though withheld, the reply would give away.
    implied: Sequence[str] = ()
