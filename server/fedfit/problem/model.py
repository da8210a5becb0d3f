"""What every method starts from and ends with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fedfit.problem.federation import Federation
from fedfit_common.columns import Flags, Floats
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.family import Family
from fedfit_common.maths.layout import Layout
from fedfit_common.model import Model
from fedfit_common.wire import Analysis, Design, RandomEffects


@dataclass(frozen=True)
class Problem:
    """Vectors are in `basis`, whose columns are standardised and, where matrices may leave, independent."""

    analysis: Analysis
    model: Model
    design: Design
    layout: Layout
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
    # If the first sums gave it.
    null_deviance: float | None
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
    # The groups within sites, if the model has any, and the sum of their squared sizes.
    groups: int
    group_squares: float
    # Whether some person has several rows, which the model takes for different people's.
    ignores_repeats: bool

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def lambdas(self) -> list[float]:
        """Those that were given, as they apply to each penalised column."""
        return [each * self.lambda_factor for each in self.analysis.penalty.lambdas]

    @property
    def p(self) -> int:
        return self.layout.size(self.basis.size)

    @property
    def kept(self) -> NDArray[np.intp]:
        """The parameters that are not aliased."""
        return np.flatnonzero(self.layout.by_parameter(np.isin(range(len(self.layout.columns)), self.basis.kept), 1))

    @property
    def scales(self) -> Floats:
        """The deviation of each parameter's column."""
        return self.layout.by_parameter(self.basis.scale, 1)

    def original(self, theta: Floats) -> Floats:
        return self.layout.original(self.basis, theta)

    def original_covariance(self, covariance: Floats) -> Floats:
        return self.original(self.original(covariance).T)

    def at(self, scale: float) -> Problem:
        """With the family's nuisance set."""
        return replace(self, model=replace(self.model, family=self.family.at(scale)))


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
    random: RandomEffects | None = None


Fitter = Callable[[Federation, Problem], Estimate]
