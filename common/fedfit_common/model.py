"""A study's model as both ends understand it: its terms, its family, and the columns that it reads."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fedfit_common.columns import SITE
from fedfit_common.dictionary import Entry, constrains, derivations, entries_of, harmonising_words, listed
from fedfit_common.errors import BadInput
from fedfit_common.formula import (
    Expr,
    ModelColumn,
    Name,
    Terms,
    cut_points,
    declared_levels,
    expand,
    formula_from_wire,
    from_wire,
    has_gaps,
    model_columns,
    names_in,
    render,
    required_names,
)
from fedfit_common.formula.adaptive import explicit_spline, is_adaptive
from fedfit_common.formula.random import RandomTerm
from fedfit_common.formula.rendering import label_of
from fedfit_common.formula.syntax import Call
from fedfit_common.maths.families import families_that, family_for
from fedfit_common.maths.family import Family
from fedfit_common.maths.layout import Layout
from fedfit_common.maths.mixed.structure import ONES, Level, Structure, Varying
from fedfit_common.spelling import name_key
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Design
from fedfit_common.wire.v1 import analysis_pb2

# Names match in any case, so this reaches a table's own column `site`.
OWN_SITE = "Site"
MOST_FOLDS = 10
MOST_VARIANCE_PARAMETERS = 21
# A number with no more values than this is guarded like a factor, since plain forms can give each value its own sum.
FEW_VALUES = 10
LOGICAL_LEVELS = ("FALSE", "TRUE")


@dataclass(frozen=True)
class Model:
    terms: Terms
    family: Family = field(compare=False)
    weights: Expr | None
    subset: Expr | None
    complete: tuple[str, ...]
    message: analysis_pb2.Model
    # What "." stands for.
    dot: tuple[str, ...] = ()
    # Variables that hold only numbers at this site, and words too at another.
    numbered: frozenset[Expr] = frozenset()
    # Each ns(df =), written out with the knots that the design gives it.
    splines: tuple[Expr, ...] = ()

    @classmethod
    def from_wire(cls, message: analysis_pb2.Model, dot: Sequence[str] = ()) -> Model:
        terms = expand(formula_from_wire(message.formula), dot)
        family = family_for(message)
        if (form := terms.response_form) not in family.responses:
            if form == "single":
                raise BadInput(f"--family {family.name} needs a response {family.responses[0]}(time, event).")
            raise BadInput(
                f"A {form}() response needs --family {' or '.join(families_that(lambda f: form in f.responses))}."
            )
        if message.folds > MOST_FOLDS:
            raise BadInput(f"--folds must be between 2 and {MOST_FOLDS}.")
        weights = Name(message.weights) if message.weights else None
        subset = from_wire(message.subset) if message.HasField("subset") else None
        return cls(
            _grouped(family.terms(terms), message),
            family,
            weights,
            subset,
            tuple(message.complete),
            message,
            tuple(dot),
        )

    @property
    def folds(self) -> int:
        return self.message.folds

    @cached_property
    def variables(self) -> tuple[Expr, ...]:
        """In the order of Design.variables."""
        return (*self.terms.variables, *self.terms.response)

    @cached_property
    def shared_order(self) -> list[int]:
        """The variables in an order that does not depend on how a site's own header expands "."."""
        texts = [render(each) for each in self.variables]
        return sorted(range(len(texts)), key=lambda index: (name_key(texts[index]), texts[index]))

    @cached_property
    def expressions(self) -> tuple[Expr, ...]:
        """Everything that is evaluated for each row used."""
        site = [Name(SITE)] if any(each.by_site for each in self.terms.random) else []
        return (*self.variables, *self.terms.offsets, *self.terms.strata, *site, *filter(None, [self.weights]))

    @cached_property
    def only_groups(self) -> str:
        """The group's column, if nothing else uses it. It may then be an identifier, and need not be served."""
        if not (group := self.terms.group):
            return ""
        used = {*names_in(each) for each in (*self.expressions, *filter(None, [self.subset]))}
        is_valued = name_key(group.name) in map(name_key, (*used, *self.inputs)) or self._derived([group.name])
        return "" if is_valued else group.name

    @cached_property
    def required(self) -> tuple[str, ...]:
        """A row that misses any of these columns is dropped."""
        names = (*required_names(each) for each in (*self.expressions, *filter(None, [self.terms.group])))
        return tuple(name for name in dict.fromkeys([*names, *self.complete]) if name != SITE)

    @cached_property
    def with_gaps(self) -> tuple[Expr, ...]:
        """A row is also dropped if one of these expressions is missing in it."""
        return tuple(filter(has_gaps, self.expressions))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every column that is used, which may include `site`."""
        used = (*names_in(each) for each in (*self.expressions, *filter(None, [self.terms.group])))
        return tuple(dict.fromkeys([*used, *self.complete, *(names_in(self.subset) if self.subset else ())]))

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The columns read from a site's table."""
        return tuple(name for name in self.names if name != SITE)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns from which the dictionary derives any of those."""
        return tuple(dict.fromkeys(*names_in(each) for each in self._derived(self.reads).values()))

    def _derived(self, names: Iterable[str]) -> dict[str, Expr]:
        return derivations(self.message.dictionary, names)

    @property
    def counts_dropped(self) -> bool:
        """Under a subset only the rows that lack a required column are counted, and others may be incomplete too."""
        optional = {*names_in(each) for each in self.with_gaps} - {*self.required, SITE}
        return not (self.subset and optional)

    @cached_property
    def dictionary(self) -> dict[str, Entry]:
        """The entries of the columns read, by the model's own spelling of their names."""
        entries = entries_of(self.message.dictionary)
        found = {name: entries[name_key(name)] for name in (*self.reads, *self.inputs) if name_key(name) in entries}
        return {name: entry for name, entry in found.items() if name != self.only_groups or constrains(entry)}

    @cached_property
    def dictionary_key(self) -> str:
        """The parts of the dictionary that choose rows, as stable text. Empty if none does."""
        codes = {name_key(name): sorted({*map(repr, listed(each.missing))}) for name, each in self.dictionary.items()}
        chosen = sorted(each for each in codes.items() if each[1])
        chosen += sorted(
            (name_key(name), words) for name, each in self.dictionary.items() if (words := harmonising_words(each))
        )
        return json.dumps(chosen) if chosen else ""

    @cached_property
    def cuts(self) -> tuple[Expr, ...]:
        derived = self._derived({*names_in(each) for each in self.expressions}).values()
        return tuple(dict.fromkeys(*cut_points(each) for each in (*self.expressions, *self.splines, *derived)))

    @cached_property
    def adaptive(self) -> dict[int, Call]:
        """The variables that take constants from the pooled rows."""
        return {index: each for index, each in enumerate(self.variables) if is_adaptive(each)}

    def splines_under(self, design: Design) -> tuple[Expr, ...]:
        knots = {call: list(design.variables[index].constants) for index, call in self.adaptive.items()}
        return tuple(explicit_spline(call, each) for call, each in knots.items() if each and call.function == "ns")

    @property
    def has_site_term(self) -> bool:
        return any(SITE in names_in(each) for each in self.terms.variables)

    def declared(self, design: Design) -> list[tuple[int, str]]:
        """Each level that the formula itself names, with its variable. A summary counts their rows in this order."""
        named = (index for index, variable in enumerate(self.variables) if declared_levels(variable) is not None)
        return [(index, level) for index in named for level in design.variables[index].levels]

    def columns(self, design: Design, random: RandomTerm | None = None) -> tuple[ModelColumn, ...]:
        """The fixed ones, or those of a random term."""
        predictors = design.variables[: len(self.terms.variables)]
        levels = {i: list(each.levels) for i, each in enumerate(predictors) if each.kind == VARIABLE_KIND_FACTOR}
        terms = replace(self.terms, terms=random.terms, intercept=random.intercept) if random else self.terms
        return model_columns(terms, levels)

    def structure(self, design: Design) -> Structure:
        """The random terms, in the model's own columns."""
        places = {column.parts: place for place, column in enumerate(self.columns(design))} | {(): ONES}
        levels: dict[bool, list[Varying]] = {False: [], True: []}
        for term in self.terms.random:
            columns, level = self.columns(design, term), levels[term.by_site]
            for column in columns:
                if column.parts not in places:
                    raise BadInput(
                        f"A random `{column.name}` for {term.group} is not supported: no fixed column is like it. "
                        "Give both the fixed and the random terms an intercept."
                    )
                if places[column.parts] in Level(level).columns:
                    raise BadInput(f"`{column.name}` varies by {term.group} in two terms. Write 0 + in the second.")
            level.append(Varying(term.group, [each.name for each in columns], [places[each.parts] for each in columns]))
        inner, outer = sorted(levels.values(), key=lambda level: not level)
        if (structure := Structure(Level(inner), Level(outer))).size > MOST_VARIANCE_PARAMETERS:
            raise BadInput(
                f"The random terms have over {MOST_VARIANCE_PARAMETERS} variances and correlations. Drop a slope."
            )
        return structure

    def layout(self, design: Design) -> Layout:
        return self.family.layout(self.columns(design), tuple(design.variables[-1].levels))


