"""A table under the consortium's names and codes, with the columns that the dictionary derives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fedfit_client.tables import Part, Table
from fedfit_common.columns import Column, Kind, Numbers
from fedfit_common.dictionary import Entry, conform, entries_of, outside
from fedfit_common.errors import BadInput
from fedfit_common.formula import Expr, evaluate, from_wire, has_gaps, names_in, required_names
from fedfit_common.formula.factors import as_labels, relabelled
from fedfit_common.formula.rendering import label_of
from fedfit_common.spelling import name_key
from fedfit_common.wire import Dictionary


@dataclass(frozen=True)
class _Sources:
    """All by `name_key`."""

    entries: Mapping[str, Entry]
    # The table's own header, and its codes.
    headers: Mapping[str, str]
    codes: Mapping[str, Mapping[str, str]]
    expressions: Mapping[str, Expr]


@dataclass(frozen=True)
class _HarmonisedPart(Part):
    sources: _Sources = field(kw_only=True, repr=False)

    def read(self, names: Iterable[str]) -> dict[str, Column]:
        found: dict[str, Column] = {}
        return {name: self._column(name, found) for name in names}

    def _column(self, name: str, found: dict[str, Column]) -> Column:
        key, sources = name_key(name), self.sources
        if key in sources.expressions:
            return found[key] if key in found else found.setdefault(key, self._derived(key, found))
        (column,) = super().read([sources.headers.get(key, name)]).values()
        return _recoded(column, sources.codes[key], sources.entries[key]) if key in sources.codes else column

    def _derived(self, key: str, found: dict[str, Column]) -> Column:
        entries, expression, inputs = self.sources.entries, self.sources.expressions[key], {}
        for name in names_in(expression):
            column, entry = self._column(name, found), entries.get(name_key(name))
            inputs[name] = conform(column, entry) if entry else column
        complete = np.ones(self.rows, bool)
        for name in required_names(expression):
            complete &= ~inputs[name].missing()
        if not complete.any():  # an empty column has no type, so the expression has no meaning
            return Numbers(np.full(self.rows, np.nan))
        value = evaluate(expression, inputs, self.rows)
        is_undefined = not has_gaps(expression) and (value.missing() & complete).any()
        if is_undefined or (isinstance(value, Numbers) and np.isinf(value.values).any()):
            raise BadInput(
                f"The dictionary's `{entries[key].name}` is infinite or undefined for some rows, as log(0) or a "
                "division by zero is. List the values behind that in their column's `missing`, or use ifelse()."
            )
        return value


class Harmonised(Table):
    def __init__(self, table: Table, dictionary: Dictionary, site: str, *, keeps_own: bool = False) -> None:
        """`keeps_own` leaves a derived column to the table, if it has one of that name."""
        vars(self).update(vars(table))
        entries = entries_of(dictionary)
        codings = {key: each.sites[site] for key, each in entries.items() if site in each.sites}
        derived = {key: each for key, each in entries.items() if each.HasField("expression")}
        if keeps_own:
            derived = {key: each for key, each in derived.items() if not table.find(key)}
        self._table = table
        self._sources = _Sources(
            entries,
            headers={key: each.name for key, each in codings.items() if each.name},
            codes={key: dict(each.codes) for key, each in codings.items() if each.codes},
            expressions={key: from_wire(each.expression) for key, each in derived.items()},
        )
        # The dictionary's name for each header, or None if it gives that header's name to another column.
        taken = {*self._sources.headers, *self._sources.expressions}
        self._renamed: dict[str, str | None] = {header: None for header in table.names if name_key(header) in taken}
        for key, name in self._sources.headers.items():
            if header := table.find(name):
                if self._renamed.get(header):
                    raise BadInput(f"The dictionary gives two names to this site's column `{name}`. Remove one.")
                self._renamed[header] = entries[key].name
        self.names = tuple(filter(None, map(self.name_of, table.names)))
        self.parts = [_HarmonisedPart(**vars(each), sources=self._sources) for each in table.parts]

    def name_of(self, header: str) -> str | None:
        return self._renamed.get(header, header)

    def behind(self, name: str) -> set[str]:
        """The columns that a derived one comes from in the end; any other stands for itself."""
        names = {name}
        for key, expression in reversed(list(self._sources.expressions.items())):
            if derived := {each for each in names if name_key(each) == key}:
                names = names - derived | set(names_in(expression))
        return names

    def find(self, name: str) -> str | None:
        if (key := name_key(name)) in self._sources.expressions:
            return self._sources.entries[key].name
        found = (header := self._table.find(self.header_for(name))) and self.name_of(header)
        return found if found and name_key(found) == key else None

    def kind(self, name: str) -> Kind:
        if self._is_made(name):
            return Kind(self._sources.entries[name_key(name)].type)
        return self._table.kind(self.header_for(name))

    def is_numbered(self, name: str) -> bool:
        return not self._is_made(name) and self._table.is_numbered(self.header_for(name))

    def identifier_like(self, name: str) -> bool:
        return any(self._table.identifier_like(self.header_for(each)) for each in self.behind(name))

    def header_for(self, name: str) -> str:
        return self._sources.headers.get(name_key(name), name)

    def _is_made(self, name: str) -> bool:
        return name_key(name) in self._sources.expressions or name_key(name) in self._sources.codes


def harmonises(dictionary: Dictionary, site: str) -> bool:
    return any(each.HasField("expression") or site in each.sites for each in dictionary.columns)


def _recoded(column: Column, codes: Mapping[str, str], entry: Entry) -> Column:
    """A value with no code stays as it is, and must then be one of the entry's own."""
    if isinstance(column, Numbers) and not column.logical:
        codes = {_as_number(own): to for own, to in codes.items()}
    labels = as_labels(column)
    recoded = [codes.get(level, level) for level in labels.levels]
    if entry.type != Kind.NUMBER:
        return relabelled(labels.codes, recoded)
    known = {label_of(each): each for each in (*entry.levels.numbers, *entry.missing.numbers)}
    values = np.array([*(known.get(_as_number(each), np.inf) for each in recoded), np.nan])[labels.codes]
    if np.isinf(values).any():
        raise outside(entry, "levels")
    return Numbers(values)


def _as_number(text: str) -> str:
    """In its plainest spelling, if it is one."""
    try:
        return label_of(float(text))
    except ValueError:
        return text
