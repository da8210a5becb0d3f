"""The likelihood-ratio test of two stored fits, once it is sure that they are nested and used the same rows."""

import math

from fedfit.results.fit import Fit
from fedfit.results.hypotheses import Outcome, Tests, tail
from fedfit.results.random_effects import criterion
from fedfit_common.columns import SITE
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, declared_levels, names_in, render
from fedfit_common.formula.adaptive import width_of
from fedfit_common.formula.arguments import inputs
from fedfit_common.formula.syntax import Call
from fedfit_common.model import Model
from fedfit_common.spelling import name_key


def likelihood_ratio(first: Fit, second: Fit) -> Tests:
    """An F test where the family has a dispersion, as R's anova() gives. The order of the fits does not matter."""
    small, large = sorted((first, second), key=_size)
    for fit in (small, large):
        is_penalised = fit.result.analysis.HasField("penalty") or fit.result.analysis.firth
        exact = fit.converged and not fit.result.approximate and not is_penalised
        if not (exact and "log_likelihood" in fit.figures):
            raise BadInput(
                f"The study {fit.study} is not a maximum-likelihood fit. Use --method newton, no --penalty or "
                f"--firth, and a family with a likelihood; or Wald tests, with `fedfit test {fit.study}`."
            )
    _check_alike(small, large)
    _check_nested(small, large)
    varying = _added_random_terms(small, large)
    notes = _check_rows(small, large)
    if len(large.random) > len(small.random):
        notes.append("A variance of zero is at the edge of its range, so this p-value is too large: up to twice.")
    if {small.result.se, large.result.se} != {"model"}:
        notes.append("This test trusts the model's own variance. Wald tests use the fit's robust errors.")
    is_scaled = large.family.has_dispersion and not large.random
    if is_scaled:
        gain = (small.figures["deviance"] - large.figures["deviance"]) / large.figures["dispersion"]
    else:
        gain = 2 * (large.figures["log_likelihood"] - small.figures["log_likelihood"])
    df_denominator = large.figures["df_residual"] if is_scaled else 0
    figures = tail(max(gain, 0), _size(large) - _size(small), df_denominator)
    added = [large.model.terms.label(each) for each in large.model.terms.terms if _key(large, each) not in _keys(small)]
    studies = {each.study: each.formula for each in (small, large)}
    outcome = Outcome(" + ".join(added + varying) or "(Intercept)", *figures)
    return Tests("likelihood-ratio", studies, [outcome], large.result.analysis.level, notes)


def _size(fit: Fit) -> int:
    variances = sum(math.comb(len(each.columns) + 1, 2) for each in fit.result.random.terms)
    return len(fit.terms) - len(fit.aliased) + variances


def _added_random_terms(small: Fit, large: Fit) -> list[str]:
    """Raises BadInput unless the random parts are nested, and their likelihoods of one kind."""

    def varying(fit: Fit) -> list[tuple[str, set[str]]]:
        by_site = {each.group for each in fit.model.terms.random if each.by_site}
        inner = render(fit.model.terms.group) if fit.model.terms.group else ""
        return [(SITE if each.group in by_site else inner, set(each.columns)) for each in fit.result.random.terms]

    few, many = varying(small), varying(large)
    if not all(any(group == other and columns <= more for other, more in many) for group, columns in few):
        raise BadInput(f"The fits are not nested: {small.study} has a random effect that {large.study} lacks.")
    kinds = {criterion(fit) if fit.random else "" for fit in (small, large)}
    if "REML" in kinds and (len(kinds) > 1 or sorted(small.terms) != sorted(large.terms)):
        raise BadInput("REML likelihoods compare only mixed models with the same fixed terms. Fit both with --ml.")
    if len(kinds - {""}) > 1:
        raise BadInput(f"{small.study} and {large.study} differ in their --quadrature. Fit both with the same.")
    return [f"({' + '.join(sorted(columns))} | {group})" for group, columns in many if (group, columns) not in few]


def _key(fit: Fit, term: tuple[int, ...]) -> frozenset[Expr]:
    return frozenset(fit.model.terms.variables[index] for index in term)


def _keys(fit: Fit) -> set[frozenset[Expr]]:
    return {_key(fit, term) for term in fit.model.terms.terms} | ({frozenset()} if fit.model.terms.intercept else set())


