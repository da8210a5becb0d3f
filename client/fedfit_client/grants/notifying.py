"""Tells the operator that something has started to wait, with the command that site.toml names."""

import logging
import subprocess
from concurrent.futures import ThreadPoolExecutor

from fedfit_common.files import printable

SECONDS = 60

log = logging.getLogger("fedfit.site")
_ONE_AT_A_TIME = ThreadPoolExecutor(1, "fedfit-notify")


def notify(command: str, line: str) -> None:
    """The line holds an analyst's words, so it goes to standard input and never into the command."""
    if command:
        _ONE_AT_A_TIME.submit(_run, command, printable(" ".join(line.split())))


def _run(command: str, line: str) -> None:
    try:
        subprocess.run(command, shell=True, input=f"{line}\n".encode(), timeout=SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("The `notify` command failed: %s", error)