def _grouped(terms: Terms, message: analysis_pb2.Model) -> Terms:
    if message.cluster and (terms.group or terms.random):
        raise BadInput(
            "--cluster cannot go with random effects or matched sets, which already group the rows. Drop it."
        )
    if message.cluster == SITE:
        raise BadInput("--cluster site takes no --correlation or --se. To model the sites, add (1 | site).")
    terms = replace(terms, group=Name(message.cluster)) if message.cluster else terms
    if (message.most_rows or message.fewest_rows) and not terms.group:
        raise BadInput(
            "--most-rows and --fewest-rows need groups within sites: --cluster, or a term like (1 | patient)."
        )
    if 0 < message.most_rows < message.fewest_rows:
        raise BadInput("--most-rows is below --fewest-rows. Swap them.")
    return terms


def has_random_terms(message: analysis_pb2.Model) -> bool:
    has_bar = any("|" in node.chain.operators for node in message.formula.right.nodes)
    return has_bar and bool(expand(formula_from_wire(message.formula, in_plan=True), ["."]).random)


def has_dot(message: analysis_pb2.Model) -> bool:
    return any(node.name == "." for node in message.formula.right.nodes)


def mentions(message: analysis_pb2.Model, name: str) -> bool:
    """Whether the formula names this column, in any case."""
    nodes = (*message.formula.response.nodes, *message.formula.right.nodes)
    return any(name_key(node.name) == name_key(name) for node in nodes)


