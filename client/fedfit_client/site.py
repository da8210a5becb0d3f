"""A running site: its identity, settings, tables, desk and log."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from fedfit_client.desk import Desk, Grant
from fedfit_client.served import ServedTable
from fedfit_client.settings import Settings, TableSettings
from fedfit_client.tables import Table, open_table
from fedfit_client.tables.frozen import RECORD, freeze, thaw
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.room import is_lack_of_room
from fedfit_common.trust.audit import AuditLog, Journal
from fedfit_common.trust.certificates import Credentials

SPOOL, PLANS = "spool", "plans"


class Site:
    def __init__(
        self, home: Path, credentials: Credentials, settings: Settings, audit: Journal, desk: Desk, *, rehearsal: bool
    ) -> None:
        """In a `rehearsal` the analyst holds the files, so everything is granted."""
        self.home, self.credentials, self.settings, self.rehearsal = home, credentials, settings, rehearsal
        self.name, self.policy, self.audit, self.desk = credentials.holder.name, settings.policy, audit, desk
        # It decides the folds and the tables' versions.
        self.secret = credentials.key
        # Until the daemon has taken note of it.
        self.lacked_room = False
        self._opening = threading.Lock()
        self._served: dict[str, ServedTable] = {}
        self._frozen: dict[int, ServedTable] = {}

    def table_settings(self, name: str) -> TableSettings:
        if name not in self.settings.tables:
            raise BadInput(f"There is no table `{name}`.{suggest(name, self.settings.tables)} Check --table.")
        return self.settings.tables[name]

    def table(self, name: str, plan: Grant | None = None) -> ServedTable:
        """The latest snapshot, or the one that the plan runs on. A study keeps the one that it started with."""
        settings = self.table_settings(name)
        with self._opening, self._watching_room():
            if plan is None:
                return self._latest(name)
            if plan.number not in self._frozen:
                folder = self.home / PLANS / str(plan.number)
                if not (folder / RECORD).exists():
                    self._check_never_frozen(plan)
                    freeze(self._latest(name).table, folder)
                    self.desk.note_frozen(plan)
                self._frozen[plan.number] = self._thawed(settings, folder)
            return self._frozen[plan.number]

    def drop_ended_snapshots(self) -> None:
        with self._opening:
            for number in drop_ended_snapshots(self.home, self.desk):
                self._frozen.pop(number, None)

    def close(self) -> None:
        self._served.clear()
        self._frozen.clear()

    @contextmanager
    def _watching_room(self) -> Iterator[None]:
        try:
            yield
        except (BadInput, OSError) as error:
            self.lacked_room |= is_lack_of_room(error)
            raise

    def _latest(self, name: str) -> ServedTable:
        if name not in self._served or self._served[name].table.stale():
            self._served[name] = serve_table(self.settings.tables[name], self.home, self.name, self.secret)
        return self._served[name]

    def _check_never_frozen(self, plan: Grant) -> None:
        if plan.frozen:
            raise BadInput(
                "The site has lost the rows that it froze for this plan, and fresh rows need a fresh approval. "
                "Ask for one with `fedfit propose --fresh`."
            )

    def _thawed(self, settings: TableSettings, folder: Path) -> ServedTable:
        """It serves the columns that were served then, and still are."""
        table, taken = thaw(folder, self.home / SPOOL)
        held = [name for name in table.names if table.snapshot.source.keeps(name)]
        if settings.person and table.find(settings.person) not in held:
            raise BadInput("The plan's frozen rows lack the site's `person` column. Use `fedfit propose --fresh`.")
        listed = held if settings.columns is None else [each for each in settings.columns if table.find(each) in held]
        return ServedTable(
            self.name,
            table,
            listed,
            person=settings.person,
            rows_are_people=settings.rows_are_people,
            engine=settings.engine,
            key=self.secret,
            frozen=taken,
        )


@contextmanager
def open_site(home: Path, credentials: Credentials, settings: Settings, *, rehearsal: bool = False) -> Iterator[Site]:
    with (
        closing(AuditLog(home / "audit", credentials)) as audit,
        closing(Desk(home)) as desk,
        closing(Site(home, credentials, settings, audit, desk, rehearsal=rehearsal)) as site,
    ):
        yield site


def serve_table(settings: TableSettings, home: Path, site: str = "", key: bytes = b"") -> ServedTable:
    if isinstance(table := settings.source, Table):
        opened = table
    else:
        person = (settings.person,) if settings.person else ()
        kept = None if settings.columns is None else (*settings.columns, *person)
        opened = open_table(replace(table, kept=kept), home / SPOOL)
    return ServedTable(
        site,
        opened,
        settings.columns,
        person=settings.person,
        rows_are_people=settings.rows_are_people,
        engine=settings.engine,
        key=key,
    )


def drop_ended_snapshots(home: Path, desk: Desk) -> list[int]:
    """Gives the numbers of all the plans that have ended."""
    ended = [each.number for each in desk.grants() if each.is_plan and not each.in_force]
    for number in ended:
        shutil.rmtree(home / PLANS / str(number), ignore_errors=True)
    return ended
