"""A table as studies see it: only the columns that the site serves, with the last design kept for the next study."""

import threading
from collections.abc import Sequence
from pathlib import Path

from fedfit_client.design.cohort import Cohort, survey
from fedfit_client.design.engines import Engine
from fedfit_client.design.matrix import Matrix
from fedfit_client.design.moments import Moments, measure
from fedfit_client.release.authorisation import forbidden
from fedfit_client.release.identities import Identities, identify
from fedfit_client.release.policy import Policy
from fedfit_client.tables import Table
from fedfit_common.columns import Kind
from fedfit_common.errors import BadInput
from fedfit_common.formula import Name, formula_from_wire, names_in, suggest
from fedfit_common.model import SITE, Model, has_dot
from fedfit_common.spelling import name_key
from fedfit_common.wire.v1 import analysis_pb2
from fedfit_common.wire.v1.rounds_pb2 import ColumnType


class ServedTable:
    def __init__(
        self, name: str, site: str, table: Table, columns: Sequence[str] | None, engine: Engine | None = None
    ) -> None:
        """`columns` is None for all."""
        self.name, self.table, self._site = name, table, site
        for column in columns or ():
            if table.find(column) is None:
                raise BadInput(
                    f"The site lists a column `{column}` that its table lacks. Check `columns`, and `skip_rows` if the "
                    "header is not the first row.",
                    f"The table's headers are: {', '.join(table.names)}.",
                )
        listed = None if columns is None else {table.find(column) for column in columns}
        self.columns = [each for each in table.names if listed is None or each in listed]
        self.engine = engine or Engine()
        self._lock = threading.RLock()
        self._identities: Identities | None = None
        self._cohort: Cohort | None = None
        self._matrix: tuple[Matrix, Moments] | None = None

    def dot(self, message: analysis_pb2.Model) -> list[str]:
        """The columns that "." stands for here, spelt as the formula spells them."""
        named = {self.table.find(name): name for name in names_in(formula_from_wire(message.formula))}
        return [named.get(each, each) for each in self.columns if name_key(each) != SITE] if has_dot(message) else []

    def model(self, message: analysis_pb2.Model, dot: Sequence[str]) -> Model:
        model = Model.from_wire(message, dot)
        if (last := self._cohort) and last.model == model:
            return last.model  # which has been checked, and has worked out its properties
        served = set(self.columns)
        for name in dict.fromkeys([*names_in(formula_from_wire(message.formula)), *model.reads]):
            if name != SITE and self.table.find(name) not in served:
                raise BadInput(
                    f"There is no column `{name}` among those served.{suggest(name, [*self.columns, SITE])} "
                    "Check the name; or the site's operator can check `columns` and `skip_rows`.",
                    f"The table's headers are: {', '.join(self.table.names)}.",
                )
        return model

    def types(self, model: Model, policy: Policy) -> list[ColumnType]:
        kinds = {name: self.table.kind(name) for name in model.reads}
        used = {name for each in [*model.expressions, *filter(None, [model.subset])] for name in names_in(each)}
        bare = {each.name for each in model.expressions if isinstance(each, Name)}
        for name, kind in kinds.items():
            if kind == Kind.DATE and name in bare:
                raise BadInput(
                    f"`{name}` holds dates, which are not numbers. Use factor({name}) for a level for each date, "
                    "or have the site serve a number of days."
                )
            if name in used and not policy.serve_identifiers and self.table.identifier_like(name):
                reason = "nearly every row has its own text in it, as in an identifier"
                raise forbidden("identifiers", name, reason, f"leave it out, as in y ~ . - {name}")
        return [ColumnType(name=name, type=kind) for name, kind in kinds.items()]

    def identities(self, folder: Path) -> Identities:
        with self._lock:
            self._identities = self._identities or identify(self.table, self.columns, self.name, folder)
            return self._identities

    def cohort(self, model: Model, secret: int = 0) -> Cohort:
        with self._lock:
            if self._cohort is None or self._cohort.model != model:
                self._cohort = survey(self.table, model, self._site, secret)
            return self._cohort

    def matrix(self, cohort: Cohort, design: analysis_pb2.Design) -> tuple[Matrix, Moments]:
        with self._lock:
            if not (self._matrix and self._matrix[0].cohort is cohort and self._matrix[0].design == design):
                self._matrix = None  # so that the old and the new are not in memory at once
                matrix = Matrix(cohort, design, self.engine)
                self._matrix = matrix, measure(matrix)
            return self._matrix
