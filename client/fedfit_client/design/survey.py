"""One column of a whole table: its missing values, and the people at each of its levels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fedfit_client.design.cohort import as_factor, count_levels, few_values, named_factor
from fedfit_client.design.frame import read_columns
from fedfit_client.design.people import Headcount, People
from fedfit_client.tables import Table
from fedfit_common.columns import Kind, Labels, Numbers
from fedfit_common.dictionary import Entry, kind_under
from fedfit_common.ordering import Places
from fedfit_common.wire import VARIABLE_KIND_MANY_VALUED, VARIABLE_KIND_TWO_VALUED, Variable

PRESENCE = ("present", "missing")


@dataclass(frozen=True)
class Surveyed:
    is_number: bool
    missing_rows: int
    # The people who have a value, and those who lack one.
    present: int
    missing: int
    # None for a number with more than two values.
    levels: Counter[str] | None
    largest: float
    places: Places

    def variable(self, cell: int) -> Variable:
        """It names only the levels that fill a cell."""
        if self.levels is None:
            return Variable(kind=VARIABLE_KIND_MANY_VALUED)
        named = sorted(level for level, count in self.levels.items() if count >= cell)
        if self.is_number:
            return Variable(kind=VARIABLE_KIND_TWO_VALUED, levels=named)
        return named_factor(named, self.places)


def survey_column(table: Table, name: str, dictionary: Mapping[str, Entry], people: People | None) -> Surveyed:
    presence, levels = Headcount[str](), Headcount[str]()
    is_number = kind_under(table.kind(name), dictionary.get(name)) == Kind.NUMBER
    missing_rows, many, largest = 0, False, 0.0
    places: Places = {}
    for part in table.parts:
        column = read_columns(part, [name], dictionary)[name]
        missing = column.missing()
        missing_rows += int(np.count_nonzero(missing))
        here = None if people is None else people[part.start : part.start + part.rows]
        count_levels(presence, Labels(missing.astype(np.int32), PRESENCE), here)
        if missing.all():
            continue
        column = column.take(~missing)
        if isinstance(column, Numbers):
            largest = max(largest, float(np.abs(column.values).max()))
        else:
            places = column.places
        if not many and (labels := as_factor(column) or few_values(column)):
            count_levels(levels, labels, None if here is None else here[~missing])
        else:
            many = True
    many |= is_number and len(levels) > 2
    present, absent = (presence.counts()[each] for each in PRESENCE)
    return Surveyed(is_number, missing_rows, present, absent, None if many else levels.counts(), largest, places)
