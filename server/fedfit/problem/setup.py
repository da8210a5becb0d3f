"""From the first sums to a standardised problem with independent columns."""

import math
from dataclasses import replace

import numpy as np

from fedfit.problem.federation import Federation, evaluate
from fedfit.problem.model import Problem
from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.formula import render, suggest
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.family import Family, Null, Outcome
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.linear import independent_columns, inverse, pivots, solve
from fedfit_common.maths.loss import Loss
from fedfit_common.model import Model
from fedfit_common.wire import Analysis, Design, Quantities, Statistic, Summary, encode

MOST_MATRIX_COLUMNS = 4000
# A column is aliased if less than this share of its length is left after those before it, as in R's glm().
ALIASED = 1e-11
# Past this variance inflation, cross products keep too few digits, and the rows are whitened first.
MOST_INFLATION = 1e6
JITTER = 1e-13
SWAMPED = 1e-8


class EmptyLevels(Exception):
    """Declared levels that no site has, by variable. R drops them, so the design must be agreed again."""

    def __init__(self, levels: set[tuple[int, str]]) -> None:
        self.levels = levels


def set_up(federation: Federation, analysis: Analysis, model: Model, design: Design) -> Problem:
    layout, family = model.layout(design), model.family
    p, penalised = len(layout.columns), _penalised(analysis, model, design)
    # A penalised fit starts from zero, and needs no independent columns.
    uses_matrices = federation.matrices and (family.starts_linear or not analysis.HasField("penalty"))
    wanted = _start_quantities(family) if uses_matrices else []
    if model.weights and family.sampling_weights and not analysis.se:
        wanted.append("fractional")
    wanted += ["groups", "group_squares"] if model.terms.group else ["repeats"]
    totals = _summarise(federation, model, design, [*wanted, "level_weights"] if layout.levels else wanted)
    rows, weight = round(float(totals["rows"])), float(totals["weight"])
    means, mean_squares = totals["sums"] / weight, totals["squares"] / weight
    variances = _variances(federation, means, mean_squares, weight)
    outcome = Outcome(
        weight, float(means[p]), math.sqrt(variances[p]), totals.get("level_weights", np.zeros(0)) / weight
    )
    null = family.null_model(outcome, model.terms)
    if np.isnan(null.intercepts).any():
        response = ", ".join(map(render, model.terms.response))
        raise NoFit(
            f"No fit exists: the mean of `{response}` is at or past the edge of what the link allows. Check it."
        )

    basis = layout.narrowed(Basis.standard(means[:p], variances[:p], model.terms.intercept))
    moderate = _moderate(rows, weight / rows, math.sqrt(mean_squares[p]), outcome.deviation)
    federation.rebase(basis, moderate)
    guess, residual_deviation = _pooled_quadratic(model, basis, totals, outcome)
    gram = None
    if guess is None and uses_matrices and not analysis.HasField("penalty"):
        basis, gram = _independent(
            federation, layout, basis, (mean_squares[:p] / basis.scale**2)[basis.kept], weight, moderate
        )
    origin = _origin(model, layout, basis, gram, null, means)
    return Problem(
        analysis=analysis,
        model=model,
        design=design,
        layout=layout,
        rows=rows,
        dropped=round(float(totals["dropped"])),
        weight=weight,
        basis=basis,
        unit=null.unit,
        curvature=null.curvature,
        ridge=weight / rows * null.ridge,
        null_intercept=float(null.intercepts[0] - means[-1]) if model.terms.intercept else 0.0,
        null_deviance=null.deviance,
        origin=origin,
        start=origin if guess is None else guess,
        mean=outcome.mean,
        deviation=outcome.deviation,
        residual_deviation=residual_deviation,
        penalised=penalised[basis.kept],
        se=analysis.se or ("robust" if totals.get("fractional") or analysis.model.cluster else family.errors[0]),
        lambda_factor=(p - model.terms.intercept) / max(int(penalised.sum()), 1),
        groups=round(float(totals.get("groups", 0))),
        group_squares=float(totals.get("group_squares", 0)),
        ignores_repeats=bool(totals.get("repeats", 0) > 0.5),
    )


def _pooled_quadratic(model: Model, basis: Basis, totals: Quantities, outcome: Outcome) -> tuple[Floats | None, float]:
    """The minimum of the sites' quadratics, if it is well determined; and for least squares, its residual deviation."""
    if "curvature" not in totals:
        return None, outcome.deviation
    curvature, target = basis.products(basis.products(totals["curvature"]).T), basis.products(totals["target"])
    # The raw sums lose digits to a column's mean, so a large mean needs more margin.
    lengths = totals["squares"][: basis.size] / outcome.weight / basis.scale**2
    if not _is_well_conditioned(curvature, np.maximum(1, lengths / 1e5)):
        return None, outcome.deviation
    b, rows = solve(curvature, target), round(float(totals["rows"]))
    if "constant" not in totals or rows <= len(b):
        return b, outcome.deviation
    squares = float(max(2 * totals["constant"] - b @ target, 1e-13 * totals["constant"]))
    if model.terms.intercept:  # rounding can exceed this
        squares = min(squares, outcome.weight * outcome.deviation**2)
    return b, math.sqrt(squares / outcome.weight * rows / (rows - len(b)))


