"""Wald tests of a stored fit's terms, and of linear contrasts. They ask nothing of the sites."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedfit.results.estimates import half_width
from fedfit.results.fit import Fit
from fedfit.results.hypotheses import Outcome, Tests, tail
from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.studies.options import term_names

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def wald_tests(fit: Fit, terms: str | Sequence[str] = (), contrasts: str | Sequence[str] = ()) -> Tests:
    """Tests each one named and, if there are several, all together. With none named, tests every term."""
    if fit.covariance is None:
        raise BadInput(
            f"The study {fit.study} has no covariance matrix. Use --method newton, and with a penalty --debias."
        )
    labels = [fit.model.terms.label(each.term) for each in fit.columns]
    named = term_names(terms)
    contrasts = [contrasts] if isinstance(contrasts, str) else contrasts
    every = [] if named or contrasts else [each for each in dict.fromkeys(labels) if each != "(Intercept)"] or labels
    hypotheses = {each: _term_rows(fit, labels, each) for each in named or every}
    hypotheses |= {each: contrast_row(each, fit.terms)[None] for each in contrasts}
    if len(hypotheses) > 1 and not every:
        hypotheses["all together"] = np.vstack(list(hypotheses.values()))
    outcomes = [_test(fit, name, rows, sized=name in contrasts) for name, rows in hypotheses.items()]
    notes = [f"{fit.result.analysis.method} does not give the pooled fit exactly."] if fit.result.approximate else []
    return Tests("wald", {fit.study: fit.formula}, outcomes, fit.result.analysis.level, notes)


def _term_rows(fit: Fit, labels: list[str], name: str) -> Floats:
    """A row for each of the term's coefficients that is defined."""
    for names in (labels, fit.terms):
        chosen = np.array([each.replace(" ", "") == name.replace(" ", "") for each in names])
        if chosen.any():
            return np.eye(len(labels), len(labels) + 1).compress(chosen & np.isfinite(fit.estimates), axis=0)
    known = list(dict.fromkeys(labels))
    raise BadInput(f"The fit has no term `{name}`.{suggest(name, known)} Its terms are {', '.join(known[:30])}.")


def contrast_row(text: str, names: Sequence[str]) -> Floats:
    """From text such as `2*a - b = 1`: each coefficient's multiplier, then the value that the sum is tested against."""
    # Names may hold signs and spaces of their own, so the longest that fits is taken.
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    piece = re.compile(rf"\s*([-+]?)\s*(?:(?:({NUMBER})\s*\*\s*)?({known})|({NUMBER}))\s*(?=[-+=]|$)")
    row, at, side = np.zeros(len(names) + 1), 0, 1
    while found := piece.match(text, at):
        sign, multiplier, name, constant = found.groups()
        value = side * float(sign + (multiplier or constant or "1"))
        row[names.index(name) if name else -1] += value if name else -value
        at = found.end()
        if at == len(text) and row[:-1].any() and np.isfinite(row).all():
            return row
        if side == 1 and text.startswith("=", at):
            at, side = at + 1, -1
    where = f" at `{rest}`" if (rest := text[at:].strip()) else ""
    raise BadInput(
        f"The contrast `{text}` cannot be read{where}. Write a sum of coefficients, as in `2*a - b = 0`, "
        f"with these names: {', '.join(names[:30])}."
    )


def _test(fit: Fit, name: str, rows: Floats, *, sized: bool) -> Outcome:
    assert fit.covariance is not None
    defined, df_denominator = np.isfinite(fit.estimates), fit.result.test_df
    if rows[:, :-1][:, ~defined].any():
        raise BadInput(f"`{name}` uses a coefficient that the fit leaves undefined. Avoid {', '.join(fit.aliased)}.")
    if fit.has_own_df and len(rows):
        df_denominator = _satterthwaite(fit, rows[:, :-1])
    if not len(rows):
        return Outcome(name, math.nan, 0, df_denominator or math.nan, math.nan)
    weights = rows[:, :-1][:, defined]
    values, covariance = (
        weights @ fit.estimates[defined],
        weights @ fit.covariance[np.ix_(defined, defined)] @ weights.T,
    )
    errors = np.sqrt(np.diag(covariance))
    if not (errors > 0).all():
        return Outcome(name, math.nan, len(rows), df_denominator or math.nan, math.nan)
    # A hypothesis that follows from the others adds no degree of freedom.
    sizes, directions = np.linalg.eigh(covariance / np.outer(errors, errors))
    kept, distances = sizes > 1e-12 * sizes[-1], directions.T @ ((values - rows[:, -1]) / errors)
    outcome = Outcome(name, *tail(float(distances[kept] ** 2 @ (1 / sizes[kept])), int(kept.sum()), df_denominator))
    if not sized:
        return outcome
    estimate, error = float(values[0]), float(errors[0])
    half = error * float(half_width(df_denominator, fit.result.analysis.level))
    return replace(outcome, estimate=estimate, std_error=error, ci_low=estimate - half, ci_high=estimate + half)


def _satterthwaite(fit: Fit, weights: Floats) -> float:
    """As in lmerTest: the df of an F whose mean is that of the independent contrasts' squared t statistics."""
    assert fit.covariance is not None
    sizes, directions = np.linalg.eigh(weights @ np.nan_to_num(fit.covariance) @ weights.T)
    df = np.asarray(fit.df_of(weights.T @ directions[:, sizes > 1e-14 * sizes[-1]]))
    if len(df) == 1 or (df <= 2).any():
        return float(df[0]) if len(df) == 1 else 2.0
    mean = float(np.sum(df / (df - 2)))
    return 2 * mean / (mean - len(df))
