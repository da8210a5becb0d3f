"""Options and records that several of the site's commands use."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from fedfit_common.errors import BadInput
from fedfit_common.trust.certificates import Credentials, Role
from fedfit_common.trust.enrolment import CREDENTIALS
lazy from fedfit_client.grants.office import Office

DEFAULT_HOME = Path("~/.fedfit-site")
Home = Annotated[
    Path,
    typer.Option(metavar="DIR", envvar="FEDFIT_SITE_HOME", callback=Path.expanduser, help="Keys, settings and logs."),
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decides, for the log. Default: your user name.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the log.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


def identity(home: Path) -> Credentials:
    if not (home / CREDENTIALS).exists():
        raise BadInput(f"No site has joined from {home}. Use `fedfit-site run --join INVITATION`, or check --home.")
    credentials = Credentials.load(home / CREDENTIALS)
    if credentials.holder.role != Role.SITE:
        raise BadInput(f"{home} is not a site's home. Give the site its own, with --home.")
    return credentials


def office_at(home: Path, by: str | None = None, reason: str | None = None) -> closing[Office]:
    return closing(Office(home, identity(home), by, reason))