def _check_alike(small: Fit, large: Fit) -> None:
    def setting(fit: Fit) -> dict[str, object]:
        terms, model = fit.model.terms, fit.result.analysis.model
        return {
            "outcome": terms.response,
            "--family or --link": (fit.family.name, fit.family.link),
            "offset": set(terms.offsets),
            "strata": set(terms.strata),
            **{f"--{name}": value for name, value in fit.family.options.items()},
            "matched sets": None if model.cluster or terms.random else terms.group,
            "--most-rows or --fewest-rows": (model.most_rows, model.fewest_rows),
            "--weights": model.weights,
            "--subset": fit.model.subset,
            "--table": model.table,
            "--dictionary": model.dictionary,
        }

    for name, value in setting(small).items():
        if value != setting(large)[name]:
            raise BadInput(f"{small.study} and {large.study} differ in their {name}. Fit both with the same.")


def _check_nested(small: Fit, large: Fit) -> None:
    held = _keys(large)
    if large.model.terms.intercept:
        main_effects = [*key for key in held if len(key) == 1]
        held |= {key for key in _keys(small) if len(key) == 1 and any(_holds(each, *key) for each in main_effects)}
    for key in _keys(small) - held:
        term = ":".join(sorted(map(render, key))) or "(Intercept)"
        raise BadInput(
            f"The fits are not nested: {small.study} has `{term}`, and {large.study} does not. Add it there, or "
            "compare their AICs."
        )
    if _size(small) == _size(large):
        raise BadInput(f"{small.study} and {large.study} are the same model. Name a fit with more terms.")


def _holds(larger: Expr, smaller: Expr) -> bool:
    """Beside an intercept, a spline or a factor of a number holds the number, and a polynomial any lower one."""
    if _degree(smaller):
        return _subject(smaller) == _subject(larger) and _degree(smaller) <= max(_degree(larger), 1)
    return smaller == _subject(larger)


def _subject(variable: Expr) -> Expr:
    match variable:
        case Call("ns" | "poly" | "scale" | "factor") if not declared_levels(variable):
            return inputs(variable)[0]
    return variable


def _degree(variable: Expr) -> int:
    """Zero unless it is poly() or scale()."""
    return width_of(variable) if isinstance(variable, Call) and variable.function in ("poly", "scale") else 0


def _deciding_columns(model: Model) -> list[str]:
    """Those whose missing values can drop a row."""
    return [*model.required, *(name for each in model.with_gaps for name in names_in(each) if name != SITE)]


def _check_rows(small: Fit, large: Fit) -> list[str]:
    """Where one fit's conditions on a row include the other's, equal counts mean equal rows."""

    def conditions(fit: Fit) -> set[object]:
        return {*map(name_key, fit.model.required), *fit.model.with_gaps}

    one, other = conditions(small), conditions(large)
    same_sites = small.result.sites == large.result.sites
    if not same_sites and small.result.analysis.sites != large.result.analysis.sites:
        raise BadInput(f"{small.study} and {large.study} differ in their --sites. Fit both with the same.")
    versions = [dict(each.result.table_versions) for each in (small, large)]
    for site in sorted(versions[0].keys() & versions[1].keys()):
        if versions[0][site] != versions[1][site]:
            raise BadInput(
                f"The table at {site} changed between {small.study} and {large.study}, or only one of them is from "
                "fedfit 0.1.0. Fit both again."
            )
    if not (same_sites and small.n == large.n and (one <= other or other <= one)):
        columns = dict.fromkeys(*_deciding_columns(fit.model) for fit in (large, small))
        how = "may not have used the same rows" if small.n == large.n else f"used {small.n:,} and {large.n:,} rows"
        raise BadInput(
            f"{small.study} and {large.study} {how}, so their likelihoods cannot be compared. "
            f"Fit both with --complete {','.join(columns)}"
        )
    nulls = [each.figures.get("null_deviance", math.nan) for each in (small, large)]
    comparable = small.model.terms.intercept and not large.family.other_parameters
    if comparable and abs(nulls[0] - nulls[1]) > 1e-6 * abs(nulls[0]):
        raise BadInput(f"A site's outcomes changed between {small.study} and {large.study}. Fit both again.")
    if all(each.get(site) for each in versions for site in small.result.sites):
        return []
    return [
        "Under the `open` policy a site gives no version of its table, so this assumes that no table changed "
        "between the fits."
    ]
