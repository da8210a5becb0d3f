"""Homes that release 0.1.0 wrote open whole, verify and reconnect."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

import fedfit
from fedfit_client.settings_file import update_settings
from fedfit_common.trust.certificates import Credentials
from tests.deployment.cluster import Cluster
from tests.deployment.tables import FORMULA, NAMES, assert_pooled


@pytest.fixture
def released(tmp_path):
    """The results that the homes hold."""
    with tarfile.open(Path(__file__).with_name("homes-0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "results.json").read_text())


def assert_holds(now, then):
    """Later releases add keys. `bindings` went with the rule that made them, and a description is now one study."""
    if isinstance(then, dict):
        for key in then.keys() - {"bindings", "studies"}:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for each in zip(now, then, strict=True):
            assert_holds(*each)
    else:
        assert now == then


def test_results_and_logs_at_rest(released, command, tmp_path):
    def coordinator(*words):
        return command("fedfit", *words, "--home", tmp_path / "coordinator")

    for kind in ("fit", "heterogeneity", "validation"):
        assert_holds(json.loads(coordinator("show", released[kind]["study"], "--json").out), released[kind])
    table = json.loads(coordinator("show", released["table"]["studies"][-1], "--json").out)
    assert (table["n"], table["by"]) == (450, "died")
    now, then = ({column["name"]: column for column in each["columns"]} for each in (table, released["table"]))
    assert_holds(now, then)
    assert "only fedfit 0.1.0" in coordinator("audit", "replay", released["fit"]["study"]).out
    assert FORMULA in coordinator("audit", "show", "--numbers").out and FORMULA in coordinator("studies").out
    coordinator("report", released["table"]["studies"][-1], released["fit"]["study"], "--out", tmp_path / "report.html")
    for name in NAMES:
        home = ["--home", tmp_path / name]
        against = ["--against", tmp_path / "coordinator"]
        assert "It agrees" in command("fedfit-site", "audit", "verify", *against, *home).out
        assert "sent, masked" in command("fedfit-site", "audit", "show", "--numbers", *home).out
        command("fedfit-site", "statement", "--out", tmp_path / "statement.html", *home)
        assert "masked numbers" in (tmp_path / "statement.html").read_text()


def test_settings_are_rewritten_once_with_the_old_ones_kept(released, tmp_path, caplog):
    before = {path: path.read_text() for path in tmp_path.glob("*/*.toml")}
    north, south = (update_settings(tmp_path / name, None, None, None).policy for name in ("north", "south"))
    assert (north.min_cell, south.min_rows) == (4, 12)
    assert "max_refusals, plain_forms_only no longer apply" in caplog.text and "ledger no longer" in caplog.text
    for path in (tmp_path / "north/site.toml", tmp_path / "south/site.toml", tmp_path / "south/policy.toml"):
        assert path.with_name(f"{path.name}.format-1").read_text() == before[path] != path.read_text()
    assert "format = 2\n# Agreed with the ethics board." in (tmp_path / "north/site.toml").read_text()
    caplog.clear()
    assert update_settings(tmp_path / "north", None, None, None).policy == north and not caplog.text


def test_they_reconnect_and_release_nothing_until_granted(released, command, tmp_path):
    ledgers = {path: path.read_bytes() for path in tmp_path.glob("*/ledger/*")}
    with Cluster(tmp_path) as cluster:
        for name in (*NAMES, "ana"):  # the old port may be taken
            path = tmp_path / name / "credentials.json"
            replace(Credentials.load(path), address=cluster.coordinator.address).save(path)
        for name in NAMES:
            cluster.start_site(name)
        with fedfit.connect(tmp_path / "ana") as ana:
            with pytest.raises(fedfit.NoFit, match="upgraded while this study ran"):
                ana.result(released["unfinished"])
            cluster.await_progress(study := ana.submit(FORMULA, family="binomial"), "who has paused it")
            command("fedfit-site", "resume", "--home", tmp_path / "east")
            cluster.await_progress(study, "each of east, north, south")
            for name in NAMES:
                command("fedfit-site", "trust", "ana", "--home", tmp_path / name)
            assert_pooled(ana.result(study).to_dict())
            brier = ana.validate(released["fit"]["study"]).figures["brier"]
            assert brier == pytest.approx(released["validation"]["brier"], rel=1e-12)
            assert ana.test(released["fit"]["study"], terms="age").records()
    for name in NAMES:
        command("fedfit", "audit", "verify", "--home", cluster.home, "--against", tmp_path / name)
    assert ledgers and all(path.read_bytes() == held for path, held in ledgers.items())
