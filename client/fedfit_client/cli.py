"""The `fedfit-site` command."""

import logging
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from fedfit_client.release.desk import Desk
from fedfit_client.release.ledger import Ledger
from fedfit_common import commands
from fedfit_common.commands import Against, Numbers, OnlyStudy, say
from fedfit_common.errors import BadInput, CheckFailed, Unreachable
from fedfit_common.files import is_locked, lock_home, printable
from fedfit_common.trust.audit import JSON, AuditLog
from fedfit_common.trust.certificates import Credentials, Role
from fedfit_common.wire.channels import CALL_SECONDS, HEADERS, dial, explained
from fedfit_common.wire.enrolment import CREDENTIALS, check_invitation, enrol

app = commands.application("Serve sums of a table to a fedfit coordinator. No row leaves, and no port is opened.")
app.callback()(commands.version_option)
audit = commands.application("Read and check this site's audit log.")
app.add_typer(audit, name="audit")

DEFAULT_HOME = Path("~/.fedfit-site")
Home = Annotated[
    Path,
    typer.Option(metavar="DIR", envvar="FEDFIT_SITE_HOME", callback=Path.expanduser, help="Keys, settings and logs."),
]
Data = Annotated[Path | None, typer.Option(metavar="FILE", help="The table to serve as `default`.")]
Columns = Annotated[str | None, typer.Option(metavar="A,B|all", help="The columns that studies may use.")]
PolicyName = Annotated[str | None, typer.Option(help="standard (the default), strict, open or a file.")]
Join = Annotated[Path | None, typer.Option(metavar="FILE", help="The invitation. Needed at the first start.")]


def main() -> None:
    commands.run(app)


def _identity(home: Path) -> Credentials:
    if not (home / CREDENTIALS).exists():
        raise BadInput(f"No site has joined from {home}. Use `fedfit-site run --join INVITATION`, or check --home.")
    credentials = Credentials.load(home / CREDENTIALS)
    if credentials.holder.role != Role.SITE:
        raise BadInput(f"{home} is not a site's home. Give the site its own, with --home.")
    return credentials


def _desk(home: Path) -> closing[Desk]:
    _identity(home)
    return closing(Desk(home))


def _record(home: Path, event: str, **fields: JSON) -> None:
    """The operator's decisions are logged before they take effect."""
    with closing(AuditLog(home / "audit", _identity(home))) as log:
        log.append(event, fields)


@app.command()
def run(
    join: Join = None, data: Data = None, columns: Columns = None, policy: PolicyName = None, home: Home = DEFAULT_HOME
) -> None:
    """Run the site's daemon. Flags are kept in site.toml, so later starts need none."""
    from fedfit_client.daemon import Daemon
    from fedfit_client.settings import changes_settings, update_settings
    from fedfit_client.site import Site, serve_table

    stopping = commands.begin_daemon()

    def stop_when_asked(daemon: Daemon) -> None:
        stopping.wait()
        daemon.stop()

    with lock_home(home, "a site daemon"):
        if not join:
            _identity(home)
        settings = update_settings(home, data, columns, policy, save=False)
        for name in settings.tables:  # before a mistake is saved, or the invitation is spent
            try:
                serve_table(name, "", settings, home)
            except BadInput as error:
                if not (home / CREDENTIALS).exists() or changes_settings(home, data, columns):
                    raise
                logging.warning("%s", printable(f"Table {name} cannot be served for now: {error} {error.detail}"))
        update_settings(home, data, columns, policy)
        if join and (join.exists() or not (home / CREDENTIALS).exists()):
            enrol(Credentials.load(join), Role.SITE_INVITATION, home)
        with closing(Site(home, _identity(home), settings)) as site:
            site.desk.set_flag("link", "connecting")
            site.audit.append("started", {"policy": repr(settings.policy)})
            daemon = Daemon(site)
            threading.Thread(target=stop_when_asked, args=[daemon], daemon=True).start()
            daemon.run()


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
    """Test the tables, the policy and the way to the coordinator. Nothing is saved, and no invitation is spent."""
    from fedfit_client.checks import check_link, check_tables
    from fedfit_client.settings import update_settings
    from fedfit_common.dictionary import entries_of, load_dictionary

    settings = update_settings(home, data, columns, policy, save=False)
    say("ok  policy")
    for line in check_tables(settings, entries_of(load_dictionary(dictionary)) if dictionary else None):
        say(line)
    if (home / CREDENTIALS).exists():
        credentials = _identity(home)
    elif join:
        check_invitation(credentials := Credentials.load(join), Role.SITE_INVITATION)
    else:
        say("--  the link was not tested: the site has not joined, and no --join was given")
        return
    for line in check_link(credentials):
        say(line)


