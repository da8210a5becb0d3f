"""Who belongs to the consortium: invitations, enrolment, renewal and revocation."""

import time
from pathlib import Path

from fedfit_common.database import Database
from fedfit_common.errors import BadInput, Unreachable
from fedfit_common.formula import suggest
from fedfit_common.spelling import level_key
from fedfit_common.trust.audit import AuditLog
from fedfit_common.trust.certificates import Authority, Holder, Role, check_name, holder_of
from fedfit_common.trust.witness import COORDINATOR
from fedfit_common.wire import Member

SCHEMA = """
CREATE TABLE members (name TEXT PRIMARY KEY, role TEXT NOT NULL, fingerprint TEXT NOT NULL, state TEXT NOT NULL);
CREATE TABLE invitations (serial TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, expires REAL NOT NULL,
    used_by TEXT)
"""
OPERATOR = "operator"
CERTIFICATE_SECONDS = 90 * 86400.0
LONGEST_INVITATION_SECONDS = 90 * 86400.0
MOST_SITES = 1000
INVITED = {Role.SITE_INVITATION: Role.SITE, Role.ANALYST_INVITATION: Role.ANALYST}


class Members:
    def __init__(self, home: Path, authority: Authority, audit: AuditLog, lifetime: float) -> None:
        self._database = Database(home / "members.sqlite", SCHEMA)
        self._authority, self._audit, self._lifetime = authority, audit, lifetime

    def check(self, holder: Holder) -> None:
        """TLS checks a certificate only when a connection starts, so this runs on every call and message."""
        if holder.role in (Role.SITE, Role.ANALYST):
            sql = "SELECT 1 FROM members WHERE name = ? AND role = ? AND fingerprint = ? AND state = 'enrolled'"
            if not self._database.query(sql, holder.name, holder.role, holder.fingerprint):
                raise Unreachable(
                    f"The certificate of {holder.name} was revoked. Ask the operator for a new invitation."
                )

    def invite(self, name: str, role: Role, seconds: float, signing_request: bytes) -> bytes:
        check_name(name)
        if not 0 < seconds <= LONGEST_INVITATION_SECONDS:
            raise BadInput("An invitation must last more than no time, and at most 90 days.")
        if level_key(name) in (OPERATOR, COORDINATOR):
            raise BadInput(f"The name `{name}` is reserved. Choose another.")
        members = self.listed()
        for other in members:
            if level_key(other.name) == level_key(name) and (other.name, other.role) != (name, INVITED[role]):
                raise BadInput(
                    f"The name `{name}` is too like that of the {other.role} `{other.name}`. Choose another."
                )
        others = sum(each.role == Role.SITE and each.state != "revoked" and each.name != name for each in members)
        if role == Role.SITE_INVITATION and others >= MOST_SITES:
            raise BadInput(f"A consortium has at most {MOST_SITES:,} sites.")
        certificate = self._authority.issue(signing_request, name, role, seconds)
        holder = holder_of(certificate)
        self._audit.append("invited", {"name": name, "role": str(INVITED[role])})
        sql = "INSERT INTO invitations VALUES (?, ?, ?, ?, NULL)"
        self._database.query(sql, str(holder.serial), name, INVITED[role], holder.expires)
        return certificate

    def enrol(self, invitation: Holder, signing_request: bytes) -> bytes:
        name, role = invitation.name, INVITED[invitation.role]
        certificate = self._authority.issue(signing_request, name, role, self._lifetime)
        holder = holder_of(certificate)
        with self._database.transaction():
            found = self._database.query("SELECT used_by FROM invitations WHERE serial = ?", str(invitation.serial))
            if found == [(holder.fingerprint,)]:  # the same key again: its answer was lost
                self.check(holder)
                return certificate
            if found != [(None,)]:
                raise Unreachable(f"The invitation for {name} was already used, or was revoked. Ask for a new one.")
            self._audit.append("enrolled", {"name": name, "role": str(role), "fingerprint": holder.fingerprint})
            self._database.query("DELETE FROM invitations WHERE name = ?", name)
            sql = "INSERT INTO invitations VALUES (?, ?, ?, ?, ?)"
            self._database.query(sql, str(invitation.serial), name, role, invitation.expires, holder.fingerprint)
            self._database.query(
                "INSERT OR REPLACE INTO members VALUES (?, ?, ?, 'enrolled')", name, role, holder.fingerprint
            )
        return certificate

    def renew(self, holder: Holder, signing_request: bytes) -> bytes:
        certificate = self._authority.issue(signing_request, holder.name, holder.role, self._lifetime)
        if holder_of(certificate).fingerprint != holder.fingerprint:
            raise BadInput("A renewal must keep its key. For a new key, ask for a new invitation.")
        self._audit.append("renewed", {"name": holder.name})
        return certificate

    def revoke(self, name: str, by: str) -> None:
        names = [each.name for each in self.listed()]
        if name not in names:
            raise BadInput(f"Nobody is called `{name}`.{suggest(name, names)} `fedfit sites` lists the members.")
        with self._database.transaction():
            self._audit.append("revoked", {"name": name, "by": by})
            self._database.query("DELETE FROM invitations WHERE name = ?", name)
            self._database.query("UPDATE members SET state = 'revoked' WHERE name = ?", name)

    def listed(self) -> list[Member]:
        sql = """
            SELECT name, role, state, fingerprint FROM members UNION
            SELECT name, role, 'invited', '' FROM invitations
            WHERE used_by IS NULL AND expires > ? AND name NOT IN (SELECT name FROM members WHERE state = 'enrolled')
            ORDER BY 2 DESC, 1"""
        rows = self._database.query(sql, time.time())
        invited = {name for name, _, state, _ in rows if state == "invited"}
        return [
            Member(name=name, role=role, state=state, fingerprint=key)
            for name, role, state, key in rows
            if state != "revoked" or name not in invited
        ]

    def sites(self, state: str = "enrolled") -> list[str]:
        return [each.name for each in self.listed() if each.role == Role.SITE and each.state == state]

    def directory(self) -> dict[str, str]:
        """The enrolled sites' fingerprints."""
        return {
            each.name: each.fingerprint for each in self.listed() if (each.role, each.state) == (Role.SITE, "enrolled")
        }

    def close(self) -> None:
        self._database.close()
