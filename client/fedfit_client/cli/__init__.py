"""The `fedfit-site` command."""

from fedfit_client.cli import deciding, running
from fedfit_client.cli.shared import DEFAULT_HOME, Home, identity
from fedfit_common import commands
from fedfit_common.commands import Against, Numbers, OnlyStudy

app = commands.application("Serve sums of a table to a fedfit coordinator. No row leaves, and no port is opened.")
app.callback()(commands.version_option)
app.add_typer(running.app)
app.add_typer(deciding.app)
audit = commands.application("Read and check this site's audit log.")
app.add_typer(audit, name="audit")


def main() -> None:
    commands.run(app)


@audit.command()
def verify(against: Against = None, home: Home = DEFAULT_HOME) -> None:
    """Check that the log is whole. No entry may be edited, removed, reordered or cut off."""
    commands.verify_command(home, identity, against)


@audit.command()
def show(study: OnlyStudy = None, numbers: Numbers = False, home: Home = DEFAULT_HOME) -> None:
    """Print who asked for what, and what left."""
    commands.show_command(home, study, numbers)
