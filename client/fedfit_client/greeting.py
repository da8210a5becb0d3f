"""What the site and the coordinator tell each other outside any study: their logs' heads, and standing grants.

Each keeps the other's last signed head. So a home that was restored from a backup finds out that it is behind.
"""

import json
import logging
import sqlite3
from contextlib import suppress

from fedfit_client.desk import PAUSED, RESTORED
from fedfit_client.grants.consent import standing_of
from fedfit_client.grants.notifying import notify
from fedfit_client.site import Site
from fedfit_common.rounds import head_from_wire, head_to_wire
from fedfit_common.trust.audit.records import head_from_json, head_to_json
from fedfit_common.trust.witness import is_behind
from fedfit_common.wire import AttendRequest, AttendResponse, Greeting

# Flags on the desk.
SEEN, CONFIRMED = "coordinator's head", "confirmed restore"
STOPPED = (
    "This home's log is behind what the coordinator has seen of it, as after a restore from a backup, so grants that "
    "were withdrawn may be back. Nothing is released. Check `fedfit-site grants`, then run "
    "`fedfit-site confirm-restore`."
)

log = logging.getLogger("fedfit.site")


class Greeter:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._told: tuple[Greeting, object] | None = None

    def hello(self) -> AttendRequest:
        """It has no head, since the site does not yet know whether its own is the latest."""
        self._told = None
        seen = head_from_json(json.loads(self._site.desk.flag(SEEN) or "null"))
        greeting = self._greeting()
        if seen:
            greeting.seen.CopyFrom(head_to_wire(seen))
        return AttendRequest(greeting=greeting)

    def hear(self, envelope: AttendResponse) -> None:
        site = self._site
        if site.rehearsal:
            return
        if envelope.HasField("head") and (envelope.HasField("greeting") or envelope.request.HasField("close")):
            with suppress(sqlite3.Error):  # a full disk must not end the connection
                site.desk.set_flag(SEEN, json.dumps(head_to_json(head_from_wire(envelope.head))))
        seen = head_from_wire(envelope.greeting.seen)
        if not seen.seq or seen.hash in (site.desk.flag(CONFIRMED), site.desk.flag(RESTORED)):
            return
        if is_behind(site.home / "audit", site.credentials.certificate, seen):
            site.desk.set_flag(RESTORED, seen.hash)
            site.audit.append("restore noticed", {"lost": head_to_json(seen)})
            log.error(STOPPED)
            notify(site.settings.notify, STOPPED)

    def news(self, desk_changed: bool) -> AttendRequest | None:
        """A greeting, if the last one no longer holds."""
        site = self._site
        if site.rehearsal or (self._told and not desk_changed):
            return None
        head = None if site.desk.flag(RESTORED) else head_to_wire(site.audit.latest_head())
        told, self._told = self._told, (self._greeting(), head)
        return None if told == self._told else AttendRequest(greeting=self._told[0], head=head)

    def _greeting(self) -> Greeting:
        stopped = self._site.desk.flag(PAUSED) or self._site.desk.flag(RESTORED)
        return Greeting(standing=None if stopped else standing_of(self._site))
