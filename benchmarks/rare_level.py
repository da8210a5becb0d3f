"""Whether the totals of one honest logistic fit give the coordinator the rows of a rare factor level.

Each Hessian has a row for the level: the sum of w(x'b) x over its rows. Newton's path repeats that at several b, so
there can be more equations than the level has values. This solves them by least squares, from random starts.
"""

import argparse
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.special import expit

from fedfit.rounds.summing import Rounds
from fedfit.simulation import Simulation
from fedfit_common.wire import decode

ROWS, STARTS = 600, 20


def totals(frame: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each round's coefficients and Hessian, in the table's units. The level's column is the last."""
    seen, bases, honest = [], [], Rounds.sum

    def watched(rounds, statistic, wanted):
        bases.extend(filter(None, [rounds._basis]))
        found = honest(rounds, statistic, wanted)
        if "hessian" in found:
            back = np.array([bases[-1].original(each) for each in np.eye(bases[-1].size)]).T
            forth = np.linalg.inv(back)
            seen.append((back @ decode(statistic.evaluation.coefficients), forth.T @ found["hessian"] @ forth))
        return found

    sites = {f"s{at}": frame[at::3] for at in range(3)}
    with mock.patch.object(Rounds, "sum", watched):
        Simulation(sites, "y ~ .", family="binomial", policy="standard").fit()
    return seen


def recovered(size: int, numbers: int, random: np.random.Generator) -> bool:
    """Whether the best solution has every value of every row of the level, to a tenth of a deviation."""
    x = random.normal(size=(ROWS, numbers))
    y = random.random(ROWS) < expit(x.sum(axis=1) / np.sqrt(numbers) - 0.5)
    y[:2] = True, False
    frame = pd.DataFrame(x).add_prefix("x").assign(y=1.0 * y, rare=1.0 * (np.arange(ROWS) < size))
    rounds = totals(frame)
    B, observed = np.array([b for b, _ in rounds]), np.array([H[-1, :-1] for _, H in rounds])

    # Late rounds differ little, so their differences are brought to one size.
    changes = np.diff(np.eye(len(B)), axis=0, prepend=0)
    changes /= np.append(1, np.abs(np.diff(B, axis=0)).max(axis=1).clip(1e-9))[:, None]

    def columns_and_means(guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = np.column_stack([np.ones(size), guess.reshape(size, numbers)])
        return X, expit(B[:, :-1] @ X.T + B[:, -1:])

    def misfit(guess: np.ndarray) -> np.ndarray:
        X, m = columns_and_means(guess)
        return (changes @ ((m * (1 - m)) @ X - observed)).ravel()

    def slopes(guess: np.ndarray) -> np.ndarray:
        X, m = columns_and_means(guess)
        J = np.einsum("ki,ij,kl->kjil", m * (1 - m) * (1 - 2 * m), X, B[:, 1:-1])
        J += np.einsum("ki,jl->kjil", m * (1 - m), np.eye(numbers + 1)[:, 1:])
        return np.tensordot(changes, J, 1).reshape(-1, size * numbers)

    starts = random.normal(size=(STARTS, size * numbers))
    tries = (least_squares(misfit, each, slopes, gtol=1e-15, max_nfev=300) for each in starts)
    best = min(tries, key=lambda each: each.cost).x.reshape(size, numbers)
    return bool(np.abs(x[:size, None] - best).max(axis=2).min(axis=1).max() < 0.1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    options, sizes = parser.parse_args(), (3, 4, 5, 6, 8, 10)
    print(f"| other predictors | {' | '.join(f'{size} rows' for size in sizes)} |\n|---{'|---' * len(sizes)}|")
    for numbers in (2, 5):
        random = np.random.default_rng(numbers)
        counts = [sum(recovered(size, numbers, random) for _ in range(options.tables)) for size in sizes]
        print(f"| {numbers} | {' | '.join(map(str, counts))} |", flush=True)
