"""From the first sums to a standardised problem with independent columns."""

import math
from dataclasses import replace

import numpy as np

from fedfit.problem import Problem, evaluate
from fedfit.problem.federation import Federation
from fedfit_common.columns import Flags, Floats
from fedfit_common.errors import BadInput, NoFit
from fedfit_common.formula import render, suggest
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.linear import independent_columns, inverse, pivots, solve
from fedfit_common.model import Model
from fedfit_common.wire.arrays import Quantities, encode
from fedfit_common.wire.v1.analysis_pb2 import Analysis, Design
from fedfit_common.wire.v1.statistics_pb2 import Statistic, Summary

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
    columns = model.columns(design)
    p, loss, intercept = len(columns), model.loss, model.terms.intercept
    penalised = _penalised(analysis, model, design)
    # A penalised fit starts from zero, and needs no independent columns.
    quadratic = federation.matrices and (loss.starts_linear or not analysis.HasField("penalty"))
    # As in R's coxph, weights that are not whole numbers are taken for sampling weights.
    se_follows_weights = bool(model.weights) and not (loss.separate_rows or analysis.se)
    wanted = ["fractional"] * se_follows_weights + (_start_quantities(model) if quadratic else [])
    totals = _summarise(federation, model, design, p, wanted)
    rows, weight = round(float(totals["rows"])), float(totals["weight"])
    means, mean_squares = totals["sums"] / weight, totals["squares"] / weight
    outcome, offset = means[p:]
    null = loss.null_predictor(outcome)
    if math.isnan(null):
        response = ", ".join(map(render, model.terms.response))
        raise NoFit(
            f"No fit exists: the mean of `{response}` is at or past the edge of what the link allows. Check it."
        )
    variances = _variances(federation, means, mean_squares, weight)
    deviation = math.sqrt(variances[p])
    moderate = _moderate(rows, weight / rows, math.sqrt(mean_squares[p]), deviation)

    basis = Basis.standard(means[:p], variances[:p], intercept)
    federation.rebase(basis, moderate)
    origin = np.zeros(p)
    origin[0] = null_intercept = intercept * (null - offset)
    start, residual_deviation, lengths = origin, deviation, mean_squares[:p] / basis.scale**2
    if not loss.separate_rows:  # the intercept served only to centre the columns
        basis = replace(basis, kept=basis.kept[1:])
        federation.rebase(basis, moderate)
        basis = _independent(federation, basis, lengths[1:], weight, moderate)[0] if quadratic else basis
        start = origin = np.zeros(basis.size)
    elif quadratic:
        curvature = basis.products(basis.products(totals["curvature"]).T)
        # The raw sums lose digits to a column's mean, so a large mean needs more margin.
        if _well_conditioned(curvature, np.maximum(1, lengths / 1e5)):
            start = solve(curvature, target := basis.products(totals["target"]))
            if "constant" in totals and rows > p:
                squares = float(max(2 * totals["constant"] - start @ target, 1e-13 * totals["constant"]))
                squares = min(squares, weight * deviation**2) if intercept else squares  # rounding can exceed it
                residual_deviation = math.sqrt(squares / weight * rows / (rows - p))
        elif not analysis.HasField("penalty"):
            basis, gram = _independent(federation, basis, lengths, weight, moderate)
            with np.errstate(all="ignore"):
                zero_allowed = np.isfinite(loss.derivatives(np.array([outcome]), np.zeros(1)).value[0])
            constant = null - offset if intercept or not zero_allowed else 0.0
            start = origin = solve(gram, basis.products(means[:p]) * constant)
    unit = loss.unit(outcome, deviation)
    dropped = round(float(totals["dropped"]))
    typical = float(loss.information(np.array([outcome]), np.array([null]))[0])
    ridge = weight / rows * loss.ridge(outcome, deviation)
    return Problem(
        analysis,
        model,
        columns,
        rows,
        dropped,
        weight,
        basis,
        unit,
        typical,
        ridge,
        null_intercept,
        origin,
        start,
        float(outcome),
        deviation,
        residual_deviation,
        penalised[basis.kept],
        analysis.se or ("robust" if totals.get("fractional") else loss.errors[0]),
        (p - intercept) / max(int(penalised.sum()), 1),
    )


def _penalised(analysis: Analysis, model: Model, design: Design) -> Flags:
    labels = [model.terms.label(term) for term in model.terms.terms]
    for exempt in set(analysis.penalty.exempt) - set(labels):
        raise BadInput(f"--unpenalised names `{exempt}`, which is not a term of the model.{suggest(exempt, labels)}")
    free = {-1, *(labels.index(exempt) for exempt in analysis.penalty.exempt)}
    penalised = np.array([column.term not in free for column in model.columns(design)], bool)
    if analysis.HasField("penalty") and not penalised.any():
        raise BadInput("The penalty applies to no term. Add terms, or drop --penalty.")
    return penalised


def _summarise(federation: Federation, model: Model, design: Design, p: int, more: list[str]) -> Quantities:
    if not p:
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


def _start_quantities(model: Model) -> list[str]:
    loss = model.loss
    is_linear = loss.quadratic or loss.starts_linear
    return ["curvature", "target", *["constant"] * is_linear] if loss.separate_rows else []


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


def _well_conditioned(gram: Floats, margin: Floats | float = 1.0) -> bool:
    if not np.all(pivots(gram) * MOST_INFLATION > np.diag(gram) * margin):
        return False
    return bool(np.all(np.diag(inverse(gram)) * np.diag(gram) * margin < MOST_INFLATION))


def _independent(
    federation: Federation, basis: Basis, lengths: Floats, weight: float, moderate: bool
) -> tuple[Basis, Floats]:
    """A basis without aliased columns, whitened if it must be, and its mean cross products."""

    def cross_products(basis: Basis) -> Floats:
        federation.rebase(basis, moderate)
        return evaluate(federation, np.zeros(basis.size), ["gram"])["gram"] / weight

    def whitened(basis: Basis, gram: Floats) -> tuple[Basis, Floats]:
        factor = np.linalg.cholesky(gram + JITTER * np.trace(gram) * np.eye(len(gram)))
        return replace(basis, rotation=np.triu(inverse(factor).T)), np.diag(factor)

    gram = cross_products(basis)
    if not np.trace(gram) > 0:
        raise NoFit("No fit exists: every column of the model is zero. Check the terms.")
    if _well_conditioned(gram):
        return basis, gram
    white, shrunk = whitened(basis, gram)
    white_gram = cross_products(white)
    kept = independent_columns(white_gram, ALIASED**2 * np.maximum(lengths, 1) / shrunk**2)
    if len(kept) == basis.size:
        return white, white_gram
    basis, gram = replace(basis, kept=basis.kept[kept]), gram[np.ix_(kept, kept)]
    if _well_conditioned(gram):
        federation.rebase(basis, moderate)
        return basis, gram
    white = whitened(basis, gram)[0]
    return white, cross_products(white)
