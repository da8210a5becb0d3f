"""Fits random models to real tables under `standard`, over gRPC, and compares each with the pooled answer.

python -m benchmarks.differential [--models 800] [--more DIR]. It exits 1 if a converged fit is outside its tolerance.
"""

import argparse
import math
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import fedfit
from benchmarks.differential.answers import Gap, gap
from benchmarks.differential.models import Case, draw

# The estimates' tolerance in standard errors, and the least and most that the errors may be, as a ratio.
TOLERANCES = {
    "newton": (1e-4, 1 - 1e-6, 1 + 1e-6),
    "iterative": (1e-3, 1 - 1e-4, 1 + 1e-4),
    # The second parameter is found to 1e-5.
    "huber and negative binomial": (2e-3, 0.99, 1.01),
    # Two estimates of a density, one of them from 40 resamples.
    "quantile": (0.5, 1 / 4, 4),
    "approximate": (2, 2 / 3, math.inf),
}


def kind_of(case: Case, fit: fedfit.Fit) -> str:
    if case.options["family"] == "quantile":
        return "quantile"
    if fit.result.approximate:
        return "approximate"
    if case.options["family"] in ("huber", "negative-binomial"):
        return "huber and negative binomial"
    return "newton" if case.options["method"] == "newton" and "penalty" not in case.options else "iterative"


def outcome(case: Case) -> tuple[str, Gap | str]:
    """The kind of fit and its gap, or the kind of error and its words."""
    try:
        with fedfit.rehearse(case.sites) as sites:
            fit = sites.fit(case.formula, **case.options)
    except fedfit.FedfitError as error:
        return type(error).__name__, str(error)
    with warnings.catch_warnings(action="ignore"):
        return kind_of(case, fit), gap(case, fit)


def is_wrong(kind: str, found: Gap | str) -> bool:
    if isinstance(found, str):
        return kind not in ("NoFit", "Refused") or "internal error" in found
    distance, least, most = TOLERANCES[kind]
    return not (found.estimates <= distance and least <= math.exp(found.errors) <= most)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=800)
    parser.add_argument("--seeds", type=int, nargs="+", help="only these models")
    parser.add_argument("--more", type=Path, help="a folder with more tables, as KIND/NAME/sites/*.csv")
    parser.add_argument("--verbose", action="store_true", help="also print each error")
    options = parser.parse_args()
    gaps, errors, wrong = defaultdict(list), Counter(), 0
    for seed in options.seeds or range(options.models):
        kind, found = outcome(case := draw(seed, options.more))
        if isinstance(found, str):
            errors[kind, case.options["method"]] += 1
        else:
            gaps[kind].append(found)
        wrong += (fault := is_wrong(kind, found))
        if fault or (options.verbose and isinstance(found, str)):
            sizes = case.rows.site.value_counts().tolist()
            words = [
                seed,
                case.table,
                sizes,
                *filter(None, case.options.values()),
                kind,
                " ".join(str(found).split())[:150],
            ]
            print("WRONG" if fault else "     ", *words, flush=True)
    print("| kind | converged | furthest estimate, in errors | errors' ratio |\n|---|---|---|---|")
    for kind, found in sorted(gaps.items()):
        ratios = sorted(math.exp(each.errors) for each in found)
        print(f"| {kind} | {len(found)} | {max(found).estimates:.2g} | {ratios[0]:.7g} to {ratios[-1]:.7g} |")
    print(f"No result: {', '.join(f'{count} {method} {kind}' for (kind, method), count in sorted(errors.items()))}")
    print(f"Outside their tolerance: {wrong}")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