def named_columns(message: analysis_pb2.Model) -> list[str]:
    """Every column that the model names, even in a term that it removes."""
    expressions = (message.formula.response, message.formula.right, message.subset)
    names = [
        *(node.name for each in expressions for node in each.nodes),
        message.weights,
        message.cluster,
        *message.complete,
    ]
    return [name for name in dict.fromkeys(names) if name not in ("", ".", SITE)]


def used_entries(message: analysis_pb2.Model) -> list[Entry]:
    """Those of the dictionary that the model may use."""
    named = named_columns(message)
    keys = set(map(name_key, [*named, *(*names_in(each) for each in derivations(message.dictionary, named).values())]))
    uses_all = has_dot(message) or not message.HasField("formula")
    return [each for each in message.dictionary.columns if uses_all or name_key(each.name) in keys]


def row_options(message: analysis_pb2.Model) -> list[str]:
    """The options that choose or weight rows, in words."""
    words = [f"weights {message.weights}"] if message.weights else []
    if message.HasField("subset"):
        words.append(f"subset {render(from_wire(message.subset, in_plan=True))}")
    if message.fewest_rows:
        words.append(f"groups of {message.fewest_rows} or more rows")
    if message.most_rows:
        words.append(f"the first {message.most_rows} rows of each group")
    if message.complete:
        words.append(f"complete in {', '.join(message.complete)}")
    if message.dictionary.columns:
        entries = used_entries(message)
        codes = [
            f"{each.name} is {' or '.join(map(label_of, listed(each.missing)))}"
            for each in entries
            if listed(each.missing)
        ]
        said = [
            *([f"missing where {', '.join(codes)}"] if codes else []),
            *(*harmonising_words(each) for each in entries),
        ]
        words.append(f"with a dictionary ({'; '.join(said)})" if said else "with a dictionary")
    if message.table != "default":
        words.append(f"table {message.table}")
    return words
