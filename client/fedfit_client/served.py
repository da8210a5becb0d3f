"""A table as studies see it: only the columns that the site serves, with the last design kept for the next study."""

import hmac
import threading
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from fedfit_client.design.cohort import Cohort, gather_cohort
from fedfit_client.design.engines import Engine
from fedfit_client.design.harmonised import Harmonised, harmonises
from fedfit_client.design.matrix import Matrix
from fedfit_client.design.moments import measure
from fedfit_client.design.own_site import OwnSite, check_site_is_clear, own_site
from fedfit_client.design.people import People, people_in
from fedfit_client.design.rows import Rows as MatrixRows
from fedfit_client.tables import Table
from fedfit_common.columns import SITE, Kind
from fedfit_common.dictionary import Entry, kind_under
from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, suggest
from fedfit_common.maths.basis import Basis
from fedfit_common.model import Model, has_dot, named_columns
from fedfit_common.spelling import name_key
from fedfit_common.statistics.workspace import Moments, Workspace
from fedfit_common.studies import model_of
from fedfit_common.wire import ColumnType, Design, Dictionary, Rows


class ServedTable:
    def __init__(
        self,
        site: str,
        table: Table,
        columns: Sequence[str] | None,
        *,
        person: str | None = None,
        rows_are_people: bool = False,
        engine: Engine | None = None,
        key: bytes = b"",
        frozen: float = 0.0,
    ) -> None:
        """`columns` is None for all. `key` decides folds and versions. `frozen` is the time of a plan's snapshot."""
        self.table, self.site, self.frozen, self._person, self._key = table, site, frozen, person, key
        for column in [*(columns or ()), *([person] if person else [])]:
            if table.find(column) is None:
                raise BadInput(
                    f"The site lists a column `{column}` that its table lacks. Check `columns`, and `skip_rows` if the "
                    "header is not the first row.",
                    f"The table's headers are: {', '.join(table.names)}.",
                )
        listed = None if columns is None else {table.find(column) for column in columns}
        self.columns = [each for each in table.names if listed is None or each in listed]
        self._rows_are_people = rows_are_people
        self.engine = engine or Engine()
        self._lock = threading.RLock()
        self._cohort: Cohort | None = None
        self._matrix: tuple[Matrix, Moments] | None = None
        self._harmonised: tuple[Dictionary, ServedTable] | None = None

    def under(self, dictionary: Dictionary) -> ServedTable:
        """With the dictionary's names, codes and derived columns. The rows, and who they are, stay the same."""
        if not harmonises(dictionary, self.site):
            return self
        with self._lock:
            if not (self._harmonised and self._harmonised[0] == dictionary):
                table = Harmonised(self.table, dictionary, self.site)
                person = self._person and table.name_of(self.table.find(self._person) or "")
                columns = list(filter(None, map(table.name_of, self.columns)))
                served = ServedTable(
                    self.site,
                    table,
                    columns,
                    person=person,
                    rows_are_people=self._rows_are_people,
                    engine=self.engine,
                    key=self._key,
                    frozen=self.frozen,
                )
                served.people, served.version = self.people, self.version
                self._harmonised = dictionary, served
            return self._harmonised[1]

    @cached_property
    def people(self) -> People | None:
        return people_in(self.table, self._person) if self._person else None

    @cached_property
    def size(self) -> int:
        """The people in the whole table."""
        return self.table.rows if self.people is None else len(np.unique(self.people))

    @cached_property
    def version(self) -> str:
        """Differs whenever the served content does, in whatever order the rows are, and says nothing else about it."""
        total = sum(int(part.fingerprints(self.columns).sum()) for part in self.table.parts) % 2**64
        return hmac.digest(self._key, b"table %d %d" % (self.table.rows, total), "sha256").hex()[:16]

    def dot(self, rows: Rows) -> list[str]:
        """The columns that "." stands for here, spelt as the formula spells them."""
        if not has_dot(rows.model):
            return []
        named = {self.table.find(name): name for name in reversed(named_columns(rows.model))}
        return [named.get(each, each) for each in self.columns if name_key(each) not in (SITE, ".")]

    def model(self, rows: Rows, dot: Sequence[str]) -> Model:
        model = model_of(rows, dot)
        if (last := self._cohort) and last.model == model:
            return last.model  # which has been checked, and has worked out its properties
        for name in dict.fromkeys([*named_columns(rows.model), *model.reads]):
            if not self._is_only_the_person(name, model):
                self.check_serves(name, is_group=name == model.only_groups)
        check_site_is_clear(model, self.own_site)
        return model

    def check_serves(self, name: str, *, is_group: bool = False) -> None:
        for each in self._unserved_behind(name):
            advice = " A group need not be served, if the site names it as its `person`." if is_group else ""
            if self.frozen:
                advice += " A column served since the plan's rows were frozen needs `fedfit propose --fresh`."
            own = self.table.header_for(each) if isinstance(self.table, Harmonised) else each
            raise unserved(own, self.columns, advice, self.table.names)

    def serves(self, name: str) -> bool:
        return not self._unserved_behind(name)

    def _unserved_behind(self, name: str) -> list[str]:
        behind = self.table.behind(name) if isinstance(self.table, Harmonised) else {name}
        return sorted(each for each in behind if self.table.find(each) not in self._served)

    def _is_only_the_person(self, name: str, model: Model) -> bool:
        """Then it need not be served. A dictionary that lists its values would be a way to ask about them."""
        if name != model.only_groups or not self._person or name in model.dictionary:
            return False
        return self.table.find(name) == self.table.find(self._person)

    def types(self, model: Model) -> list[ColumnType]:
        types = [self.type_of(name, model.dictionary.get(name)) for name in model.reads if name != model.only_groups]
        bare = {each.name for each in model.expressions if isinstance(each, Name)}
        for name in (each.name for each in types if each.type == Kind.DATE and each.name in bare):
            raise BadInput(
                f"`{name}` holds dates, which are not numbers. Use factor({name}) for a level for each date, "
                "or have the site serve a number of days."
            )
        return types

    def type_of(self, name: str, entry: Entry | None) -> ColumnType:
        kind = kind_under(self.table.kind(name), entry)
        return ColumnType(name=name, type=kind, numbered=self.table.is_numbered(name))

    @cached_property
    def own_site(self) -> OwnSite:
        header = next((each for each in self.columns if name_key(each) == SITE), None)
        return OwnSite.ABSENT if header is None else own_site(self.table, header, self.site)

    def cohort(self, model: Model) -> Cohort:
        with self._lock:
            if self._cohort is None or self._cohort.model != model:
                secret = int.from_bytes(hmac.digest(self._key, b"folds", "sha256"))
                people = np.arange(self.table.rows) if self._rows_are_people and model.terms.group else self.people
                self._cohort = gather_cohort(self.table, model, self.site, secret, people)
            return self._cohort

    def _built(self, cohort: Cohort, design: Design) -> tuple[Matrix, Moments]:
        with self._lock:
            if not (self._matrix and self._matrix[0].cohort is cohort and self._matrix[0].design == design):
                self._matrix = None  # so that the old and the new are not in memory at once
                matrix = Matrix(cohort, design, self.engine)
                self._matrix = matrix, measure(matrix)
            return self._matrix

    def workspace(self, cohort: Cohort, design: Design, chosen: Rows, roster: Sequence[str]) -> Workspace:
        matrix, moments = self._built(cohort, design)
        return Workspace(
            self.site,
            cohort.model,
            design,
            matrix.layout,
            partial(MatrixRows, matrix),
            cohort.rows,
            cohort.size,
            cohort.dropped,
            [cohort.cells[index,][level,] for index, level in cohort.model.declared(design)],
            cohort.folds,
            moments,
            matrix.layout.narrowed(Basis.raw(len(matrix.columns))),
            chosen,
            roster,
        )

    @cached_property
    def _served(self) -> frozenset[str]:
        return frozenset(self.columns)


def unserved(name: str, served: Sequence[str], advice: str = "", headers: Sequence[str] = ()) -> BadInput:
    return BadInput(
        f"There is no column `{name}` among those served.{suggest(name, [*served, SITE])} "
        f"Check the name; or the site's operator can check `columns` and `skip_rows`.{advice}",
        f"The table's headers are: {', '.join(headers)}." if headers else "",
    )
