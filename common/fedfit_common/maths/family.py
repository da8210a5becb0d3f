"""What a family says of itself. Solvers, studies and a site's rules know families only through this."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Flag, auto
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import ModelColumn, Terms
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.links import MEANS
from fedfit_common.maths.site_data import SiteData
from fedfit_common.wire import Model, Quantities

# Of an outcome whose levels a family treats apart.
MOST_LEVELS = 30


class Capability(Flag):
    """A family offers these, and a solver, an option or a study requires them."""

    # Its gradient is that of a loss, and not only an estimating equation.
    LOSS = auto()
    # It has one coefficient for each column, and no others.
    ONE_PREDICTOR = auto()
    # Its totals are sums over rows, so blocks of them can be anywhere, or be sampled.
    SEPARATE_ROWS = auto()
    # It is smooth enough for one site's own fit and Hessian to be of use.
    OWN_FITS = auto()
    # A smooth loss of each row's one predictor, with no parameter of its own.
    PLAIN = auto()
    # The loss is convex and finite, whatever the predictor.
    CONVEX = auto()
    WEIGHTS = auto()
    VALIDATION = auto()
    # It has a mean and a variance function, and so Pearson residuals.
    WORKING_CORRELATION = auto()
    RANDOM_EFFECTS = auto()
    FIRTH = auto()


class Hazards(NamedTuple):
    """The ways in which its sums could show a few rows. A site's rules judge them."""

    # The share of the rows that lies beyond a fitted quantile.
    tail: float | None = None
    # If the scale is a kernel's bandwidth, the mean loss of normal residuals for each unit of their deviation.
    kernel: float | None = None


class Nuisance(NamedTuple):
    """A parameter of the loss itself, which `solvers/nuisance` finds by fitting the coefficients again and again."""

    name: str
    most_fits: int
    # The statistics that each fit needs besides, and how many.
    needs: Mapping[str, int]


THETA = Nuisance("theta", 12, {"evaluation": 8})
RESIDUAL_SCALE = Nuisance("scale", 12, {"median_search": 8})
BANDWIDTH = Nuisance("bandwidth", 16, {"evaluation": 2, "batch": 2})


class Outcome(NamedTuple):
    """Over one site's rows, or over all."""

    weight: float
    mean: float
    deviation: float
    # The share of the weight in each of the layout's levels.
    shares: Floats


class Null(NamedTuple):
    """The model without terms, which sets a fit's start and its tolerances."""

    # The intercept of each block, or the thresholds. NaN if there is no fit.
    intercepts: Floats
    # A change in the linear predictor that would matter.
    unit: float
    # A row's curvature, and a pull worth a few rows that keeps a small site's own fit finite.
    curvature: float
    ridge: float
    # If the sites need not be asked for it.
    deviance: float | None = None


class Measured(NamedTuple):
    """What a site's rules need to know of its own outcomes."""

    null_deviance: float
    # For a model of events: those that had enough rows at risk.
    events: float = 0.0


class Levels(NamedTuple):
    """An outcome that is a factor."""

    name: str
    column: str
    levels: Sequence[str]
    # From value labels or categories, where there are any.
    codes: Sequence[float | None]
    # Whether the formula or the dictionary gives their order.
    is_stated: bool


class Points(NamedTuple):
    """Several models' coefficients, each with a cross-validation fold left out, or 0 for none."""

    coefficients: Floats
    left_out: Sequence[int]
    # Each row's fold, counted from 1, if any is left out.
    folds: NDArray[np.uint8] | None
    # The points that get a Hessian.
    curved: Sequence[int]


