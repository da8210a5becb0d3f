"""What the two commands share: how they fail, how their daemons run, and the `audit` subcommands."""

import json
import logging
import os
import signal
import sqlite3
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
lazy from threadpoolctl import threadpool_limits

from fedfit_common import RELEASE
from fedfit_common.errors import BadInput, FedfitError, Refused
from fedfit_common.files import printable
from fedfit_common.trust.audit import read_entries, verify_log
from fedfit_common.trust.certificates import Credentials
lazy from fedfit_common.narration import narrate
lazy from fedfit_common.trust.witness import cross_check

Against = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also check it against a copy of the other end's audit folder.")
]
OnlyStudy = Annotated[str | None, typer.Argument(metavar="[STUDY]", help="Only this study's entries.")]
Numbers = Annotated[bool, typer.Option("--numbers", help="Print the numbers themselves.")]


def application(purpose: str) -> typer.Typer:
    return typer.Typer(
        help=purpose, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def run(app: typer.Typer) -> None:
    try:
        app()
    except FedfitError as error:
        _fail(error)
    except OSError as error:
        _fail(BadInput(f"{error.strerror or error}: {error.filename or 'check the disk'}"))
    except sqlite3.Error as error:
        _fail(BadInput(f"a database in the home failed: {error}. Check the disk and --home."))


def _fail(error: FedfitError) -> None:
    print(printable(f"Error: {error.message}\n{error.detail}".rstrip()), file=sys.stderr)
    if "--json" in sys.argv[1:]:
        by = error.by if isinstance(error, Refused) else {}
        rule = next(iter(by.values()), None)
        print(json.dumps({"error": {"status": error.exit_status, "message": str(error), "sites": [*by], "rule": rule}}))
    sys.exit(error.exit_status)


def say(*lines: str) -> None:
    print(printable("\n".join(lines)), flush=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"fedfit {RELEASE}")
        raise typer.Exit


def version_option(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def begin_daemon() -> threading.Event:
    """Logs to standard error, and gives an event that SIGTERM or Ctrl-C sets."""
    # A daemon's own threads fill the cores, and BLAS's would spin beside them after every call.
    threadpool_limits(1)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    os.umask(0o077)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def verified_log(home: Path, owner: Callable[[Path], Credentials]) -> tuple[Credentials, str]:
    """Raises CheckFailed unless the home's log is whole and its keeper's own."""
    credentials = owner(home)
    log = verify_log(home / "audit", credentials.authority, credentials.holder.fingerprint)
    torn = " Its last write was torn by a crash, and will be set aside at the next start." if log.torn else ""
    return (
        credentials,
        f"The log of {log.keeper.name} is intact: {log.entries:,} entries, ending in {log.head.hash}.{torn}",
    )


def verify_command(home: Path, owner: Callable[[Path], Credentials], against: Path | None) -> None:
    credentials, verdict = verified_log(home, owner)
    say(verdict)
    if against:
        folder = against / "audit" if (against / "audit").is_dir() else against
        heads = cross_check(home / "audit", folder, credentials.authority)
        if heads:
            say(f"It agrees with the log in {folder}: {heads:,} signed heads checked.")
        else:
            say(f"The log in {folder} is intact too, but the two share no round, so neither vouches for the other.")


def show_command(home: Path, study: str | None, numbers: bool) -> None:
    if not (home / "audit").is_dir():
        raise BadInput(f"{home} holds no audit log. Check --home.")
    found = False
    entries = (each for each in read_entries(home / "audit") if study in (None, each.fields.get("study")))
    for lines in narrate(entries, numbers):
        found = True
        say(*lines)
    if not found:
        raise BadInput(f"The log in {home} holds no study `{study}`. Leave the name out to see every entry.")
