"""How often ordinary analyses of real tables are refused, held or flagged: python -m benchmarks.honest_analyses DIR

DIR holds heart/sites (the four UCI heart tables) and lung/sites (R's `lung`, by institution). The consortium is a real
one on loopback, under `standard`, and no analysis has --complete.
"""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import fedfit
from fedfit_client.grants.flags import flags
from fedfit_common.wire import PlanEntry
from tests.deployment.cluster import Cluster

Step = Callable[[fedfit.Consortium], object]
MAIN = "age + sex + factor(cp) + trestbps + thalach + exang + oldpeak"


def logistic(terms: str, subset: str | None = None) -> Callable[[fedfit.Consortium], fedfit.Fit]:
    return lambda sites: sites.fit(f"I(num > 0) ~ {terms}", family="binomial", subset=subset)


def heart() -> dict[str, Step]:
    alone = ["age", "sex", "factor(cp)", "trestbps", "chol", "fbs", "factor(restecg)", "thalach", "exang", "oldpeak"]
    nested = ["age + sex", "age + sex + factor(cp)", "age + sex + factor(cp) + trestbps + thalach", MAIN]
    nested += [f"{MAIN} + {each}" for each in ("chol + fbs", "site", "age:sex")]
    subgroups = ["sex == 1", "sex == 0", "age >= 55", "age < 55", "exang == 1", "cp == 4"]
    small = logistic("age + sex + thalach")
    return {
        "Table 1": lambda sites: sites.describe("age,sex,trestbps,thalach,exang,oldpeak", by="num > 0"),
        "Table 1, own rows": lambda sites: sites.describe("age,sex,chol,fbs,thalach", by="num > 0", own_rows=True),
        **{terms: logistic(terms) for terms in (*alone, *nested)},
        **{subset: logistic("age + thalach + oldpeak", subset) for subset in subgroups},
        "heterogeneity": lambda sites: sites.heterogeneity(small(sites)),
        "heterogeneity, main": lambda sites: sites.heterogeneity(logistic(MAIN)(sites)),
        "validation": lambda sites: sites.validate(logistic(MAIN)(sites)),
        "leave-one-out": lambda sites: sites.validate(small(sites), leave_one_out=True),
        "leave-one-out, main": lambda sites: sites.validate(logistic(MAIN)(sites), leave_one_out=True),
    }


def lung() -> dict[str, Step]:
    def cox(terms: str, subset: str | None = None) -> Step:
        return lambda sites: sites.fit(f"Surv(time, status) ~ {terms} + strata(site)", family="cox", subset=subset)

    return {
        "Table 1": lambda sites: sites.describe("age,ph.karno,wt.loss", by="sex"),
        **{terms: cox(terms) for terms in ("age", "sex", "age + sex + ph.ecog", "age + sex + ph.ecog + wt.loss")},
        **{subset: cox("ph.ecog", subset) for subset in ("sex == 1", "sex == 2", "age >= 65", "age >= 70")},
    }


@contextmanager
def consortium(tables: Path, trust: list[str]) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="fedfit-honest-") as scratch, Cluster(Path(scratch)) as cluster:
        for path in sorted(tables.glob("*.csv")):
            cluster.add_site(path.stem, trust=trust, table=path)
        yield cluster


def outcome(step: Step, sites: fedfit.Consortium) -> str:
    try:
        result = step(sites)
    except fedfit.FedfitError as error:
        return f"{'REFUSED' if isinstance(error, fedfit.Refused) else 'FAILED'}: {str(error).splitlines()[0]}"
    left_out = [
        *(each.name for each in getattr(result, "columns", ()) if getattr(each, "suppressed", "")),
        *getattr(result, "withheld_by", ()),
        *getattr(result, "failures", ()),
        *(result.result.sites_without_rows if isinstance(result, fedfit.Fit) else ()),
    ]
    return f"ran, without {', '.join(left_out)}" if left_out else "ran"


def report(title: str, outcomes: dict[str, str]) -> None:
    print(f"{title}: {dict(Counter(each.split(':')[0].split(',')[0] for each in outcomes.values()))}")
    print("".join(f"  {name}: {each}\n" for name, each in sorted(outcomes.items()) if each != "ran"), end="")


def measure(tables: Path, steps: dict[str, Step], orders: int) -> None:
    earlier = None
    for seed in range(orders):
        with consortium(tables, ["operator"]) as cluster:
            names = random.Random(seed).sample(list(steps), len(steps)) if seed else steps
            outcomes = {name: outcome(steps[name], cluster.operator) for name in names}
            if not seed:
                plan = cluster.operator.plan()
                entries = [PlanEntry(name=each.name, study=each.analysis) for each in cluster.operator.studies()]
        if outcomes != earlier:
            report(f"under trust, order {seed + 1} of {orders}", earlier := outcomes)
    print(f"flagged alone: {sum(bool(flags([], [each], {})) for each in entries)} of {len(entries)} studies")
    print(f"flags on them all as one plan: {flags([], entries, {}) or 'none'}")
    with consortium(tables, []) as cluster:
        (path := cluster.folder / "plan.toml").write_text(plan)
        cluster.approve(proposal := cluster.operator.propose(path, detach=True), reason="a measurement")
        cluster.operator.wait(proposal)
        outcomes = {name: outcome(step, cluster.operator) for name, step in steps.items()}
    print(f"held under that plan: {sum('`held`' in each for each in outcomes.values())} of {len(steps)}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--orders", type=int, default=4, help="a report is printed for each that differs")
    options = parser.parse_args()
    for name, steps in {"heart": heart(), "lung": lung()}.items():
        print(f"{name}: {len(steps)} analyses")
        measure(options.folder / name / "sites", steps, options.orders)