def _origin(model: Model, layout: Layout, basis: Basis, gram: Floats | None, null: Null, means: Floats) -> Floats:
    """The null model, as nearly as the columns allow. `means` end with the outcome's and the offset's."""
    family, (outcome, offset) = model.family, means[-2:]
    if layout.drops_intercept:
        return np.append(np.zeros(basis.size), (null.intercepts + offset)[: len(layout.thresholds)])
    # The coefficients that give each row a predictor of 1.
    ones = np.eye(1, basis.size)[0] if gram is None else solve(gram, basis.products(means[:-2]))
    is_needed = model.terms.intercept
    if gram is not None and isinstance(family, Loss):  # a link may not allow a predictor of zero
        with np.errstate(all="ignore"):
            is_needed |= not np.isfinite(family.derivatives(np.array([outcome]), np.zeros(1)).value[0])
    return np.outer(null.intercepts - offset, ones).ravel() if is_needed else np.zeros(layout.size(basis.size))


def _penalised(analysis: Analysis, model: Model, design: Design) -> Flags:
    labels = [model.terms.label(term) for term in model.terms.terms]
    if exempt := min(set(analysis.penalty.exempt) - set(labels), default=""):
        raise BadInput(f"--unpenalised names `{exempt}`, which is not a term of the model.{suggest(exempt, labels)}")
    free = {-1, *(labels.index(exempt) for exempt in analysis.penalty.exempt)}
    penalised = np.array([column.term not in free for column in model.columns(design)], bool)
    if analysis.HasField("penalty") and not penalised.any():
        raise BadInput("The penalty applies to no term. Add terms, or drop --penalty.")
    return penalised


def _summarise(federation: Federation, model: Model, design: Design, more: list[str]) -> Quantities:
    if not (p := len(model.layout(design).parameters)):
        raise BadInput("The model has no columns. Add a term, or the intercept.")
    declared = model.declared(design)
    wanted = ["rows", "dropped", "weight", "sums", "squares", "level_rows", *more]
    if federation.matrices and p > MOST_MATRIX_COLUMNS:
        raise BadInput(
            f"The model has {p:,} columns, and matrices take {MOST_MATRIX_COLUMNS:,}. "
            "Use fewer terms, --method hydra, or --method csl with a --penalty."
        )
    totals = federation.sum(Statistic(summary=Summary()), wanted)
    if empty := {level for level, rows in zip(declared, totals["level_rows"], strict=True) if not rows}:
        raise EmptyLevels(empty)
    return totals


def _start_quantities(family: Family) -> list[str]:
    if not isinstance(family, Loss):
        return []
    return ["curvature", "target", "constant"] if family.quadratic or family.starts_linear else ["curvature", "target"]


def _variances(federation: Federation, means: Floats, mean_squares: Floats, weight: float) -> Floats:
    """Where a large mean has swamped a variance, another round sums the squares about the means."""
    variances = mean_squares - means**2
    is_swamped = variances < SWAMPED * mean_squares
    if not is_swamped[1:].any():  # the first column may be the intercept
        return np.maximum(variances, 0)
    return federation.sum(Statistic(summary=Summary(centres=encode(means))), ["spreads"])["spreads"] / weight


def _moderate(rows: int, weight: float, size: float, deviation: float) -> bool:
    """Whether sums of squares of weighted outcomes, or of their inverses, stay between 1e-4 and 1e12."""
    spread = max(weight, 1 / weight) * max(size, 1 / max(deviation, 1e-300))
    return spread < 100 and rows * spread**2 < 1e12


def _is_well_conditioned(gram: Floats, margin: Floats | float = 1.0) -> bool:
    if not np.all(pivots(gram) * MOST_INFLATION > np.diag(gram) * margin):
        return False
    return bool(np.all(np.diag(inverse(gram)) * np.diag(gram) * margin < MOST_INFLATION))


def _independent(
    federation: Federation, layout: Layout, basis: Basis, lengths: Floats, weight: float, moderate: bool
) -> tuple[Basis, Floats]:
    """A basis without aliased columns, whitened if it must be, and its mean cross products."""

    def cross_products(basis: Basis) -> Floats:
        federation.rebase(basis, moderate)
        return evaluate(federation, np.zeros(layout.size(basis.size)), ["gram"])["gram"] / weight

    def whitened(basis: Basis, gram: Floats) -> tuple[Basis, Floats]:
        factor = np.linalg.cholesky(gram + JITTER * np.trace(gram) * np.eye(len(gram)))
        return replace(basis, rotation=np.triu(inverse(factor).T)), np.diag(factor)

    gram = cross_products(basis)
    if not np.trace(gram) > 0:
        raise NoFit("No fit exists: every column of the model is zero. Check the terms.")
    if _is_well_conditioned(gram):
        return basis, gram
    white, shrunk = whitened(basis, gram)
    white_gram = cross_products(white)
    kept = independent_columns(white_gram, ALIASED**2 * np.maximum(lengths, 1) / shrunk**2)
    if len(kept) == basis.size:
        return white, white_gram
    basis, gram = replace(basis, kept=basis.kept[kept]), gram[np.ix_(kept, kept)]
    if _is_well_conditioned(gram):
        federation.rebase(basis, moderate)
        return basis, gram
    white = whitened(basis, gram)[0]
    return white, cross_products(white)
