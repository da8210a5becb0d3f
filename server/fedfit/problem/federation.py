"""All that a method can do with the sites."""

from collections.abc import Sequence
from typing import Protocol

from fedfit_common.columns import Floats
from fedfit_common.errors import NoFit
from fedfit_common.maths.basis import Basis
from fedfit_common.wire import Evaluation, Quantities, Statistic, encode


class Federation(Protocol):
    """Each verb is one round. `wanted` names some of the outputs that the statistic declares."""

    # The sites that have rows, in order.
    sites: Sequence[str]
    lead: str
    # Whether p x p matrices may be asked for.
    matrices: bool

    def sum(self, statistic: Statistic, wanted: Sequence[str]) -> Quantities:
        """The total over the sites."""

    def each(self, statistic: Statistic, wanted: Sequence[str]) -> dict[str, Quantities]:
        """Every site's own reply. The study's needs must allow it."""

    def ask(self, site: str, statistic: Statistic, wanted: Sequence[str]) -> Quantities:
        """One site's reply. The study's needs must allow it."""

    def rebase(self, basis: Basis, moderate: bool) -> None:
        """Sets later rounds' coordinates. `moderate` promises sums neither huge nor tiny, which travel smaller."""


class OutOfRounds(NoFit):
    """The method has had all that the sites allow it of some statistic."""


class Scaled:
    """The same sites, with the loss's own parameter set in every request."""

    def __init__(self, federation: Federation, scale: float) -> None:
        self._federation, self._scale = federation, scale
        self.sites, self.lead, self.matrices = federation.sites, federation.lead, federation.matrices

    def sum(self, statistic: Statistic, wanted: Sequence[str]) -> Quantities:
        return self._federation.sum(self._scaled(statistic), wanted)

    def each(self, statistic: Statistic, wanted: Sequence[str]) -> dict[str, Quantities]:
        return self._federation.each(self._scaled(statistic), wanted)

    def ask(self, site: str, statistic: Statistic, wanted: Sequence[str]) -> Quantities:
        return self._federation.ask(site, self._scaled(statistic), wanted)

    def rebase(self, basis: Basis, moderate: bool) -> None:
        self._federation.rebase(basis, moderate)

    def _scaled(self, statistic: Statistic) -> Statistic:
        statistic.scale = self._scale
        return statistic


def evaluate(federation: Federation, b: Floats, wanted: Sequence[str], null_intercept: float = 0.0) -> Quantities:
    """Pooled totals at b, in one round."""
    request = Statistic(evaluation=Evaluation(coefficients=encode(b), null_intercept=null_intercept))
    return federation.sum(request, wanted)
