"""Random mixed models of real tables, over gRPC, beside lme4 on the pooled rows.

python -m benchmarks.mixed.random_models SHARED [--models 100]. It exits 1 if a fit's deviance is worse than lme4's.
Each model is tried under `standard`, and under `open` if the sites refuse it.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import fedfit
from benchmarks.mixed.lme4 import answers

TOLERANCE, MOST_ROUNDS = 1e-4, 15


class Source(NamedTuple):
    folder: str
    # Each outcome, with any offset, and its family.
    outcomes: dict[str, str]
    numbers: str
    others: str = ""
    # The column of the groups within sites, and what varies within them.
    group: str = ""
    within: str = ""


SOURCES = [
    Source("studies/egsingle", {"math": "gaussian", "I(math > 0)": "binomial"}, "year", "sex", "child", "year"),
    Source("studies/egsingle", {"math": "gaussian"}, "year", "sex I(year^2)", "child", "year"),
    Source("studies/respiratory", {"outcome": "binomial"}, "visit age", "treat baseline", "id", "visit"),
    Source("cases/melanoma", {"deaths": "poisson", "log(expected)": "gaussian"}, "uvb", "", "region", "uvb"),
    Source("studies/opt", {"birthweight": "gaussian", "depth_after": "gaussian"}, "age bmi depth_before", "arm"),
    Source("cases/heart", {"I(num > 0)": "binomial", "num": "poisson", "thalach": "gaussian"}, "age oldpeak", "sex"),
    Source("cases/nmes1988", {"visits": "poisson", "I(hospital > 0)": "binomial"}, "age school chronic", "gender"),
    Source("cases/lung", {"wt.loss": "gaussian", "status": "binomial"}, "age ph.karno", "sex"),
]


def draw(seed, shared):
    rng = np.random.default_rng(seed)
    source = SOURCES[seed % len(SOURCES)]
    sites = {
        path.stem: pd.read_csv(path, na_values="?") for path in sorted((shared / source.folder / "sites").glob("*.csv"))
    }
    kept = rng.permutation(list(sites))[: rng.integers(min(4, len(sites)), len(sites) + 1)]
    sites = {str(name): sites[name].rename(columns={source.group: "id"}) for name in sorted(kept)}
    outcome = str(rng.choice(list(source.outcomes)))
    slope = source.within or str(rng.choice(source.numbers.split()))
    terms = [
        slope,
        *(each for each in f"{source.numbers} {source.others}".split() if each != slope and rng.random() < 0.6),
    ]
    random = ["(1 | site)", f"(1 + {slope} | site)", f"(1 | site) + (0 + {slope} | site)"] if len(sites) > 2 else []
    if source.group:
        random += ["(1 | id)", f"(1 + {slope} | id)"]
        random += ["(1 | site/id)", f"(1 + {slope} | site) + (1 | id)", f"(1 + {slope} | site/id)"] * (len(sites) > 2)
    chosen, options = str(rng.choice(random)), {"family": source.outcomes[outcome]}
    if options["family"] == "gaussian":
        options["ml"] = bool(rng.random() < 0.4)
    elif chosen in ("(1 | site)", "(1 | id)") and rng.random() < 0.5:
        options["quadrature"] = int(rng.integers(3, 16))
    offset = ["offset(log(expected))"] if outcome == "deaths" else []
    return sites, f"{outcome} ~ {' + '.join([*terms, *offset, chosen])}", options


def fitted(sites, formula, options):
    """The policy that let it run, and the fit or the error."""
    for policy in ("standard", "open"):
        try:
            with fedfit.rehearse(sites, policy=policy) as consortium:
                return policy, consortium.fit(formula, **options)
        except fedfit.Refused:
            continue
        except fedfit.FedfitError as error:
            return policy, error
    raise AssertionError("`open` refused it")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--seeds", type=int, nargs="+", help="only these models")
    arguments = parser.parse_args()
    seeds = arguments.seeds or range(arguments.models)
    cases, tally, rounds = [draw(seed, arguments.shared) for seed in seeds], Counter(), Counter()
    for seed, case, theirs in zip(seeds, cases, answers(cases), strict=True):
        (policy, fit), about = fitted(*case), f"{seed}: {case[1]}, {case[2]}"
        tally[f"under {policy}"] += 1
        if isinstance(fit, Exception) or "error" in theirs:
            tally["no fit"] += 1
            print(
                about, f"fedfit: {fit if isinstance(fit, Exception) else 'a fit'}; lme4: {theirs.get('error', 'a fit')}"
            )
            continue
        excess = -2 * fit.llf - theirs["deviance"]
        tally["worse" if excess > TOLERANCE else "better" if excess < -TOLERANCE else "equal"] += 1
        tally["singular"] += fit.singular
        rounds[fit.rounds] += 1
        if excess > TOLERANCE or fit.rounds > MOST_ROUNDS:
            print(about, f"{fit.rounds} rounds, and a deviance {excess:+.2g} from lme4's")
    print(dict(tally), "\nFits by rounds, set-up included:", dict(sorted(rounds.items())))
    return bool(tally["worse"])


if __name__ == "__main__":
    sys.exit(main())
