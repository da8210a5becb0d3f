"""lme4's answers on the pooled rows. It needs Debian's r-cran-lme4 and r-cran-jsonlite."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd


def answers(cases):
    """For each (sites, formula, options). A patient's number is made unique to their site."""
    with tempfile.TemporaryDirectory() as scratch:
        jobs = []
        for number, (sites, formula, options) in enumerate(cases):
            pooled = pd.concat([frame.assign(site=name) for name, frame in sites.items()])
            if "id" in pooled:
                pooled["id"] = pooled["site"] + " " + pooled["id"].astype(str)
            pooled.to_csv(table := f"{scratch}/{number}.csv", index=False)
            settings = {"ml": bool(options.get("ml")), "nodes": options.get("quadrature", 1)}
            jobs.append({"table": table, "formula": formula, "family": options["family"], **settings})
        Path(scratch, "jobs.json").write_text(json.dumps(jobs))
        command = ["Rscript", Path(__file__).with_suffix(".R"), f"{scratch}/jobs.json"]
        began = time.perf_counter()
        found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return [each | {"whole": time.perf_counter() - began} for each in found]
