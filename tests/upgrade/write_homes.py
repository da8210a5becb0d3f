"""Wrote homes-0.1.0.tar.gz. It runs only on release 0.1.0 (commit bd7821a), from the root of that checkout.

The homes' keys are for these tests alone, and their certificates last twenty years.
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import fedfit
from tests.deployment.cluster import Cluster
from tests.deployment.tables import NAMES, write_table

SETTINGS = """format = 1
# Agreed with the ethics board.
{policy}

[tables.default]
path = "../tables/{name}.csv"
columns = "all"
"""
POLICIES = {
    "east": 'policy = "standard"',
    "north": "[policy]\nmin_cell = 4\nmax_refusals = 10\nplain_forms_only = false",
    "south": 'policy = "policy.toml"',
}

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    with Cluster(folder, lifetime=20 * 365 * 86400) as cluster:
        for name in NAMES:
            cluster.join(name)
            write_table(folder / "tables", name)
            (folder / name / "site.toml").write_text(SETTINGS.format(name=name, policy=POLICIES[name]))
            if name == "south":
                (folder / name / "policy.toml").write_text("ledger = true\nmin_rows = 12\n")
            cluster.start_site(name)
        cluster.join("ana", analyst=True)
        with fedfit.connect(folder / "ana") as ana:
            table = ana.describe("age,sex,visits", by="died")
            fit = ana.fit("died ~ age + sex", family="binomial")
            shown = {"fit": fit, "heterogeneity": ana.heterogeneity(fit), "validation": ana.validate(fit)}
            results = {name: each.to_dict() for name, each in shown.items()} | {"table": table.to_dict()}
            cluster.daemons["east"].site.desk.set_flag("paused", "yes")
            results["unfinished"] = ana.submit("visits ~ age", family="poisson")
            time.sleep(1)
    (folder / "results.json").write_text(json.dumps(results, indent=1))
    with tarfile.open(sys.argv[1], "w:gz") as archive:
        for each in sorted(folder.iterdir()):
            archive.add(each, each.name, filter=lambda member: None if "spool" in member.name else member)
