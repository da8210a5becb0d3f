"""A running site's home: its identity, settings, tables, ledger and log."""

import threading
from pathlib import Path

from fedfit_client.release.desk import Desk
from fedfit_client.release.ledger import Ledger
from fedfit_client.served import ServedTable
from fedfit_client.settings import Settings
from fedfit_client.tables import Table, open_table
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.trust.audit import AuditLog
from fedfit_common.trust.certificates import Credentials


class Site:
    def __init__(self, home: Path, credentials: Credentials, settings: Settings, *, attended: bool = True) -> None:
        """`attended` says whether there is an operator to approve studies."""
        self.home, self.credentials, self.settings, self.attended = home, credentials, settings, attended
        self.name, self.policy = credentials.holder.name, settings.policy
        self.audit = AuditLog(home / "audit", credentials)
        self.ledger, self.desk = Ledger(home), Desk(home)
        self.judging = threading.Lock()
        self._opening = threading.Lock()
        self._served: dict[str, ServedTable] = {}

    def table(self, name: str) -> ServedTable:
        """The latest snapshot. A study keeps the one that it started with."""
        if name not in self.settings.tables:
            raise BadInput(f"There is no table `{name}`.{suggest(name, self.settings.tables)} Check --table.")
        with self._opening:
            if name not in self._served or self._served[name].table.stale():
                self._served[name] = serve_table(name, self.name, self.settings, self.home)
            return self._served[name]

    def close(self) -> None:
        self._served.clear()
        for each in (self.audit, self.ledger, self.desk):
            each.close()


def serve_table(name: str, site: str, settings: Settings, home: Path) -> ServedTable:
    source, columns = settings.tables[name].source, settings.tables[name].columns
    return ServedTable(
        name,
        site,
        source if isinstance(source, Table) else open_table(source, home / "spool"),
        columns,
        settings.tables[name].engine,
    )