class Family(ABC):
    # Its key in FAMILIES.
    name = ""
    link: str
    # Those that --link may name, the default first, if there are several.
    links: tuple[str, ...] = ()
    offers: Capability
    hazards = Hazards()
    # The options that belong to it, with their values.
    options: Mapping[str, object] = frozendict()
    responses: tuple[str, ...] = ("single",)
    outcome_range = "any number"
    # "number", "count", "share", "event" or "level".
    outcome_kind = "number"
    # The kinds of standard error that hold, the default first.
    errors: tuple[str, ...] = ("model", "robust", "cluster")
    # Whether weights that are not whole numbers are sampling weights, and make robust errors the default.
    sampling_weights = False
    # Whether clustered errors have the factor G / (G - 1) and t tests, as in vcovCL, or neither, as in coxph.
    adjusts_for_clusters = True
    # What exp(coefficient) is called, where it means something.
    ratio = ""
    # What to say under its predictions.
    prediction_note = ""

    # Whether twice the loss is a deviance.
    has_likelihood = True
    has_dispersion = False
    # Errors use the observed curvature, as they do where it equals the expected one.
    canonical = False
    # False if the curvature is softened, because exact Hessians would show single rows.
    exact_curvature = True
    # One Newton step is exact.
    quadratic = False
    # The loss can flatten while coefficients grow without bound.
    can_separate = False
    # A fit starts from least squares, not from the sites' own fits.
    starts_linear = False
    nuisance: Nuisance | None = None
    # The nuisance's value, which the coordinator sends with each request.
    scale = 0.0
    # Estimated beside the layout's parameters and any dispersion.
    other_parameters = 0
    # For the plug-in lambda, if the rows' slopes have a known mean square. Lambda then has no units.
    slope_square: float | None = None

    def __init__(self, model: Model | None = None) -> None:
        if self.links:
            self.link = model.link if model and model.link else self.links[0]
            if model and self.link not in self.links:
                raise BadInput(f"The {model.family} family has no `{self.link}` link. Use {', '.join(self.links)}.")

    def at(self, scale: float) -> Self:
        scaled = copy.copy(self)
        scaled.scale = scale
        return scaled

    def exact(self) -> Self:
        """For a site's own iterations, whose Hessians never leave."""
        exact = copy.copy(self)
        exact.exact_curvature = True
        return exact

    # The model.

    def terms(self, terms: Terms) -> Terms:
        """The formula's, checked, and as the family reads them."""
        if terms.strata:
            raise BadInput(f"The {self.name} family has no strata. Use the variable as a factor instead.")
        return terms

    def layout(self, columns: Sequence[ModelColumn], levels: Sequence[str]) -> Layout:
        return Layout(columns)

    def check_levels(self, outcome: Levels) -> None:
        raise BadInput(
            f"The outcome `{outcome.name}` is text or a factor. With exactly two levels use --family binomial, and "
            'with more, ordinal or multinomial. Or compare it with one level, as in I(y == "yes").'
        )

    def coded(self, y: Floats, values: Sequence[str]) -> Floats:
        """A numeric outcome as the loss takes it. `values` are all the sites', if there are at most two."""
        return y

    def allows(self, y: Floats) -> Flags:
        return np.ones(y.shape, bool)

    # At a site.

    @abstractmethod
    def totals(self, data: SiteData, theta: Floats, wanted: Collection[str]) -> Quantities:
        """The loss, its derivatives, and whatever else an Evaluation wants."""

    def group_scores(self, data: SiteData, theta: Floats) -> Floats:
        """The gradient over each group's rows, as (parameters, groups)."""
        raise BadInput(f"The {self.name} family has no clustered errors.")

    def null_totals(self, data: SiteData, intercept: float) -> Floats:
        """The null model's loss, and its two derivatives in the intercept."""
        raise BadInput(f"The {self.name} family's null model needs no sums.")

    def batch(self, data: SiteData, points: Points, wanted: Collection[str]) -> Quantities:
        """The same for several models in one pass. Only a family with one predictor is asked."""
        raise BadInput(f"The {self.name} family fits one model at a time.")

    @abstractmethod
    def measure(self, data: SiteData, own: Outcome) -> Measured: ...

    def classes(self, y: Floats) -> tuple[Flags, ...]:
        """A numeric outcome's classes, which count as cells."""
        return ()

    def usual_deviance(self, own: Outcome, own_deviance: float, pooled: Outcome) -> float:
        """A site's deviance under the pooled null model, on which its tripwire is set."""
        return own_deviance

    # At the coordinator.

    @abstractmethod
    def null_model(self, outcome: Outcome, terms: Terms) -> Null: ...

    def log_likelihood(self, terms: float, deviance: float, rows: int, weight: float) -> float:
        return terms - deviance / 2

    def reported(self, figures: dict[str, float], outcome_total: float) -> dict[str, float]:
        """A fit's figures, as its users know them. The outcome's total is NaN under weights."""
        return figures

    # For the analyst.

    @property
    def title(self) -> str:
        return f"generalised linear model ({self.name} family, {self.link} link)"

    @property
    def setting(self) -> str:
        """What a heading says after its name."""
        return f"{self.link} link"

    def outcome_words(self, levels: Sequence[str]) -> str:
        """What a heading says of the layout's levels."""
        return ", ".join(levels)

    def mean(self, eta: Floats) -> Floats:
        """The link's inverse."""
        return MEANS[self.link](eta)[0]

    def predictors(
        self, layout: Layout, b: Floats, x: Floats, offset: Floats | float
    ) -> Iterator[tuple[Floats, Floats]]:
        """For each thing that is predicted: the rows' values on the link's scale, and their gradients in b."""
        yield b @ x + offset, x


def without_deviances(figures: Mapping[str, float]) -> dict[str, float]:
    """A partial or a conditional likelihood has none."""
    own = {name: value for name, value in figures.items() if name not in ("deviance", "null_deviance", "dispersion")}
    for deviance, name in (("deviance", "log_likelihood"), ("null_deviance", "null_log_likelihood")):
        if deviance in figures:
            own[name] = -figures[deviance] / 2
    return own
