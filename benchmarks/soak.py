"""Many sites at once, and memory over many studies, with every daemon a process: python -m benchmarks.soak

It reads memory from /proc, so it needs Linux.
"""

import argparse
import tempfile
import time
from pathlib import Path

import fedfit
from tests.deployment.processes import Processes
from tests.deployment.tables import FORMULA, NAMES, assert_pooled

# Growth allowed after the first fifth of the studies, by when caches have filled.
MOST_GROWTH_MIB = 5.0


def crowd(folder: Path, sites: int, studies: int) -> None:
    names = [f"site{number:02}" for number in range(sites)]
    with Processes(folder) as processes:
        processes.form(names)
        with fedfit.connect(processes.home) as operator:
            began = time.monotonic()
            submitted = [operator.submit(FORMULA, family="binomial") for _ in range(studies)]
            running = sum(each.state == "running" for each in operator.studies())
            fits = [operator.result(study) for study in submitted]
            seconds = time.monotonic() - began
    for fit in fits:
        assert_pooled(fit.to_dict(), names)
    print(f"{sites} sites, {studies} studies ({running} at once): all match the pooled fit, in {seconds:.1f} s")


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def endure(folder: Path, studies: int) -> None:
    samples = []
    with Processes(folder) as processes:
        processes.form(NAMES)
        print("MiB after", *(f"{name:>12}" for name in processes.running))
        for fifth in range(1, 6):
            for _ in range(studies // 5):
                with fedfit.connect(processes.home) as operator:  # a new connection each time, as the command makes
                    fit = operator.fit(FORMULA, family="binomial")
            assert_pooled(fit.to_dict())
            samples.append([resident_mib(each.pid) for each in processes.running.values()])
            print(f"{fifth * (studies // 5):>9,}", *(f"{each:>12.1f}" for each in samples[-1]), flush=True)
    growth = max(last - first for first, last in zip(samples[0], samples[-1], strict=True))
    assert growth < MOST_GROWTH_MIB, f"a daemon grew by {growth:.1f} MiB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=50)
    parser.add_argument("--at-once", type=int, default=10)
    parser.add_argument("--studies", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fedfit-soak-") as scratch:
        crowd(Path(scratch), arguments.sites, arguments.at_once)
    with tempfile.TemporaryDirectory(prefix="fedfit-soak-") as scratch:
        endure(Path(scratch), arguments.studies)