@app.command()
def status(home: Home = DEFAULT_HOME) -> None:
    """Exit 0 if the daemon is running and connected, otherwise 1."""
    from fedfit_client.daemon import CONNECTED

    if not is_locked(home) or not (home / CREDENTIALS).exists():
        raise CheckFailed(f"No daemon is running in {home}. Start it with `fedfit-site run`.")
    credentials = _identity(home)
    with _desk(home) as desk:
        link, paused, waiting = desk.flag("link"), desk.flag("paused"), len(desk.pending())
    if not is_locked(home, CONNECTED):
        state = link if link not in ("", CONNECTED) else "not connected"
        raise CheckFailed(f"{credentials.holder.name} is {state}\n`fedfit-site check` looks for the cause.")
    say(
        f"{credentials.holder.name} is connected to {credentials.address}{', and paused' if paused else ''}.",
        f"Studies waiting for approval: {waiting}",
        f"Certificate valid until {time.strftime('%Y-%m-%d', time.gmtime(credentials.holder.expires))}.",
        f"Fingerprint: {credentials.holder.fingerprint}",
    )


@app.command()
def pending(home: Home = DEFAULT_HOME) -> None:
    """Show the studies that wait for your decision. Says what each would release."""
    with _desk(home) as desk:
        waiting = desk.pending()
    for each in waiting:
        say(f"{each.study}, from {each.analyst}, since {time.strftime('%Y-%m-%d %H:%M', time.localtime(each.asked))}")
        say(each.words, "")
    say("Decide with `fedfit-site approve STUDY` or `deny STUDY`." if waiting else "No study is waiting.")


def _decide(home: Path, study: str, decision: str) -> None:
    with _desk(home) as desk:
        _record(home, decision, study=study, analyst=desk.find(study).analyst)
        desk.decide(study, decision)
    say(f"The study {study} is {decision}.")


@app.command()
def approve(study: str, home: Home = DEFAULT_HOME) -> None:
    """Let a waiting study run. The policy's rules on rows still apply to it."""
    _decide(home, study, "approved")


@app.command()
def deny(study: str, home: Home = DEFAULT_HOME) -> None:
    """Refuse a waiting study."""
    _decide(home, study, "denied")


@app.command()
def pause(home: Home = DEFAULT_HOME) -> None:
    """Release nothing until `resume`. Studies wait."""
    with _desk(home) as desk:
        desk.set_flag("paused", "yes")  # first, since stopping must work even with a full disk
    _record(home, "paused")
    say("Paused. `fedfit-site resume` undoes this.")


@app.command()
def resume(home: Home = DEFAULT_HOME) -> None:
    """Undo `pause`."""
    _record(home, "unpaused")
    with _desk(home) as desk:
        desk.set_flag("paused", "")
    say("Resumed.")


@app.command()
def forgive(analyst: str, home: Home = DEFAULT_HOME) -> None:
    """Clear an analyst's count of refusals. Their studies then run unattended again."""
    with _desk(home) as desk:
        _record(home, "forgiven", analyst=analyst, refusals=(count := desk.refusals(analyst)))
        desk.forgive(analyst)
    say(f"Cleared {count} refusals of {analyst}.")


@app.command()
def bindings(home: Home = DEFAULT_HOME) -> None:
    """List the groups of sites with which this one must release."""
    _identity(home)
    with closing(Ledger(home)) as ledger:
        found = ledger.bindings()
    lines = [
        f"{table}: {', '.join(sorted(each.columns))} only with {', '.join(sorted(each.sites))}" for table, each in found
    ]
    say(*lines or ["The site has no bindings."])


@app.command()
def lift(home: Home = DEFAULT_HOME) -> None:
    """Lift this site's bindings. Once all in a group have, a small site's own sums can be found by subtraction."""
    _identity(home)
    with closing(Ledger(home)) as ledger:
        _record(
            home,
            "lifted",
            bindings=[[table, sorted(each.sites), sorted(each.columns)] for table, each in ledger.bindings()],
        )
        ledger.lift()
    say("Lifted. The other sites in each group decide for themselves.")


@app.command()
def leave(home: Home = DEFAULT_HOME) -> None:
    """Leave the consortium: the coordinator revokes this site. The log and the ledger stay."""
    from fedfit_common.wire.v1.services_pb2 import LeaveRequest
    from fedfit_common.wire.v1.services_pb2_grpc import IdentityServiceStub

    credentials = _identity(home)
    try:
        with explained(credentials.address), dial(credentials) as channel:
            IdentityServiceStub(channel).Leave(LeaveRequest(), metadata=HEADERS, timeout=CALL_SECONDS)
    except Unreachable as error:
        raise Unreachable(f"{error}\nWith its daemon stopped, the site releases nothing in any case.") from None
    _record(home, "left")
    say(f"{credentials.holder.name} has left. Stop the daemon; coming back needs a new invitation.")


@audit.command()
def verify(against: Against = None, home: Home = DEFAULT_HOME) -> None:
    """Check that the log is whole. No entry may be edited, removed, reordered or cut off."""
    commands.verify_command(home, _identity, against)


@audit.command()
def show(study: OnlyStudy = None, numbers: Numbers = False, home: Home = DEFAULT_HOME) -> None:
    """Print who asked for what, and what left."""
    commands.show_command(home, study, numbers)
