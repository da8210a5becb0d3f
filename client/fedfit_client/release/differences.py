"""The rows by which a study differs from earlier ones, counted level by level.

A model with a factor shows each level's sums. So two row sets that differ by many rows still give one person away, if
they differ by one row within a level.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.cohort import Bits, Cohort, number_behind
from fedfit_client.design.frame import read_columns
from fedfit_client.release.evidence import Term
from fedfit_client.release.identities import Identities
from fedfit_client.release.ledger import Use
from fedfit_client.tables import Part
from fedfit_client.tables.hashing import Hashes
from fedfit_common.columns import Codes, Column, Floats, Labels, Numbers
from fedfit_common.formula import Expr, Name, evaluate, names_in
from fedfit_common.model import LOGICAL_LEVELS, SITE
from fedfit_common.spelling import name_key
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_MANY_VALUED, Design

# The design does not list the levels of a subset's columns, so sites line them up by a hash. Each row is counted in
# several independent ways, and a small level goes unseen only if it shares its bucket with others in all of them.
WAYS, BUCKETS = 6, 32
# An interaction of numbers with more cells than this has far too few columns to tell them apart.
MOST_NUMBER_CELLS = 10_000


class Difference(NamedTuple):
    """The table's rows that are in one of two sets only, and how many more the table no longer holds."""

    rows: NDArray[np.intp]
    gone: int


class Differences:
    def __init__(self, cohort: Cohort, identities: Identities | None) -> None:
        self._table, self._site, self._identities = cohort.table, cohort.site, identities
        self._used = cohort.row_sets[0]
        subset = cohort.model.subset
        self._subset_columns = {name_key(name): name for name in (names_in(subset) if subset else ())}
        self._dictionary = cohort.model.dictionary
        self._codes: dict[tuple[Expr, tuple[str, ...]], Codes] = {}
        self._hashes: dict[str, Hashes] = {}

    def tables(
        self, cohort: Cohort, design: Design, earlier: Sequence[tuple[Bits, Use]]
    ) -> Iterator[tuple[Term, Floats]]:
        """For each earlier set, a table for each discrete term and one for the subset, of one shape at every site.

        A table is all zeros unless the earlier set was released with its columns.
        """
        terms = _discrete_terms(cohort, design) if earlier else {}
        for bits, use in earlier:
            difference = self._between(bits) if use.columns else None
            for variables, (term, levels) in terms.items():
                if difference and term.columns <= use.columns:
                    yield term, self._by_levels(difference, variables, levels)
                else:
                    yield term, np.zeros(math.prod(len(each) + 1 for each in levels))
            if self._subset_columns:
                names = [name for key, name in sorted(self._subset_columns.items()) if key in use.factors]
                table = self._by_hash(difference, names) if difference and names else np.zeros(WAYS * BUCKETS)
                yield Term.of([Name(name) for name in names]), table

    def _between(self, earlier: Bits) -> Difference | None:
        assert self._identities
        used, rows, places = self._identities.translate(self._used), self._table.rows, self._identities.places
        if np.array_equal(used, earlier):
            return None
        size = max(rows if places is None else int(places.max()) + 1, 8 * len(earlier))
        differs = np.zeros(size, bool)
        for bits in (used, earlier):
            members = np.unpackbits(bits).view(bool)[:size]
            differs[: len(members)] ^= members
        held = np.flatnonzero(differs[:rows] if places is None else differs[places])
        return Difference(held, int(np.count_nonzero(differs)) - len(held))

    def _by_levels(
        self, difference: Difference, variables: Sequence[Expr], levels: Sequence[tuple[str, ...]]
    ) -> Floats:
        """Each variable has one more class, for other values and missing ones."""
        cell = np.zeros(len(difference.rows), np.intp)
        for variable, known in zip(variables, levels, strict=True):
            if (variable, known) not in self._codes:
                codes = [_level_codes(self._read(part, variable), variable, known) for part in self._table.parts]
                self._codes[variable, known] = np.concatenate(codes)
            cell = cell * (len(known) + 1) + self._codes[variable, known][difference.rows]
        table = np.bincount(cell, minlength=math.prod(len(each) + 1 for each in levels)).astype(np.float64)
        table[-1] += difference.gone
        return table

    def _by_hash(self, difference: Difference, names: Sequence[str]) -> Floats:
        """By each combination of these columns' values."""
        joint = np.zeros(len(difference.rows), np.uint64)
        for name in names:
            if name not in self._hashes:
                parts = [_value_hashes(name, self._read(part, Name(name))[name]) for part in self._table.parts]
                self._hashes[name] = np.concatenate(parts)
            joint += self._hashes[name][difference.rows]
        joint = np.concatenate([joint, np.zeros(difference.gone, np.uint64)])
        buckets = ((joint // np.uint64(BUCKETS**way) % np.uint64(BUCKETS)).astype(np.intp) for way in range(WAYS))
        return np.concatenate([np.bincount(each, minlength=BUCKETS) for each in buckets]).astype(np.float64)

    def _read(self, part: Part, expression: Expr) -> dict[str, Column]:
        columns = read_columns(part, [name for name in names_in(expression) if name != SITE], self._dictionary)
        return columns | {SITE: Labels(np.zeros(part.rows, np.int32), (self._site,))}


def _discrete_terms(cohort: Cohort, design: Design) -> dict[tuple[Expr, ...], tuple[Term, list[tuple[str, ...]]]]:
    """The discrete variables of each variable and interaction, with their levels. Few-valued numbers are among them."""
    terms = {}
    for group in cohort.cells:
        agreed = [(cohort.model.variables[index], design.variables[index]) for index in group]
        discrete = {variable: each.levels for variable, each in agreed if each.kind != VARIABLE_KIND_MANY_VALUED}
        few = {number_behind(variable): each.values for variable, each in agreed if each.values}
        if math.prod(len(each) + 1 for each in (discrete | few).values()) <= MOST_NUMBER_CELLS:
            discrete |= few
        if discrete:
            terms[tuple(discrete)] = Term.of(list(discrete)), [tuple(each) for each in discrete.values()]
    return terms


def _level_codes(columns: dict[str, Column], variable: Expr, levels: Sequence[str]) -> Codes:
    """Each row's place among the levels, whether or not the study uses the row."""
    filled = ~np.logical_or.reduce([column.missing() for column in columns.values()])
    codes = np.full(len(filled), len(levels), np.int32)
    if not filled.any():
        return codes
    value = evaluate(variable, {name: each.take(filled) for name, each in columns.items()}, int(filled.sum()))
    known = {level: code for code, level in enumerate(levels)}
    if isinstance(value, Numbers) and value.logical:
        labels = Labels(np.nan_to_num(value.values, nan=-1).astype(np.int32), LOGICAL_LEVELS)
    else:
        labels = _as_labels(value)
    codes[filled] = np.array([*(known.get(each, len(levels)) for each in labels.levels), len(levels)])[labels.codes]
    return codes


def _value_hashes(name: str, column: Column) -> Hashes:
    labels = _as_labels(column)
    words = (hashlib.sha256(f"{name_key(name)}={level}".encode()).digest()[:8] for level in [*labels.levels, "nan"])
    return np.frombuffer(b"".join(words), "<u8")[labels.codes]


def _as_labels(column: Column) -> Labels:
    if isinstance(column, Labels):
        return column
    values, codes = np.unique(column.values, return_inverse=True)
    return Labels(codes.astype(np.int32), tuple(repr(value + 0.0) for value in values.tolist()))
