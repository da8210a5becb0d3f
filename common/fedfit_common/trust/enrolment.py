"""Getting a certificate with an invitation, and keeping it fresh. The key never leaves the home that made it."""

import time
from dataclasses import replace
from pathlib import Path

from fedfit_common.errors import BadInput
from fedfit_common.files import write_private
from fedfit_common.trust.certificates import Credentials, Role, new_key, signing_request
from fedfit_common.trust.channels import CALL_SECONDS, HEADERS, dial, explained
from fedfit_common.wire import EnrolRequest, RenewRequest
from fedfit_common.wire.v1.services_pb2_grpc import IdentityServiceStub

CREDENTIALS = "credentials.json"
# gRPC bounds a header to kilobytes, but a message only by the limit that the sites' sums need.
SIGNING_REQUEST_HEADER = "fedfit-signing-request-bin"


def check_invitation(invitation: Credentials, role: Role) -> None:
    if invitation.holder.role != role:
        raise BadInput(
            "This is not the right kind of invitation. A site joins with `fedfit-site run --join FILE`, and an "
            "analyst, invited with `fedfit invite --analyst`, with `fedfit login FILE`."
        )


def enrol(invitation: Credentials, role: Role, home: Path, *, use_proxy: bool = True) -> Credentials:
    """Repeating this is harmless. A new invitation for the same name keeps the key, and with it the audit log."""
    check_invitation(invitation, role)
    spent, serial = home / "invitation.serial", str(invitation.holder.serial).encode()
    path, unfinished = home / CREDENTIALS, home / "enrolling.key"
    if path.exists():
        held = Credentials.load(path)
        if (held.authority, held.holder.name) != (invitation.authority, invitation.holder.name):
            raise BadInput(f"{home} already belongs to {held.holder.name} at {held.address}. Use another --home.")
        # Times are in whole seconds, so they alone cannot tell a new invitation from the one that was spent.
        if held.holder.issued > invitation.holder.issued or (spent.exists() and spent.read_bytes() == serial):
            return held
        key = held.key
    else:
        if not unfinished.exists():  # kept first, so that a lost answer does not waste the invitation
            write_private(unfinished, new_key())
        key = unfinished.read_bytes()
    with explained(invitation.address), dial(invitation, use_proxy=use_proxy) as channel:
        headers = (*HEADERS, (SIGNING_REQUEST_HEADER, signing_request(key)))
        answer = IdentityServiceStub(channel).Enrol(EnrolRequest(), metadata=headers, timeout=CALL_SECONDS)
    credentials = replace(invitation, key=key, certificate=answer.certificate)
    credentials.save(path)
    write_private(spent, serial)
    unfinished.unlink(missing_ok=True)
    return credentials


def renewal_time(credentials: Credentials) -> float:
    return (credentials.holder.issued + credentials.holder.expires) / 2


def renewed(credentials: Credentials, home: Path, *, use_proxy: bool = True) -> Credentials:
    """The same credentials, or past half their life, new ones."""
    if time.time() < renewal_time(credentials):
        return credentials
    with explained(credentials.address), dial(credentials, use_proxy=use_proxy) as channel:
        request = RenewRequest(signing_request=signing_request(credentials.key))
        answer = IdentityServiceStub(channel).Renew(request, metadata=HEADERS, timeout=CALL_SECONDS)
    credentials = replace(credentials, certificate=answer.certificate)
    credentials.save(home / CREDENTIALS)
    return credentials
