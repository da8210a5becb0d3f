"""What every method starts from and ends with."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from fedfit.problem.federation import Federation
from fedfit_common.columns import Flags, Floats
from fedfit_common.formula import ModelColumn
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.loss import Loss
from fedfit_common.model import Model
from fedfit_common.wire.arrays import Quantities, encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.statistics_pb2 import Evaluation, Statistic


@dataclass(frozen=True)
class Problem:
    """Vectors are in `basis`, whose columns are standardised and, where matrices may leave, independent."""

    analysis: Analysis
    model: Model
    # Of all the model's columns, aliased ones too.
    columns: Sequence[ModelColumn]
    rows: int
    dropped: int
    weight: float
    basis: Basis
    # A change in the linear predictor that would matter. Tolerances are relative to it.
    unit: float
    # A row's curvature under the null model, and the ridge that keeps a site's own fit finite.
    curvature: float
    ridge: float
    # The null model's intercept; with an offset, a first guess at it.
    null_intercept: float
    # A safe point, and a better guess that may not be safe.
    origin: Floats
    start: Floats
    # The outcome's mean and standard deviation, and that of the residuals where the start is least squares.
    mean: float
    deviation: float
    residual_deviation: float
    # Which coefficients a penalty applies to.
    penalised: Flags
    se: str
    # What a given lambda is multiplied by. As in glmnet, the columns' shares of the penalty average 1.
    lambda_factor: float

    @property
    def loss(self) -> Loss:
        return self.model.loss

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def lambdas(self) -> list[float]:
        """Those that were given, as they apply to each penalised column."""
        return [each * self.lambda_factor for each in self.analysis.penalty.lambdas]

    @property
    def p(self) -> int:
        return self.basis.size


@dataclass(frozen=True)
class Path:
    lambdas: Floats
    estimates: Floats | None
    cv_loss: Floats | None = None
    cv_error: Floats | None = None


@dataclass(frozen=True)
class Band:
    """For each original coefficient; NaN for those outside the band."""

    half_widths: Floats
    p_values: Floats


@dataclass(frozen=True)
class Estimate:
    """A fit in the problem's basis. A method that fails to converge raises NoFit, unless its rounds were fixed."""

    coefficients: Floats
    covariance: Floats | None
    figures: dict[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    # The estimate after each of the method's own rounds.
    trace: Sequence[Floats] = ()
    converged: bool = True
    approximate: bool = False
    # The kind of standard error, if not the problem's.
    se: str = ""
    # On the original scale, where there is no covariance matrix.
    errors: Floats | None = None
    path: Path | None = None
    band: Band | None = None
    # The pooled mean gradient at the coefficients, where `conclude_at` took it.
    gradient: Floats | None = None


Fitter = Callable[[Federation, Problem], Estimate]


@dataclass(frozen=True)
class Method:
    # None if the method needs a penalty.
    fit: Fitter | None
    # The optional fields of Analysis that it takes.
    options: Collection[str] = ()
    # Whether it solves estimating equations that are not the gradient of a loss.
    equations: bool = False
    errors: Collection[str] = ("model", "robust", "cluster")
    # Its fit under a penalty, if it has one.
    penalised: Fitter | None = None
    # The families that it suits, if not all.
    families: Collection[str] | None = None
    # Raises BadInput for anything else that it cannot run.
    check: Callable[[Analysis, Loss], None] | None = None


GLM_FAMILIES = ("gaussian", "binomial", "poisson", "gamma")


def evaluate(federation: Federation, b: Floats, wanted: Sequence[str], null_intercept: float = 0.0) -> Quantities:
    """Pooled totals at b, in one round."""
    request = Statistic(evaluation=Evaluation(coefficients=encode(b), null_intercept=null_intercept))
    return federation.sum(request, wanted)
