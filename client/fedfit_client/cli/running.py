"""Joining, running and checking a site."""

import logging
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from fedfit_client.cli.shared import DEFAULT_HOME, By, Home, Reason, identity, office_at
from fedfit_client.desk import PAUSED, RESTORED, Desk
from fedfit_client.shortage import check_no_shortage, end_shortage, note_shortage
from fedfit_common import commands
from fedfit_common.commands import say
from fedfit_common.errors import BadInput, CheckFailed, Unreachable
from fedfit_common.files import is_locked, lock_home, printable
from fedfit_common.room import check_room, is_lack_of_room
from fedfit_common.trust.certificates import Credentials, Role
from fedfit_common.trust.channels import CALL_SECONDS, HEADERS, dial, explained
from fedfit_common.trust.enrolment import CREDENTIALS, check_invitation, enrol
lazy from fedfit_client.checks import check_link, check_tables
lazy from fedfit_client.daemon import CONNECTED, Daemon
lazy from fedfit_client.grants.office import check_may_trust
lazy from fedfit_client.grants.review import WARNING, day
lazy from fedfit_client.greeting import CONFIRMED, STOPPED
lazy from fedfit_client.settings_file import changes_settings, update_settings
lazy from fedfit_client.site import open_site, serve_table
lazy from fedfit_common.dictionary import load_dictionary
lazy from fedfit_common.wire import LeaveRequest
lazy from fedfit_common.wire.v1.services_pb2_grpc import IdentityServiceStub

app = typer.Typer()

Data = Annotated[Path | None, typer.Option(metavar="FILE", help="The table to serve as `default`.")]
Columns = Annotated[str | None, typer.Option(metavar="A,B|all", help="The columns that studies may use.")]
PolicyName = Annotated[str | None, typer.Option(help="standard (the default), strict, open or a file.")]
Join = Annotated[Path | None, typer.Option(metavar="FILE", help="The invitation. Needed at the first start.")]


@app.command()
def run(
    join: Join = None,
    data: Data = None,
    columns: Columns = None,
    policy: PolicyName = None,
    trust: Annotated[
        list[str] | None, typer.Option(metavar="ANALYST", help="Trust this analyst, unless you have before.")
    ] = None,
    notify: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run this when something starts to wait for you.")
    ] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Run the site's daemon. Flags are kept in site.toml, so later starts need none."""
    stopping = commands.begin_daemon()

    def stop_when_asked(daemon: Daemon) -> None:
        stopping.wait()
        daemon.stop()

    with lock_home(home, "a site daemon"):
        if not join:
            identity(home)
        settings = update_settings(home, data, columns, policy, notify, save=False)
        for analyst in trust or ():
            check_may_trust(settings.policy, analyst)
        lacked_room = False
        for name, table in settings.tables.items():  # before a mistake is saved, or the invitation is spent
            try:
                serve_table(table, home)
            except BadInput as error:
                if not (home / CREDENTIALS).exists() or changes_settings(home, data, columns):
                    raise
                logging.warning("%s", printable(f"Table {name} cannot be served for now: {error} {error.detail}"))
                lacked_room |= is_lack_of_room(error)
        update_settings(home, data, columns, policy, notify)
        if join and (join.exists() or not (home / CREDENTIALS).exists()):
            enrol(Credentials.load(join), Role.SITE_INVITATION, home)
        for analyst in trust or ():
            _trust_once(home, analyst)
        with open_site(home, identity(home), settings) as site:
            site.desk.set_flag("link", "connecting")
            if lacked_room:
                note_shortage(home, site.desk)
            else:
                end_shortage(site.desk)
            site.audit.append("started", {"policy": repr(settings.policy)})
            daemon = Daemon(site)
            threading.Thread(target=stop_when_asked, args=[daemon], daemon=True).start()
            daemon.run()


def _trust_once(home: Path, analyst: str) -> None:
    """A restart with the same flags must not bring back trust that has ended."""
    with office_at(home, reason="run --trust") as office:
        if not any(each.analyst == analyst and not each.is_plan for each in office.desk.grants()):
            logging.info("%s is trusted until %s. %s", analyst, day(office.trust(analyst).ends), WARNING)
        elif not office.desk.grant(analyst, None):
            logging.warning("Trust in %s has ended, and --trust does not renew it. `fedfit-site trust` does.", analyst)


