"""Running a coordinator, and deciding who belongs."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import fedfit
from fedfit.cli.shared import Home
from fedfit.consortium import await_first_start, default_home
from fedfit_common.commands import begin_daemon, say
from fedfit_common.room import check_room
from fedfit_common.text import aligned
from fedfit_common.trust.certificates import check_name
lazy from fedfit.coordinator.server import Coordinator

app = typer.Typer()


@app.command()
def serve(
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where sites reach it. Needed at the first start.")
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: every interface, unless the address is loopback.")
    ] = None,
    home: Home = None,
) -> None:
    """Run the coordinator. The first start creates the consortium's authority."""
    stopping = begin_daemon()
    coordinator = Coordinator(home or default_home(), address, listen)
    logging.info("Serving at %s, from %s. Next: `fedfit invite NAME...`", coordinator.address, coordinator.home)
    stopping.wait()
    coordinator.stop()
    logging.info("Stopped.")


@app.command()
def invite(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    analyst: Annotated[bool, typer.Option("--analyst", help="Invite analysts, not sites.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write NAME.invite.")] = Path(),
    days: Annotated[float, typer.Option(help="How long it stays valid.")] = 7,
    home: Home = None,
) -> None:
    """Write a single-use invitation for each name. Hand it over as you would a password."""
    for name in names:
        check_name(name)
    await_first_start(home or default_home())
    with fedfit.connect(home) as consortium:
        joined = {each.name for each in consortium.sites() if each.state not in ("invited", "revoked")}
        for name in dict.fromkeys(names):
            consortium.invite(name, analyst=analyst, days=days).save(path := out / f"{name}.invite")
            warning = f". {name} has already joined; whoever uses this takes its place." if name in joined else ""
            say(f"Wrote {path}{warning}")
    use = "fedfit login NAME.invite" if analyst else "fedfit-site run --join NAME.invite --data TABLE --columns A,B"
    say(f"Each is valid once, for {days:g} days: {use}")


@app.command()
def login(invitation: Path, home: Home = None) -> None:
    """Join as an analyst, with an invitation."""
    credentials = fedfit.login(invitation, home)
    say(f"Logged in to {credentials.address} as {credentials.holder.name}.")
    say(f"Sites know you by your key, whose fingerprint is {credentials.holder.fingerprint}")


@app.command()
def sites(home: Home = None) -> None:
    """List the sites, and for the operator the analysts."""
    with fedfit.connect(home) as consortium:
        rows = [[each.name, each.role, each.state, each.fingerprint] for each in consortium.sites()]
    say(*aligned([["name", "role", "state", "fingerprint"], *rows]) if rows else ["Nobody has been invited yet."])
    if ((home := home or default_home()) / "authority.json").exists():  # it is the coordinator's health check
        check_room(home)


@app.command()
def revoke(name: str, home: Home = None) -> None:
    """Shut out a site or an analyst at once. Their invitations are void too."""
    with fedfit.connect(home) as consortium:
        consortium.revoke(name)
    say(f"Revoked {name}.")


@app.command()
def confirm_restore(home: Home = None) -> None:
    """Go on after a restore from a backup. First revoke again whoever had been revoked since the backup."""
    with fedfit.connect(home) as consortium:
        consortium.confirm_restore()
    say("Confirmed. The sites will now reconnect.")
