"""The coordinator's systemd unit, whose capabilities are given here by setpriv, in a network of the test's own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deployment.processes import PATIENCE

UNIT = Path(__file__).parents[2] / "deploy" / "coordinator" / "fedfit-coordinator.service"
START = """
import pathlib
from fedfit.coordinator.server import Coordinator
Coordinator(pathlib.Path("home"), "127.0.0.1:443").stop()
"""

pytestmark = pytest.mark.skipif(
    subprocess.run("unshare --net setpriv --securebits=+noroot true", shell=True, capture_output=True).returncode != 0,
    reason="it needs root, unshare and setpriv",
)


def start_under(unit, folder):
    def listed(setting):
        names = " ".join(re.findall(rf"^{setting}=(.*)", unit, re.MULTILINE)).lower().split()
        return ",".join(["-all", *(name.replace("cap_", "+") for name in names)])

    ambient, bounding = listed("AmbientCapabilities"), listed("CapabilityBoundingSet")
    limits = [f"--inh-caps={ambient}", f"--ambient-caps={ambient}", f"--bounding-set={bounding}", "--no-new-privs"]
    command = ["unshare", "--net", "setpriv", "--securebits=+noroot", *limits, sys.executable, "-c", START]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


def test_the_coordinator_can_listen_on_443(tmp_path):
    started = start_under(UNIT.read_text(), tmp_path)
    assert started.returncode == 0, started.stderr


def test_a_lack_of_that_privilege_is_named(tmp_path):
    assert "needs CAP_NET_BIND_SERVICE" in start_under("", tmp_path).stderr.splitlines()[-1]
