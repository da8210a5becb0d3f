"""The coordinator's log."""

from pathlib import Path

from fedfit.cli.shared import Home, Json, StudyName, print_result
from fedfit.consortium import default_home
from fedfit.results.kinds import presented
from fedfit_common.commands import (
    Against,
    Numbers,
    OnlyStudy,
    application,
    say,
    show_command,
    verified_log,
    verify_command,
)
from fedfit_common.errors import BadInput
from fedfit_common.trust.certificates import Credentials

app = application("Read and check the coordinator's audit log.")


def _owner(home: Path) -> Credentials:
    from fedfit.coordinator.server import SERVER_CREDENTIALS

    if not (home / SERVER_CREDENTIALS).exists():
        raise BadInput(f"{home} is not a coordinator's home. Check --home; a site's log needs `fedfit-site audit`.")
    return Credentials.load(home / SERVER_CREDENTIALS)


@app.command()
def verify(against: Against = None, home: Home = None) -> None:
    """Check that the log is whole. No entry may be edited, removed, reordered or cut off."""
    verify_command(home or default_home(), _owner, against)


@app.command()
def show(study: OnlyStudy = None, numbers: Numbers = False, home: Home = None) -> None:
    """Print the log in words."""
    show_command(home or default_home(), study, numbers)


@app.command()
def replay(study: StudyName, home: Home = None, as_json: Json = False) -> None:
    """Recompute a result from the log, with no site present."""
    from fedfit.coordinator.replay import replay

    folder = home or default_home()
    verified_log(folder, _owner)
    print_result(presented(replay(folder / "audit", study)), as_json)
    if not as_json:
        say("Replayed: every logged request, and the result, follow from the logged totals.")
