"""What every method starts from and ends with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fedfit.methods.federation import Federation
from fedfit_common.columns import Floats
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.loss import Loss
from fedfit_common.model import Model
from fedfit_common.wire.arrays import Quantities, Shape, Symmetric, encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.rounds_pb2 import Needs
from fedfit_common.wire.v1.statistics_pb2 import Evaluation, Statistic


@dataclass(frozen=True)
class Problem:
    """Vectors are in `basis`, whose columns are standardised and, where matrices may leave, independent."""

    analysis: Analysis
    model: Model
    # Of all the model's columns, aliased ones too.
    names: Sequence[str]
    rows: int
    dropped: int
    weight: float
    basis: Basis
    # A change in the linear predictor that would matter. Tolerances are relative to it.
    unit: float
    # The null model's intercept; with an offset, a first guess at it.
    null_intercept: float
    # A safe point, and a better guess that may not be safe.
    origin: Floats
    start: Floats

    @property
    def loss(self) -> Loss:
        return self.model.loss

    @property
    def p(self) -> int:
        return self.basis.size


@dataclass(frozen=True)
class Estimate:
    """A converged fit in the problem's basis. A method that does not converge raises NoFit instead."""

    coefficients: Floats
    covariance: Floats | None
    figures: dict[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Method:
    fit: Callable[[Federation, Problem], Estimate]
    # Raises BadInput if the method cannot run this analysis. It is called before any site is asked.
    needs: Callable[[Analysis, Loss], Needs]


def evaluate(federation: Federation, b: Floats, wanted: Sequence[str], null_intercept: float = 0.0) -> Quantities:
    """Pooled totals at b, in one round."""
    p = len(b)
    shapes: dict[str, Shape] = {"loss": (), "pearson": (), "likelihood": (), "null": (3,), "gradient": (p,)}
    request = Statistic(evaluation=Evaluation(coefficients=encode(b), null_intercept=null_intercept))
    return federation.sum(request, {name: shapes.get(name, Symmetric(p)) for name in wanted})
