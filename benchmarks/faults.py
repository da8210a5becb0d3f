"""Studies under SIGKILL and broken links must give the undisturbed result: python -m benchmarks.faults [--studies N]

The seed fixes each fault's kind, victim and round. Its moment within the round is the machine's.
"""

import argparse
import random
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fedfit
from fedfit.coordinator.replay import replay
from fedfit_common.trust.audit import read_entries
from fedfit_common.trust.certificates import Credentials
from fedfit_common.trust.witness import cross_check
from tests.deployment.processes import PATIENCE, Processes, free_port, until
from tests.deployment.relay import Relay
from tests.deployment.tables import NAMES, assert_pooled

MODELS = [("died ~ age + sex + site", "binomial"), ("visits ~ age + sex", "poisson")]
FAULTS = ["kill a site", "kill the coordinator", "cut", "kill both", "cut one end", "stall", "stall, then cut"]


def strike(fault: str, chance: random.Random, processes: Processes, relay: Relay) -> list[str]:
    """Begins the fault, and gives the processes that it killed."""
    site = chance.choice(NAMES)
    victims = {"kill a site": [site], "kill the coordinator": ["coordinator"], "kill both": [site, "coordinator"]}
    for name in victims.get(fault, []):
        processes.kill(name)
    if fault.startswith("stall"):
        relay.flowing.clear()
    elif fault.startswith("cut"):
        relay.cut(one_end=fault == "cut one end")
    return victims.get(fault, [])


def mend(fault: str, victims: list[str], chance: random.Random, processes: Processes, relay: Relay) -> None:
    time.sleep(chance.uniform(0, 0.5))
    if fault == "stall, then cut":
        relay.cut()
    relay.flowing.set()
    for name in victims:
        processes.start(name)


def answer(fit: fedfit.Fit) -> dict[str, object]:
    """All of the result that must be the same, to the last bit."""
    own = ("study", "seconds", "bytes", "rounds", "audit_hash")  # a restart can add a round of consent
    return {name: value for name, value in fit.to_dict().items() if name not in own}


def disturb(processes: Processes, relay: Relay, analyst: fedfit.Consortium, studies: int, seed: int) -> Counter[str]:
    """Runs studies until `studies` of them have been struck before their end."""
    expected = [analyst.fit(formula, family=family) for formula, family in MODELS]
    for fit, (formula, family) in zip(expected, MODELS, strict=True):
        assert_pooled(fit.to_dict(), NAMES, formula, family)
    chance, struck = random.Random(seed), Counter[str]()
    with ThreadPoolExecutor(1) as waiter, (processes.home / "audit" / "log.jsonl").open("rb") as log:
        while struck.total() < studies:
            fault, model = FAULTS[struck.total() % len(FAULTS)], chance.randrange(len(MODELS))
            rounds, seen = chance.randrange(expected[model].to_dict()["rounds"] - 1), bytearray()
            log.seek(0, 2)
            study = analyst.submit(MODELS[model][0], family=MODELS[model][1], timeout=PATIENCE)
            result = waiter.submit(analyst.result, study)
            while seen.count(b'"event":"round"') < rounds and not result.done():
                time.sleep(0.001)
                seen += log.read()
            time.sleep(chance.uniform(0, 0.005))
            victims = strike(fault, chance, processes, relay)
            struck[fault] += b'"event":"done"' not in seen + log.read()
            mend(fault, victims, chance, processes, relay)
            assert answer(result.result()) == answer(expected[model]), f"{study} differs after: {fault}"
            until(lambda: _all_connected(analyst))
    return struck


def _all_connected(analyst: fedfit.Consortium) -> bool:
    try:
        return all(each.state == "connected" for each in analyst.sites())
    except fedfit.Unreachable:
        return False


def check_logs(folder: Path) -> Counter[str]:
    log, rounds = folder / "coordinator" / "audit", defaultdict(list)
    authority = Credentials.load(folder / "coordinator" / "credentials.json").authority
    for entry in read_entries(log):
        if entry.event == "round":
            rounds[entry.fields["study"], entry.fields["attempt"]].append(entry.fields["round"])
    for attempt, numbers in rounds.items():
        assert numbers == list(range(1, len(numbers) + 1)), f"{attempt} has rounds {numbers}"
    studies = {study for study, _ in rounds}
    for study in studies:
        replay(log, study, authority)
    found = Counter({"studies replayed": len(studies), "new attempts": len(rounds) - len(studies)})
    for name in NAMES:
        found["signed heads cross-checked"] += cross_check(folder / name / "audit", log, authority)
        releases = Counter(
            (each.fields["study"], each.fields["attempt"], each.fields["round"])
            for each in read_entries(folder / name / "audit")
            if each.fields.get("decision") == "values"
        )
        assert set(releases.values()) == {1}, f"{name} released a round twice"
    return found


def run(folder: Path, studies: int, seed: int) -> dict[str, int]:
    port = free_port()
    with Relay(port) as relay, Processes(folder) as processes:
        processes.form(NAMES, "--address", relay.address, "--listen", f"127.0.0.1:{port}")
        with fedfit.connect(processes.home) as operator:
            operator.invite("ada", analyst=True).save(folder / "ada.invite")
        fedfit.login(folder / "ada.invite", folder / "ada")
        with fedfit.connect(folder / "ada") as analyst:
            struck = disturb(processes, relay, analyst, studies, seed)
    for log in folder.glob("*.log"):
        assert "Traceback" not in log.read_text(), log.read_text()
    return {**struck, **check_logs(folder)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=105)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fedfit-faults-") as scratch:
        for what, count in run(Path(scratch), arguments.studies, arguments.seed).items():
            print(f"{count:>7,}  {what}")
    print("Every result was the undisturbed one, and every log verified.")
