"""fedfit, with its defaults, beside its peers: python -m benchmarks.peers [--work DIR]

It installs the peers into environments of their own under DIR, and prints ratios from this one run.
"""

import argparse
import compileall
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import fedfit
from benchmarks import workloads
from tests.deployment.relay import Relay

WORK = Path(tempfile.gettempdir()) / "fedfit-benchmarks"
# adelie needs an older NumPy than the others.
ENVIRONMENTS = {
    "peers": ["flwr==1.42.0", "glum==3.4.1", "statsmodels==0.15.0", "pyarrow"],
    "adelie": ["adelie==1.1.52", "pyarrow<21"],
}
QUIET = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "FLWR_LOG_LEVEL": "ERROR"}


def byte_compile():
    """As an install does, and as the peers are: a checkout may otherwise be compiled again at every start."""
    for package in ("client", "common", "server"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)


def peer(work, environment, *words, threads=1):
    python = work / environment / "bin/python"
    if not (ready := work / environment / "ready").exists():
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "-q", "--allow-existing", "-p", sys.executable, work / environment], check=True)
        subprocess.run(
            [*uv, "pip", "install", "-q", "--compile-bytecode", "-p", python, *ENVIRONMENTS[environment]], check=True
        )
        ready.touch()
    limits = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(threads))
    words = [str(time.time() if each is time else each) for each in words]
    driver = [python, Path(__file__).with_name("peer_drivers.py"), *words]
    done = subprocess.run(driver, env=os.environ | QUIET | limits, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def faster_peer(work, environment, *words):
    return min(
        (peer(work, environment, *words, threads=each) for each in (1, os.cpu_count())), key=lambda r: r["seconds"]
    )


def accurate_peer(work, environment, ours, tolerances, *words):
    """At the loosest tolerance that comes within 1e-6, and on one thread or all, whichever is faster."""
    for tolerance in tolerances:
        found = peer(work, environment, *words, tolerance, threads=os.cpu_count())
        if np.abs(ours - np.array(found["estimates"])).max() < 1e-6:
            break
    return min(found, peer(work, environment, *words, tolerance), key=lambda each: each["seconds"])


@contextmanager
def deployment(folder, delay=0.0):
    """A coordinator and a daemon for each table, as separate processes. `delay` is added to the sites' round trips."""
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as probe, ExitStack() as stack:
        probe.bind(("127.0.0.1", 0))
        port, home, processes = probe.getsockname()[1], Path(scratch), []
        probe.close()
        listen = address = f"127.0.0.1:{port}"
        if delay:
            relay = stack.enter_context(Relay(port))
            address, relay.delay = relay.address, delay / 2

        def start(module, *words):
            processes.append(subprocess.Popen([sys.executable, "-m", module, *words], stderr=subprocess.DEVNULL))

        try:
            start("fedfit", "serve", "--address", address, "--listen", listen, "--home", home / "hub")
            paths = sorted(folder.glob("*.parquet"))
            invite = ["invite", *(each.stem for each in paths), "--out", home, "--home", home / "hub"]
            subprocess.run([sys.executable, "-m", "fedfit", *invite], check=True, capture_output=True)
            for each in paths:
                joining = ["--join", home / f"{each.stem}.invite", "--home", home / each.stem]
                start("fedfit_client", "run", "--data", each, "--columns", "all", "--trust", "operator", *joining)
            with fedfit.connect(home / "hub") as consortium:
                while [each.state for each in consortium.sites()] != ["connected"] * len(paths):
                    time.sleep(0.1)
                yield consortium
        finally:
            for process in processes:
                process.terminate()
                process.wait()


def best(run, repeats=5):
    timed = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = run()
        timed.append(time.perf_counter() - began)
    return min(timed), result


def estimates(fit):
    return np.array([each.estimate for each in fit.coefficients])


def report(work, against, target, ours, theirs, note):
    print(
        f"| {work} | {against} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.2f} | {target} | {note} |", flush=True
    )


def gap(ours, peer_result):
    return f"{np.abs(ours - np.array(peer_result['estimates'])).max():.0e} apart"


def over_a_slow_link(data):
    print("\n| through a proxy that adds 100 ms | rounds | at most | seconds |\n|---|---|---|---|")
    for name in "SL":
        with deployment(data[name], 0.1) as sites:
            for formula, family, most in (("y ~ .", "binomial", 6), ("x1 ~ . - y", "gaussian", 3)):
                seconds, fit = best(partial(sites.fit, formula, family=family), 3)
                print(f"| {name}, {family} | {fit.rounds} | {most} | {seconds:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=WORK)
    work = parser.parse_args().work
    byte_compile()
    data = {name: workloads.write(name, work) for name in workloads.SHAPES}
    print("| work | against | fedfit | peer | times as fast | target | note |\n|---|---|---|---|---|---|---|")

    flower = {
        name: min((peer(work, "peers", "flower", data[name], time) for _ in range(2)), key=lambda r: r["cold_seconds"])
        for name in "SL"
    }
    with deployment(data["L"]) as sites:
        seconds, fit = best(lambda: sites.fit("y ~ .", family="binomial"), 6)
    note = f"{fit.rounds} rounds; {gap(estimates(fit), flower['L'])}"
    report("L, daemons running", "Flower", 2, seconds, flower["L"]["seconds"], note)
    glum = accurate_peer(work, "peers", estimates(fit), [1e-4, 1e-5, 1e-6], "glum", data["L"])
    report("L, daemons running", "glum, pooled", 8, seconds, glum["seconds"], gap(estimates(fit), glum))

    for name in "SL":
        command = [
            sys.executable,
            "-m",
            "fedfit",
            "fit",
            "y ~ .",
            "--family",
            "binomial",
            "--data",
            data[name],
            "--json",
        ]
        seconds, done = best(lambda command=command: subprocess.run(command, capture_output=True, check=True), 2)
        note = f"{json.loads(done.stdout)['rounds']} rounds"
        report(f"{name}, whole command", "Flower", 2, seconds, flower[name]["cold_seconds"], note)

    with deployment(data["tiny"]) as sites:
        short, long = (best(lambda n=n: sites.fit("y ~ x1", method="hydra", rounds=n), 3) for n in (100, 300))
    each_round = (long[0] - short[0]) / (long[1].rounds - short[1].rounds)
    report("a round, 4 sites", "Flower", 0.5, each_round, flower["S"]["round_seconds"], "ours sums a 50-row gradient")

    with deployment(data["P"]) as sites:
        seconds, fit = best(lambda: sites.fit("y ~ .", family="binomial", penalty="lasso", lambda_="path"), 3)
    path, lambdas = np.array(fit.path["estimates"]), json.dumps(fit.path["lambdas"])
    for environment, name, target, tolerances in (
        ("adelie", "adelie", 1, [1e-11, 1e-12, 1e-13, 1e-14]),
        ("peers", "glum", 3, [1e-5, 1e-6, 1e-7]),
    ):
        theirs = accurate_peer(work, environment, path, tolerances, f"{name}_path", data["P"], lambdas)
        report(
            "P, lasso path",
            f"{name}, pooled",
            target,
            seconds,
            theirs["seconds"],
            f"{fit.rounds} rounds; {gap(path, theirs)}",
        )

    with deployment(data["Q"]) as sites:
        seconds, fit = best(lambda: sites.fit("y ~ .", family="quantile", tau=workloads.TAU), 3)
    theirs = faster_peer(work, "peers", "quantreg", data["Q"])
    report(
        "Q, with errors",
        "QuantReg, pooled",
        5,
        seconds,
        theirs["seconds"],
        f"{fit.rounds} rounds; {gap(estimates(fit), theirs)}",
    )
    over_a_slow_link(data)


if __name__ == "__main__":
    main()
