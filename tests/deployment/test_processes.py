"""The commands as separate processes."""

import json
import stat

from benchmarks import faults
from tests.deployment.processes import Processes, free_port, until
from tests.deployment.tables import NAMES, assert_pooled, write_table


def test_six_commands_then_a_restart_of_everything(tmp_path, command):
    with Processes(tmp_path) as processes:
        home, formula = processes.home, "died ~ age + sex + site"
        fit = ["fedfit", "fit", formula, "--family", "binomial", "--json", "--home", home]
        processes.start("coordinator", "fedfit", "serve", "--address", f"127.0.0.1:{free_port()}")
        invited = processes.run("fedfit", "invite", *NAMES, "--out", "invites", "--home", home)
        assert invited.returncode == 0, invited.stderr
        for name in NAMES:
            flags = ["--join", f"invites/{name}.invite", "--data", write_table(tmp_path / "tables", name)]
            processes.start(name, "fedfit-site", "run", *flags, "--columns", "died,age,sex", "--trust", "operator")
        until(lambda: command("fedfit", "sites", "--home", home).out.count("connected") == 3, pause=0.1)
        first = json.loads(processes.run(*fit).stdout)
        assert_pooled(first, NAMES, formula)
        assert first["masked"]

        for folder in ("coordinator", "invites", *NAMES):
            for path in (tmp_path / folder).rglob("*"):
                assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        for words, folder in ((["fedfit-site", "run"], tmp_path / "north"), (["fedfit", "serve"], home)):
            second = processes.run(*words, "--home", folder)
            assert second.returncode == 2 and "already running" in second.stderr

        authority = (home / "authority.json").read_bytes()
        assert [processes.terminate(name) for name in ("coordinator", "north", "south")] == [0, 0, 0]
        assert "No daemon" in command("fedfit-site", "status", "--home", tmp_path / "north", status=1).err
        processes.start("north", "fedfit-site", "run")  # no flags
        processes.start("south")  # the same flags, with the invitation spent
        processes.start("coordinator", "fedfit", "serve")
        assert json.loads(processes.run(*fit).stdout)["coefficients"] == first["coefficients"]
        assert (home / "authority.json").read_bytes() == authority
    assert not any("Traceback" in log.read_text() for log in tmp_path.glob("*.log"))


def test_a_wrong_flag_is_not_saved_and_spends_no_invitation(empty, tmp_path):
    empty.operator.invite("north").save(tmp_path / "north.invite")
    flags = ["--join", "north.invite", "--data", write_table(tmp_path, "north"), "--columns", "died,agee"]
    refused = Processes(tmp_path).run("fedfit-site", "run", *flags, "--home", "north")
    assert refused.returncode == 2 and "agee" in refused.stderr
    assert not (tmp_path / "north" / "site.toml").exists()
    assert [each.state for each in empty.operator.sites()] == ["invited"]


def test_every_kind_of_fault_leaves_the_result_alone(tmp_path):
    found = faults.run(tmp_path, len(faults.FAULTS), seed=7)
    assert [found[fault] for fault in faults.FAULTS] == [1] * len(faults.FAULTS)
    assert found["signed heads cross-checked"] > 0
