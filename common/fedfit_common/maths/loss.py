"""What a family must provide: each row's loss as a function of its linear predictor."""

import copy
import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.links import MEANS


class Derivatives(NamedTuple):
    """For each row, at unit weight. For a GLM the value is half the deviance."""

    value: Floats
    slope: Floats
    curvature: Floats


class Loss(ABC):
    family: str
    link: str
    responses: tuple[str, ...] = ("single",)
    outcome_range = "any number"
    # False for an estimating equation, whose slope is not the derivative of its value.
    minimised = True
    # Whether twice the loss is a deviance, with a likelihood behind it.
    has_likelihood = True
    # False if a row's loss depends on other rows.
    separate_rows = True
    # Estimated beside the coefficients and any dispersion.
    other_parameters = 0
    # The kinds of standard error that hold, the default first.
    errors: tuple[str, ...] = ("model", "robust", "cluster")
    # The expected curvature is the observed one.
    canonical = False
    # False if the curvature is softened, because exact Hessians would show single rows.
    exact_curvature = True
    # One Newton step is exact.
    quadratic = False
    has_dispersion = False
    # The loss can flatten while coefficients grow without bound.
    can_separate = False
    # What exp(coefficient) is called, where it means something.
    ratio = ""
    # The loss's own parameter, which the coordinator sets and sends with each request.
    scale = 0.0
    # A fit starts from least squares, not from the sites' own fits.
    starts_linear = False

    def at(self, scale: float) -> Self:
        scaled = copy.copy(self)
        scaled.scale = scale
        return scaled

    def exact(self) -> Self:
        """For a site's own iterations, whose Hessians never leave."""
        exact = copy.copy(self)
        exact.exact_curvature = True
        return exact

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        """The value is not finite where eta is outside the link's range."""

    @abstractmethod
    def predictor(self, mean: float) -> float:
        """The link function."""

    @abstractmethod
    def information(self, y: Floats, eta: Floats) -> Floats:
        """The expected curvature."""

    @abstractmethod
    def likelihood_terms(self, y: Floats, eta: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """For each row, what `log_likelihood` needs beyond the deviance."""

    def mean(self, eta: Floats) -> Floats:
        """The link's inverse."""
        return MEANS[self.link](eta)[0]

    def scale_derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """For a loss whose scale is fitted by likelihood."""
        raise BadInput(f"The {self.family} family has no likelihood in its scale.")

    def log_likelihood(self, terms: float, deviance: float, rows: int, weight: float) -> float:
        return terms - deviance / 2

    def allows(self, y: Floats) -> Flags:
        return np.ones(y.shape, bool)

    def classes(self, y: Floats) -> tuple[Flags, ...]:
        """The outcome's classes, which count as cells."""
        return ()

    def unit(self, mean: float, deviation: float) -> float:
        """A change in the linear predictor that would matter, given the outcome's moments."""
        return 1.0

    def ridge(self, mean: float, deviation: float) -> float:
        """A pull on standardised coefficients, worth a few rows, that keeps a small site's own fit finite."""
        if self.quadratic:
            return 1e-6
        with np.errstate(all="ignore"):
            typical = self.information(np.array([mean]), np.array([self.null_predictor(mean)]))[0]
        return float(np.fmin(4 * typical, 1 / self.unit(mean, deviation) ** 2))

    def null_predictor(self, mean: float) -> float:
        """The predictor of the model with an intercept alone, or NaN if the mean is at the edge of its range."""
        try:
            return self.predictor(float(mean))
        except (ValueError, ZeroDivisionError):
            return math.nan