@app.command()
def check(
    join: Join = None,
    data: Data = None,
    columns: Columns = None,
    policy: PolicyName = None,
    dictionary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also test the tables against this data dictionary.")
    ] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Test the tables, the policy and the link. Nothing is saved, and no invitation is spent."""
    settings = update_settings(home, data, columns, policy, save=False)
    say("ok  policy")
    credentials = identity(home) if (home / CREDENTIALS).exists() else None
    if join and not credentials:
        check_invitation(credentials := Credentials.load(join), Role.SITE_INVITATION)
    site = credentials.holder.name if credentials else ""
    for line in check_tables(settings, load_dictionary(dictionary) if dictionary else None, site):
        say(line)
    if not credentials:
        say("--  the link was not tested: the site has not joined, and no --join was given")
        return
    for line in check_link(credentials):
        say(line)


@app.command()
def status(home: Home = DEFAULT_HOME) -> None:
    """Exit 0 if it is connected and has disk space, else 1."""
    if not is_locked(home) or not (home / CREDENTIALS).exists():
        raise CheckFailed(f"No daemon is running in {home}. Start it with `fedfit-site run`.")
    credentials = identity(home)
    check_room(home)
    with closing(Desk(home)) as desk:
        if is_locked(home, CONNECTED):
            check_no_shortage(home, desk)
        link, paused, restored = (desk.flag(name) for name in ("link", PAUSED, RESTORED))
        waiting, grants = len(desk.pending()), sum(each.in_force for each in desk.grants())
    if restored:
        raise CheckFailed(STOPPED)
    if not is_locked(home, CONNECTED):
        state = link if link not in ("", CONNECTED) else "not connected"
        raise CheckFailed(f"{credentials.holder.name} is {state}\n`fedfit-site check` looks for the cause.")
    say(
        f"{credentials.holder.name} is connected to {credentials.address}{', and paused' if paused else ''}.",
        f"Grants in force: {grants}",
        f"Studies waiting for approval: {waiting}",
        f"Certificate valid until {time.strftime('%Y-%m-%d', time.gmtime(credentials.holder.expires))}.",
        f"Fingerprint: {credentials.holder.fingerprint}",
    )


@app.command()
def pause(by: By = None, reason: Reason = None, home: Home = DEFAULT_HOME) -> None:
    """Release nothing until `resume`. Studies wait."""
    with office_at(home, by, reason) as office:
        office.desk.set_flag(PAUSED, "yes")  # first, since stopping must work even with a full disk
        office.record("paused")
    say("Paused. `fedfit-site resume` undoes this.")


@app.command()
def resume(by: By = None, reason: Reason = None, home: Home = DEFAULT_HOME) -> None:
    """Undo `pause`."""
    with office_at(home, by, reason) as office:
        office.record("unpaused")
        office.desk.set_flag(PAUSED, "")
    say("Resumed.")


@app.command()
def confirm_restore(by: By = None, reason: Reason = None, home: Home = DEFAULT_HOME) -> None:
    """Go on after a restore from a backup. First withdraw any grant that had been withdrawn since the backup."""
    with office_at(home, by, reason) as office:
        if not (lost := office.desk.flag(RESTORED)):
            raise BadInput("No restore has been noticed here, so there is nothing to confirm.")
        grants = [each.id for each in office.desk.grants() if each.in_force]
        office.record("restore confirmed", lost=lost, grants=grants)
        office.desk.set_flag(CONFIRMED, lost)
        office.desk.set_flag(RESTORED, "")
    say(f"Confirmed. The grants in force are: {', '.join(grants) or 'none'}.")


@app.command()
def leave(home: Home = DEFAULT_HOME) -> None:
    """Leave the consortium: the coordinator revokes this site. The log stays."""
    credentials = identity(home)
    try:
        with explained(credentials.address), dial(credentials) as channel:
            IdentityServiceStub(channel).Leave(LeaveRequest(), metadata=HEADERS, timeout=CALL_SECONDS)
    except Unreachable as error:
        raise Unreachable(f"{error}\nWith its daemon stopped, the site releases nothing in any case.") from None
    with office_at(home) as office:
        office.record("left")
    say(f"{credentials.holder.name} has left. Stop the daemon; coming back needs a new invitation.")
