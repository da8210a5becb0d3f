"""A consortium whose daemons are separate processes, started as their operators would start them."""

import os
import random
import socket
import subprocess
import sys
import time

import fedfit
from tests.deployment.tables import write_table

PATIENCE = 90
MODULES = {"fedfit": "fedfit", "fedfit-site": "fedfit_client"}


def is_ambient(variable):
    return variable.lower().endswith("_proxy") or variable in ("FEDFIT_HOME", "FEDFIT_SITE_HOME")


def until(condition, seconds=PATIENCE, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return found


def free_port():
    """Below the ports that the system hands out, so that it stays free while a coordinator restarts."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Processes:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "coordinator"
        self.running, self._commands = {}, {}
        self._environment = {name: value for name, value in os.environ.items() if not is_ambient(name)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.running):
            self.kill(name)

    def run(self, *words):
        options = {"cwd": self.folder, "env": self._environment, "timeout": PATIENCE}
        return subprocess.run(_command(words), capture_output=True, text=True, **options)

    def start(self, name, *words):
        """Without words, as it was last started. Its home is the folder `name`."""
        if words:
            self._commands[name] = _command([*words, "--home", self.folder / name])
        with (self.folder / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                self._commands[name], cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )

    def kill(self, name):
        process = self.running.pop(name)
        process.kill()
        process.wait()

    def terminate(self, name):
        self.running[name].terminate()
        return self.running[name].wait(PATIENCE)

    def form(self, names, *serve_flags, seconds=PATIENCE):
        """Starts a coordinator and a site for each name, and waits until all are connected."""
        self.start("coordinator", "fedfit", "serve", *(serve_flags or ["--address", f"127.0.0.1:{free_port()}"]))
        invited = self.run("fedfit", "invite", *names, "--out", "invites", "--home", self.home)
        assert invited.returncode == 0, invited.stderr
        with fedfit.connect(self.home) as operator:

            def absent():
                return {each.name for each in operator.sites() if each.state != "connected"}

            for count, name in enumerate(names, 1):
                flags = ["--join", f"invites/{name}.invite", "--data", write_table(self.folder / "tables", name)]
                flags += ["--columns", "died,visits,age,sex", "--trust", "operator", "--trust", "ada"]
                self.start(name, "fedfit-site", "run", *flags)
                if count % 4 == 0 or count == len(names):  # a few at a time, to spare a small machine
                    until(lambda started=names[:count]: absent().isdisjoint(started), seconds, 0.1)


def _command(words):
    return [sys.executable, "-m", MODULES[words[0]], *map(str, words[1:])]
