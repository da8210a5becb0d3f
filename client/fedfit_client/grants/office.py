"""The operator's decisions. Each is logged, with who made it and why, before it takes effect."""

import getpass
import math
import re
from contextlib import closing
from functools import cached_property
from pathlib import Path

from fedfit_client.desk import CLEAR, DENIED, Desk, Grant
from fedfit_client.grants.consent import trust_in, unpinned
from fedfit_client.grants.plans import plan_id
from fedfit_client.grants.review import DAYS, HeldEntry, Waiting, held_entries, review_request
from fedfit_client.rules.policy import Policy
from fedfit_client.settings import Settings
from fedfit_client.settings_file import load_settings
from fedfit_client.site import drop_ended_snapshots
from fedfit_common.dictionary import load_dictionary, own_columns
from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.spelling import name_key
from fedfit_common.studies.entries import known_rows
from fedfit_common.trust.audit import JSON, AuditLog
from fedfit_common.trust.certificates import Credentials, check_name
from fedfit_common.wire import Dictionary

LONGEST_TRUST_DAYS = 3650


class Office:
    def __init__(self, home: Path, credentials: Credentials, by: str | None = None, reason: str | None = None) -> None:
        self.home, self.credentials, self.desk = home, credentials, Desk(home)
        self._by, self._reason = (by or "").strip() or _user(), (reason or "").strip()

    def close(self) -> None:
        self.desk.close()

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.home)

    def record(self, event: str, **fields: JSON) -> None:
        with closing(AuditLog(self.home / "audit", self.credentials)) as log:
            log.append(event, {**fields, "by": self._by, "reason": self._reason})

    def pending_ids(self) -> list[str]:
        held = [each.review.id for each in held_entries(self.desk) if not each.choice.dismissed]
        return [*(each.id for each in self.desk.pending()), *held]

    def find(self, id: str) -> Waiting | HeldEntry:
        """Reviewed beside the plan as it is now, so an approval can change the review of what still waits."""
        desk, policy = self.desk, self.settings.policy
        for request in (each for each in desk.pending() if each.id == id):
            keys, trusted = unpinned(desk, policy, request.keys), bool(trust_in(desk, policy, request.analyst))
            return review_request(desk, self.settings, self.credentials.holder.name, request, keys, trusted)
        for held in (each for each in held_entries(desk) if each.review.id == id):
            return held
        raise BadInput(f"Nothing called `{id}` is waiting here. `fedfit-site pending` lists what is.")

    def approve(self, id: str) -> None:
        with self.desk.transaction():
            found = self.find(id)
            if found.review.flags and not self._reason:
                flagged = "\n".join(f"  {each}" for each in found.review.flags)
                raise BadInput(f"{id} is flagged, so approving it needs --reason TEXT.\n{flagged}")
            analyst = found.plan.analyst if isinstance(found, HeldEntry) else found.request.analyst
            self.record("approved", study=id, analyst=analyst, flags=found.review.flags, review=found.review.lines())
            if isinstance(found, HeldEntry):
                self.desk.settle(found.choice, CLEAR, found.choice.clash)
            else:
                self._grant(found)
        drop_ended_snapshots(self.home, self.desk)

    def deny(self, id: str) -> None:
        if isinstance(found := self.find(id), HeldEntry):
            self.record("denied", study=id, analyst=found.plan.analyst)
            self.desk.dismiss(found.choice)
        else:
            self.record("denied", study=id, analyst=found.request.analyst)
            self.desk.close_request(id, DENIED)

    def trust(self, analyst: str, days: float = DAYS, fingerprint: str | None = None) -> Grant:
        check_may_trust(self.settings.policy, analyst)
        if not (math.isfinite(days) and 0 < days <= LONGEST_TRUST_DAYS):
            raise BadInput(f"--days must be above zero, and at most {LONGEST_TRUST_DAYS:,}.")
        if fingerprint and not re.fullmatch("[0-9a-f]{64}", fingerprint := fingerprint.strip().lower()):
            raise BadInput("--fingerprint must be the 64 digits and letters that `fedfit login` printed.")
        with self.desk.transaction():
            self.record("trusted", analyst=analyst, days=days, fingerprint=fingerprint or "")
            self.desk.pin({("analyst", analyst): fingerprint} if fingerprint else {})
            return self.desk.give(f"trust-{analyst}", analyst, None, days, self._by, self._reason)

    def withdraw(self, id: str) -> list[Grant]:
        """An analyst's name stands for all their grants."""
        grants = [each for each in self.desk.grants() if each.in_force]
        if not (ended := [each for each in grants if id in (each.id, each.analyst)]):
            hint = suggest(id, [each.id for each in grants])
            raise BadInput(f"No grant `{id}` is in force here.{hint} `fedfit-site grants` lists them.")
        for each in ended:  # before the log, since stopping must work even when that cannot be written
            self.desk.end(each)
        drop_ended_snapshots(self.home, self.desk)
        for each in ended:
            self.record("withdrawn", grant=each.id, analyst=each.analyst)
        return ended

    def publish(self, path: Path, table: str) -> list[str]:
        """Gives the columns that it left out, as they are not served."""
        if table not in self.settings.tables:
            raise BadInput(f"There is no table `{table}`.{suggest(table, self.settings.tables)} Check --table.")
        columns, served = (dictionary := load_dictionary(path)).columns, self.settings.tables[table].columns
        site, keys = self.credentials.holder.name, set(map(name_key, served or ()))
        kept = [
            each
            for each in columns
            if served is None or keys >= set(map(name_key, own_columns(dictionary, site, each.name)))
        ]
        self.record("published", table=table, columns=[each.name for each in kept])
        self.desk.publish(table, Dictionary(columns=kept))
        return [each.name for each in columns if each not in kept]

    def _grant(self, waiting: Waiting) -> None:
        desk, request = self.desk, waiting.request
        desk.pin(waiting.keys)
        for each in waiting.amendments:
            id = plan_id(request.id, each.table)
            plan = each.plan or desk.give(id, request.analyst, each.table, DAYS, self._by, self._reason)
            for entry in each.new:
                desk.add_entry(plan, entry)
                for rows in known_rows(entry):
                    desk.add_row_choice(plan, entry.name, rows)
        desk.forget_request(request.id)


def check_may_trust(policy: Policy, analyst: str) -> None:
    check_name(analyst)
    if policy.approve_every_study:
        raise BadInput(
            "The policy has `approve_every_study`, which forbids trust. Approve plans, or change the policy."
        )
    if policy.analysts is not None and analyst not in policy.analysts:
        raise BadInput(f"The policy's `analysts` do not include {analyst}. Add the name there first.")


def _user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return "the operator"
