"""The coordinator's log."""

import json
import sys
from contextlib import closing, suppress
from pathlib import Path

from fedfit.cli.shared import Home, Json, StudyName, print_result
from fedfit.consortium import default_home
from fedfit.coordinator import store
from fedfit.results.kinds import presented
from fedfit_common.commands import Against, Numbers, OnlyStudy, application, show_command, verified_log, verify_command
from fedfit_common.errors import BadInput
from fedfit_common.trust.certificates import Credentials
from fedfit_common.wire import Result
lazy from fedfit.coordinator import replay as replaying
lazy from fedfit.coordinator.server import SERVER_CREDENTIALS

app = application("Read and check the coordinator's audit log.")


def _owner(home: Path) -> Credentials:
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
    folder = home or default_home()
    show_command(folder, study and _stored(folder, study)[0], numbers)


@app.command()
def replay(study: StudyName, home: Home = None, as_json: Json = False) -> None:
    """Recompute a result from the log, with no site present."""
    folder = home or default_home()
    authority = verified_log(folder, _owner)[0].authority
    id, stored = _stored(folder, study)
    result, release = replaying.replay(folder / "audit", id, authority, stored)
    if result:
        print_result(presented(result), as_json)
    elif as_json:
        print(json.dumps({"study": id, "result": None}))
    if release:
        verdict = f"Not recomputed: the log is intact and holds this result, but only fedfit {release} has its method."
    elif result:
        verdict = "Replayed: every logged request, and the result, follow from the sites' signed replies."
    else:
        verdict = f"Replayed: {id} has no result, and every logged request follows from the sites' signed replies."
    print(verdict, file=sys.stderr if as_json else sys.stdout)


def _stored(home: Path, study: str) -> tuple[str, Result | None]:
    """The id and the result of a study that may be named. The log can hold one that the store lacks."""
    if (home / store.FILE).exists():
        with closing(store.Store(home)) as studies, suppress(BadInput):
            id = studies.study(study).name
            return id, studies.result(id)
    return study, None
