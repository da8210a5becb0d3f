"""What a linear mixed model's totals show of one odd patient, and what the rule `group sizes` costs.

python -m benchmarks.rare_groups. The totals are M(theta) = W'W - sum over classes k of W_k'Z C_k(theta) Z'W_k, where a
class is a pattern of visits. Whoever knows the patterns can solve an honest fit's totals for each class's sums.
"""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd

import fedfit
from fedfit.simulation import Simulation
from fedfit.solvers.mixed import linear

VISITS, TABLES = 8, 10


def table(patterns, rng):
    """Three sites, with a patient for each pattern."""
    id, time = np.repeat(range(len(patterns)), [len(each) for each in patterns]), np.concatenate(patterns)
    effects = rng.standard_normal((len(patterns), 2))[id]
    rows = pd.DataFrame({"id": id, "time": time, "y": effects[:, 0] + 0.3 * effects[:, 1] * time})
    rows["y"] += rng.standard_normal(len(rows))
    return {f"s{site}": rows[rows.id % 3 == site] for site in range(3)}


def with_one_odd_patient(odd, classes, seed):
    """Patient 0 is alone in their "size", or in their "pattern" of visits. The other classes have 12 patients each."""
    rng = np.random.default_rng(seed)
    if odd == "size":
        kinds, formula = [range(size) for size in range(classes + 2, 2, -1)], "y ~ time + (1 | id)"
    else:
        every = [*combinations(range(VISITS), 4), *combinations(range(VISITS), 6)]
        kinds = [(0, 1, 2, 4, 7), (1, 2, 3, 5, 6), *(every[each] for each in rng.permutation(len(every)))][:classes]
        formula = "y ~ time + (1 + time | id)"
    return table([list(each) for each in [kinds[0], *kinds[1:] * 12]], rng), formula


def error_of_recovery(sites, formula):
    """In the square of patient 0's summed residual, against a typical one. The rule is off."""
    seen = []

    def watching(federation, problem, thetas, points=linear._points):
        seen.append((problem, found := points(federation, problem, thetas)))
        return found

    with patch.object(linear, "_points", watching):
        Simulation(sites, formula).fit()
    problem, rows = seen[0][0], pd.concat(sites.values())
    structure, b = problem.model.structure(problem.design), problem.original(problem.start)
    T = structure.inner.standardising(problem.basis)
    columns = {id: np.column_stack([np.ones(len(each)), each.time])[:, : len(T)] @ T for id, each in rows.groupby("id")}
    grams = list({(Z.T @ Z).round(9).tobytes(): Z.T @ Z for Z in columns.values()}.values())

    def weights(theta):
        factor = np.zeros(T.shape, complex)
        factor[structure.inner.free] = theta
        C = np.array([factor @ np.linalg.inv(np.eye(len(T)) + factor.T @ G @ factor) @ factor.T for G in grams])
        return np.append(-(C * (2 - np.eye(len(T))))[:, *np.tril_indices(len(T))].ravel(), 1)

    equations, totals = [], []
    for point in (*points for _, points in seen):
        equations += [
            weights(point.x).real,
            *(weights(point.x + 1e-30j * e).imag / 1e-30 for e in np.eye(len(point.x))),
        ]
        totals += [point.totals["products"][-1, -1], *point.totals["products_slopes"][:, -1, -1]]
    recovered = np.linalg.lstsq(np.array(equations), totals, rcond=1e-14)[0][0]
    own = rows[rows.id == 0]
    truth = ((own.y - b[0] - b[1] * own.time).sum() / problem.residual_deviation) ** 2
    return abs(recovered - truth) / len(own) ** 2


def is_refused(sites, formula, **options):
    try:
        Simulation(sites, formula, policy="standard", **options).fit()
    except fedfit.Refused:
        return True
    return False


def main():
    print(f"Of {TABLES} tables, those in which the odd patient is recovered to 10% with the rule off; and refused:")
    for odd, counts in (("size", (3, 12, 24)), ("pattern", (3, 12, 20, 24, 32, 48))):
        for classes in counts:
            cases = [with_one_odd_patient(odd, classes, seed) for seed in range(TABLES)]
            recovered, refused = (
                sum(error_of_recovery(*each) < 0.1 for each in cases),
                sum(is_refused(*each) for each in cases),
            )
            print(f"  by {odd}, among {classes} classes: {recovered}; {refused}", flush=True)

    print(f"Of {TABLES} tables of 300 patients, those refused for (1 | id), for (1 + time | id), and with a remedy:")
    designs = {
        "5 visits, some drop out": (lambda rng: range(min(rng.geometric(0.1), 5)), {}),
        "5 visits, 10% missed": (
            lambda rng: np.flatnonzero(rng.random(5) > [0, 0.1, 0.1, 0.1, 0.1]),
            {"fewest_rows": 4},
        ),
        "routine care, 3 visits on average": (lambda rng: rng.uniform(0, 5, rng.geometric(1 / 3)), {"most_rows": 6}),
    }
    for name, (pattern, remedy) in designs.items():
        tables = [
            table([list(pattern(rng)) for _ in range(300)], rng) for rng in map(np.random.default_rng, range(TABLES))
        ]
        tries = [("(1 | id)", {}), ("(1 + time | id)", {}), ("(1 + time | id)", remedy)]
        refused = [sum(is_refused(each, f"y ~ time + {term}", **options) for each in tables) for term, options in tries]
        print(f"  {name}: {refused}, with {remedy}", flush=True)


if __name__ == "__main__":
    main()
