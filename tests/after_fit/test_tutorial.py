"""The tutorial's commands, as written."""

import os
import re
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from fedfit.cli import main

ROOT = Path(__file__).parents[2]
# Bash reads the commands, and hands each to this process, which saves starting Python twenty times.
RELAY = r"""
exec 3>&1 >/dev/null
fedfit() { printf '%s\0' "$FEDFIT_HOME" "$@" >&3; echo >&3; IFS= read -rd '' out; printf %s "$out"; }
"""


def blocks(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_commands(folder, monkeypatch, capsys):
    shell = subprocess.Popen(
        ["bash", "-euc", RELAY + blocks("sh")],
        stdin=PIPE,
        stdout=PIPE,
        env=os.environ | {"TMPDIR": str(folder)},
        text=True,
    )
    with shell:
        for line in shell.stdout:
            home, *words = line.split("\0")[:-1]
            monkeypatch.setenv("FEDFIT_HOME", home)
            monkeypatch.setattr(sys, "argv", ["fedfit", *words])
            with pytest.raises(SystemExit) as ended:
                main()
            out, err = capsys.readouterr()
            assert not ended.value.code, (words, err)
            assert "Not described" not in out and "Not validated" not in out
            print(out, end="\0", file=shell.stdin, flush=True)
    assert shell.returncode == 0
    page = (folder / "report.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page) == ["Description", "Fit", "Heterogeneity", "Validation"]
    assert re.search(r"Age, years</th><td[^>]*>mean \(sd\)", page) and page.count("<img") == 3
    assert len(list((folder / "tables").iterdir())) == 4


def test_python(folder):
    exec(blocks("python"), {})  # noqa: S102
    assert (folder / "python.html").read_text().count("<h2>") == 5
