"""Each site's last signed head, and whether the sites have seen more of this coordinator's log than it holds."""

import logging
import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path

from fedfit_common.database import Database
from fedfit_common.errors import BadInput, Unreachable
from fedfit_common.rounds import head_from_wire
from fedfit_common.trust.audit import AuditLog
from fedfit_common.trust.audit.records import head_to_json
from fedfit_common.trust.witness import is_behind
from fedfit_common.wire import LogHead

# An excused site may still hold a head from before a restore that has been confirmed.
SCHEMA = """
CREATE TABLE heads (site TEXT PRIMARY KEY, head BLOB NOT NULL);
CREATE TABLE excused (site TEXT PRIMARY KEY);
CREATE TABLE unconfirmed (site TEXT PRIMARY KEY)
"""
STOPPED = (
    "The coordinator's log is behind what a site has seen of it, as after a restore from a backup, so members who were "
    "revoked may be back. It has stopped. Its operator must check `fedfit sites`, revoke them again, and run "
    "`fedfit confirm-restore`."
)

log = logging.getLogger("fedfit.coordinator")


class Heads:
    def __init__(self, home: Path, audit: AuditLog, certificate: bytes) -> None:
        self._database, self._audit, self._certificate = Database(home / "heads.sqlite", SCHEMA), audit, certificate
        self._lock = threading.Lock()
        self._unsaved: dict[str, LogHead] = {}
        self.stopped = bool(self._database.query("SELECT 1 FROM unconfirmed"))

    def check_running(self) -> None:
        if self.stopped:
            raise Unreachable(STOPPED)

    def compare(self, site: str, seen: LogHead) -> None:
        """Stops the coordinator if the site has seen an entry that the log lacks."""
        if self.stopped or not seen.seq or self._database.query("SELECT 1 FROM excused WHERE site = ?", site):
            return
        if is_behind(self._audit.folder, self._certificate, head_from_wire(seen)):
            self.stopped = True
            log.error(STOPPED)
            self._database.query("INSERT OR IGNORE INTO unconfirmed VALUES (?)", site)
            self._audit.append("restore noticed", {"site": site, "lost": head_to_json(head_from_wire(seen))})

    def confirm(self, sites: Iterable[str]) -> None:
        if not self.stopped:
            raise BadInput("No restore has been noticed here, so there is nothing to confirm.")
        with self._database.transaction():
            self._audit.append("restore confirmed", {})
            for site in sites:
                self._database.query("INSERT OR IGNORE INTO excused VALUES (?)", site)
            self._database.query("DELETE FROM unconfirmed")
        self.stopped = False

    def of(self, site: str) -> LogHead | None:
        with self._lock:
            saved = self._database.query("SELECT head FROM heads WHERE site = ?", site)
            return self._unsaved.get(site) or (LogHead.FromString(saved[0][0]) if saved else None)

    def note(self, site: str, head: LogHead) -> None:
        """A site sends its head only after it has taken the coordinator's."""
        with self._lock:
            self._unsaved[site] = head

    def save(self) -> None:
        """Many at a time, since every site sends one after each study."""
        with self._lock:
            if not self._unsaved:
                return
            try:
                with self._database.transaction():
                    for site, head in self._unsaved.items():
                        self._database.query("REPLACE INTO heads VALUES (?, ?)", site, head.SerializeToString())
                        self._database.query("DELETE FROM excused WHERE site = ?", site)
            except sqlite3.Error as error:
                log.debug("The sites' heads could not be saved, and will be tried again: %s", error)
            else:
                self._unsaved.clear()

    def close(self) -> None:
        self.save()
        self._database.close()
