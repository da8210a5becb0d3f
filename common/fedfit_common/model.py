"""A study's model as both ends understand it: its terms, its family, and the columns that it reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fedfit_common.columns import SITE
from fedfit_common.dictionary import Entry, entries_of, listed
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
from fedfit_common.formula.rendering import label_of
from fedfit_common.maths.families import families_that, family_for
from fedfit_common.maths.family import Family
from fedfit_common.maths.layout import Layout
from fedfit_common.spelling import name_key
from fedfit_common.wire import VARIABLE_KIND_FACTOR, Design
from fedfit_common.wire.v1 import analysis_pb2

# Names match in any case, so this reaches a table's own column `site`.
OWN_SITE = "Site"
MOST_FOLDS = 10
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
        return cls(family.terms(terms), family, weights, subset, tuple(message.complete), message, tuple(dot))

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
        return (*self.variables, *self.terms.offsets, *self.terms.strata, *([self.weights] if self.weights else []))

    @cached_property
    def required(self) -> tuple[str, ...]:
        """A row that misses any of these columns is dropped."""
        names = (*required_names(each) for each in self.expressions)
        return tuple(name for name in dict.fromkeys([*names, *self.complete]) if name != SITE)

    @cached_property
    def with_gaps(self) -> tuple[Expr, ...]:
        """A row is also dropped if one of these expressions is missing in it."""
        return tuple(filter(has_gaps, self.expressions))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every column that is used, which may include `site`."""
        used = (*names_in(each) for each in self.expressions)
        return tuple(dict.fromkeys([*used, *self.complete, *(names_in(self.subset) if self.subset else ())]))

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The columns read from a site's table."""
        return tuple(name for name in self.names if name != SITE)

    @property
    def counts_dropped(self) -> bool:
        """Under a subset only the rows that lack a required column are counted, and others may be incomplete too."""
        optional = {*names_in(each) for each in self.with_gaps} - {*self.required, SITE}
        return not (self.subset and optional)

    @cached_property
    def dictionary(self) -> dict[str, Entry]:
        """The entries of the columns read, by the model's own spelling of their names."""
        entries = entries_of(self.message.dictionary)
        return {name: entries[name_key(name)] for name in self.reads if name_key(name) in entries}

    @cached_property
    def dictionary_key(self) -> str:
        """The parts of the dictionary that choose rows, as stable text. Empty if none does."""
        codes = {name_key(name): sorted({*map(repr, listed(each.missing))}) for name, each in self.dictionary.items()}
        chosen = sorted(each for each in codes.items() if each[1])
        return json.dumps(chosen) if chosen else ""

    @cached_property
    def cuts(self) -> tuple[Expr, ...]:
        return tuple(dict.fromkeys(*cut_points(each) for each in self.expressions))

    @property
    def has_site_term(self) -> bool:
        return any(SITE in names_in(each) for each in self.terms.variables)

    def declared(self, design: Design) -> list[tuple[int, str]]:
        """Each level that the formula itself names, with its variable. A summary counts their rows in this order."""
        named = (index for index, variable in enumerate(self.variables) if declared_levels(variable) is not None)
        return [(index, level) for index in named for level in design.variables[index].levels]

    def columns(self, design: Design) -> tuple[ModelColumn, ...]:
        predictors = design.variables[: len(self.terms.variables)]
        levels = {i: list(each.levels) for i, each in enumerate(predictors) if each.kind == VARIABLE_KIND_FACTOR}
        return model_columns(self.terms, levels)

    def layout(self, design: Design) -> Layout:
        return self.family.layout(self.columns(design), tuple(design.variables[-1].levels))


def has_dot(message: analysis_pb2.Model) -> bool:
    return any(node.name == "." for node in message.formula.right.nodes)


def mentions(message: analysis_pb2.Model, name: str) -> bool:
    """Whether the formula names this column, in any case."""
    nodes = (*message.formula.response.nodes, *message.formula.right.nodes)
    return any(name_key(node.name) == name_key(name) for node in nodes)


def named_columns(message: analysis_pb2.Model) -> list[str]:
    """Every column that the model names, even in a term that it removes."""
    expressions = (message.formula.response, message.formula.right, message.subset)
    names = [*(node.name for each in expressions for node in each.nodes), message.weights, *message.complete]
    return [name for name in dict.fromkeys(names) if name not in ("", ".", SITE)]


def row_options(message: analysis_pb2.Model) -> list[str]:
    """The options that choose or weight rows, in words."""
    words = [f"weights {message.weights}"] if message.weights else []
    if message.HasField("subset"):
        words.append(f"subset {render(from_wire(message.subset, in_plan=True))}")
    if message.complete:
        words.append(f"complete in {', '.join(message.complete)}")
    if message.dictionary.columns:
        keys = set(map(name_key, named_columns(message)))
        codes = [
            f"{each.name} is {' or '.join(map(label_of, listed(each.missing)))}"
            for each in message.dictionary.columns
            if listed(each.missing)
            and (name_key(each.name) in keys or has_dot(message) or not message.HasField("formula"))
        ]
        words.append(f"with a dictionary (missing where {', '.join(codes)})" if codes else "with a dictionary")
    if message.table != "default":
        words.append(f"table {message.table}")
    return words
