"""All that a method can do with the sites."""

from collections.abc import Sequence
from typing import Protocol

from fedfit_common.errors import FedfitError, NoFit, Refused
from fedfit_common.maths.basis import Basis
from fedfit_common.wire.arrays import Quantities
from fedfit_common.wire.v1.statistics_pb2 import Statistic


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


class TooFar(Exception):
    """A site would not answer at these coefficients. The method may try nearer ones."""

    def __init__(self, site: str, *, null_model: bool, undefined: bool) -> None:
        self.site, self.null_model, self.undefined = site, null_model, undefined

    def as_error(self) -> FedfitError:
        """For when no nearer point is left."""
        if self.undefined:
            return NoFit(
                f"No fit was reached: at site {self.site} the fitted means overflow or leave the range that the "
                "family allows. The best fit may lie on that edge. Look for terms that predict the outcome "
                "perfectly, check any offset, or drop --link if you gave one."
            )
        return Refused(
            f"Site {self.site} refused under its `tripwire` rule, for the model: it fits the site's rows far worse "
            "than their pooled mean does.\n"
            "What to do: add `site` as a term, check the offset, or leave the site out with --sites.",
            by={self.site: "tripwire"},
        )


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
