"""A stored fit applied to the analyst's own table, which is read and coded exactly as a site's is."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fedfit.results.estimates import Estimates, half_width
from fedfit.results.predictions import Predictions
from fedfit_client.design.cohort import as_factor
from fedfit_client.design.frame import Frame, read_frame
from fedfit_client.design.harmonised import Harmonised
from fedfit_client.design.recipe import Recipe
from fedfit_client.tables import Part, Source, Table, frame_table, open_table, stem
from fedfit_common.columns import SITE, Column, Flags, Floats
from fedfit_common.dictionary import derivations
from fedfit_common.errors import BadInput
from fedfit_common.files import read_toml
from fedfit_common.formula import Expr, Name, evaluate, names_in, render, suggest
from fedfit_common.formula.factors import as_labels
from fedfit_common.formula.levels import column_behind
from fedfit_common.formula.rendering import label_of
from fedfit_common.formula.syntax import Chain, Number, Text, unwrap, walk
from fedfit_common.maths.basis import Basis
from fedfit_common.maths.families.power_variance import Gaussian
from fedfit_common.model import LOGICAL_LEVELS, Model
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Design, Variable

# A site's own file of settings will do, though these mean nothing here.
_ONLY_AT_A_SITE = ("table", "columns", "person", "rows_are_people", "memory_gb", "engine", "scheduler")
# A level that a file's reader could take for a number or a truth value.
_MISTAKABLE = re.compile(r"(?i)(?!\d{4}-\d\d-\d\d).*\d.*|true|false|t|f")


def predict(fit: Estimates, data: object, site: str | None = None) -> Predictions:
    if not isinstance(data, str | os.PathLike):
        with _errors_in("the frame"):
            return _predictions(fit, frame_table(data), site)
    path = Path(data)
    beside = path.absolute().with_name(f"{stem(path.absolute())}.toml")
    with _errors_in(f"{path}, whose table settings go in {beside.name}"), TemporaryDirectory(prefix="fedfit-") as spool:
        return _predictions(fit, open_table(_source(path, beside), Path(spool)), site)


@contextmanager
def _errors_in(where: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"In {where}: {error.message}", error.detail) from None


def _source(path: Path, beside: Path) -> Source:
    if not path.exists():
        raise BadInput("There is no such file. Give a table with the model's predictors.")
    given = read_toml(beside) if beside.is_file() else {}
    settings = {key: value for key, value in given.items() if key not in _ONLY_AT_A_SITE}
    return replace(Source.from_settings(settings | {"path": path}, Path.cwd()), keeps_blank_rows=True)


def _typed_as_in_the_fit(table: Table, model: Model, design: Design) -> Table:
    """A few rows may not show that a column is text: they may hold only the 1 of 1, 2+, or a code such as 0117."""
    texts: dict[str, list[str]] = {SITE: []} if table.find(SITE) else {}
    for expression, variable in zip(model.terms.variables, design.variables, strict=False):
        name, levels = column_behind(expression), list(variable.levels)
        if name and table.find(name) and variable.kind == VARIABLE_KIND_FACTOR and _was_text(expression, levels):
            texts[name] = levels
    derived = derivations(model.message.dictionary, model.reads).values()
    for node in (*walk(each) for each in (*model.expressions, *derived)):
        match node:
            case Chain(("==" | "!=" | "%in%",), (Name(name), other)) if table.find(name):
                if quoted := [each.value for each in walk(other) if isinstance(each, Text)]:
                    texts.setdefault(name, []).extend(quoted)
    mistakable = [name for name, levels in texts.items() if name == SITE or any(map(_MISTAKABLE.fullmatch, levels))]
    return table.with_texts(mistakable, (*levels for levels in texts.values()))


def _was_text(expression: Expr, levels: list[str]) -> bool:
    """Under factor(), the levels of a column of numbers are those numbers in their plainest spelling."""
    if tuple(levels) == LOGICAL_LEVELS:
        return False
    try:
        return isinstance(unwrap(expression), Name) or any(label_of(float(each)) != each for each in levels)
    except ValueError:
        return True


def _predictions(fit: Estimates, table: Table, site: str | None) -> Predictions:
    # A constant stands in for the outcome, which the table need not have.
    terms = replace(fit.model.terms, response=(Number(0.0),), response_form="single", strata=(), random=(), group=None)
    model = replace(fit.model, terms=terms, family=Gaussian(), weights=None, subset=None, complete=())
    design = Design(variables=[*fit.result.design.variables[: len(terms.variables)], Variable()])
    headers = f"headers found: {', '.join(table.names)}"
    table = Harmonised(_typed_as_in_the_fit(table, model, design), model.message.dictionary, "", keeps_own=True)
    for name in (*sorted(table.behind(each)) for each in model.reads):
        if table.find(name) is None:
            raise BadInput(f"There is no column `{name}`, which the fit needs.{suggest(name, table.names)}", headers)
    shape = 3, table.rows, len(fit.layout.levels) or 1
    eta, errors, df = np.full(shape, np.nan)
    for name, chosen in _sites(fit, model, table, site).items():
        own = np.full(shape, np.nan)
        for part in table.parts:
            if len(used := np.flatnonzero(_usable(model, design, part, name))):
                own[:, part.start + used] = _linear(fit, Recipe(model, name, design, part), part)
        eta[chosen], errors[chosen], df[chosen] = own[:, chosen]
    half = half_width(df if fit.has_own_df else fit.result.test_df, fit.result.analysis.level) * errors
    if not fit.layout.levels:
        eta, errors, half = eta[:, 0], errors[:, 0], half[:, 0]
    with np.errstate(all="ignore"):
        ends = np.sort([fit.family.mean(eta - half), fit.family.mean(eta + half)], axis=0)
        return Predictions(fit, fit.family.mean(eta), ends[0], ends[1], eta, errors)


def _sites(fit: Estimates, model: Model, table: Table, site: str | None) -> dict[str, Flags]:
    """The rows to predict as if at each site."""
    everywhere = np.ones(table.rows, bool)
    if not any(SITE in names_in(each) for each in model.expressions):
        return {"": everywhere}
    if site:
        found = {site: everywhere}
    elif table.find(SITE) is None:
        raise BadInput(f"The fit has a `site` term. Add such a column, or give --site: {', '.join(fit.result.sites)}.")
    else:
        names = np.array([*_texts(part.read([SITE])[SITE]) for part in table.parts], object)
        found = {name: names == name for name in sorted(set(names) - {""})}
    if name := min(found.keys() - set(fit.result.sites), default=""):
        raise BadInput(f"The fit never saw a site `{name}`. Its sites are {', '.join(fit.result.sites)}.")
    return found


def _texts(column: Column) -> list[str]:
    labels = as_labels(column)
    return [labels.levels[code] if code >= 0 else "" for code in labels.codes.tolist()]


def _usable(model: Model, design: Design, part: Part, site: str) -> Flags:
    """The rows with a value for every term. A site would drop one outside the declared levels; here it is an error."""
    bare = replace(model, terms=replace(model.terms, variables=(), terms=(), offsets=()), complete=model.reads)
    _check_levels(model, design, read_frame(part, bare, site), part.start)
    _check_levels(model, design, frame := read_frame(part, model, site), part.start)
    return frame.used


def _check_levels(model: Model, design: Design, frame: Frame, start: int) -> None:
    for expression, known in zip(model.terms.variables if frame.rows else (), design.variables, strict=False):
        factor, name = as_factor(evaluate(expression, frame.columns, frame.rows)), render(expression)
        if (factor is not None) != (known.kind == VARIABLE_KIND_FACTOR):
            kind = "numbers" if factor else "text or logical values"
            raise BadInput(f"`{name}` has another type than at the sites, which hold {kind}. Code it as they do.")
        if factor is None:
            continue
        unknown = ~np.array([*(level in known.levels for level in factor.levels), False])[factor.codes]
        if unknown.any():
            code, row = factor.codes[unknown][0], start + np.flatnonzero(frame.used)[unknown][0] + 1
            what = f"the level `{factor.levels[code]}`" if code >= 0 else "a value"
            raise BadInput(
                f"Row {row} has {what} of `{name}`, which the fit never saw. "
                f"Its levels are {', '.join(known.levels[:30])}. Recode the row, or remove it."
            )


def _linear(fit: Estimates, recipe: Recipe, part: Part) -> Floats:
    """Each usable row's linear predictors, their errors and their df. As in R, an aliased column counts for nothing."""
    estimates, pieces = np.nan_to_num(fit.estimates), []
    covariance = None if fit.covariance is None else np.nan_to_num(fit.covariance)
    kept = fit.layout.narrowed(Basis.raw(len(recipe.columns))).kept
    for block in recipe.blocks(part, 0):
        x, found = (block.full()[recipe.place] + recipe.shift[:, None])[kept], []
        with np.errstate(all="ignore"):
            for eta, g in fit.family.predictors(fit.layout, estimates, x, 0 if block.offset is None else block.offset):
                errors = np.nan * eta if covariance is None else np.sqrt(np.abs(np.sum(covariance @ g * g, 0)))
                found.append([eta, errors, np.broadcast_to(fit.df_of(g), eta.shape)])
        pieces.append(np.moveaxis(np.array(found), 0, -1))
    return np.concatenate(pieces, axis=1)
