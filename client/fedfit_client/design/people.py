"""Counting people, where a table has several rows for one. Otherwise each row is a person."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedfit_client.tables import Table
from fedfit_common.columns import Labels
from fedfit_common.formula import Name
from fedfit_common.formula.evaluation import exact_codes

# A number for each row, the same for the rows of one person.
People = NDArray[np.intp]


def people_in(table: Table, column: str, *, exact: bool = False) -> People:
    """Rows without a value count as one person together, since they might be.

    `exact` refuses numbers so long that two people could become one.
    """
    numbers: dict[object, int] = {}
    found = [np.zeros(0, np.intp)]
    for part in table.parts:
        values = part.read([column])[column]
        values = exact_codes(values, Name(column)) if exact else values
        ids: list[Any]
        if isinstance(values, Labels):
            ids, codes = [*values.levels, None], values.codes.astype(np.intp)
        else:
            distinct, codes = np.unique(np.nan_to_num(values.values, nan=np.inf), return_inverse=True)
            ids = distinct.tolist()
        found.append(np.array([numbers.setdefault(each, len(numbers)) for each in ids], np.intp)[codes])
    return np.concatenate(found)


class Headcount[Key: Hashable]:
    """The people in each of some classes, counted part by part."""

    def __init__(self) -> None:
        self._rows: Counter[Key] = Counter()
        self._people: dict[Key, list[People]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._rows)

    def add(
        self, keys: Sequence[Key], rows: Sequence[int], classes: NDArray[np.integer], people: People | None
    ) -> None:
        """`keys` and `rows` are for the classes that occur, in their order. `classes` holds each row's."""
        for key, count in zip(keys, rows, strict=True):
            self._rows[key] += count
        if people is not None:
            by_class = np.split(people[np.argsort(classes, kind="stable")], np.cumsum(rows)[:-1])
            for key, members in zip(keys, by_class, strict=True):
                self._people[key].append(np.unique(members))

    def counts(self) -> Counter[Key]:
        people = {key: len(np.unique(np.concatenate(each))) for key, each in self._people.items()}
        return Counter(people) if people else self._rows
