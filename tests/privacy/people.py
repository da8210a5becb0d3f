"""Generated sites, and ways to look at what they did."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import fedfit


def people(rows, seed):
    random = np.random.default_rng(seed)
    x, bmi = random.normal(size=rows), random.uniform(21, 35, rows)
    return pd.DataFrame(
        {
            "number": 1000 * seed + np.arange(rows),
            "x": x,
            "z": random.normal(size=rows),
            "bmi": bmi,
            "y": 5 + x + 0.1 * bmi + random.normal(size=rows),
            "ill": (random.random(rows) < 1 / (1 + np.exp(-x))).astype(float),
            "visits": random.poisson(3, rows),
            "group": np.resize(["p", "q", "r"], rows),
        }
    )


def consortium(*sizes):
    return {name: people(rows, seed) for seed, (name, rows) in enumerate(zip("abcdefgh", sizes, strict=False), 1)}


def with_rare_level(*sizes):
    """The last site has one row of the level r."""
    tables = consortium(*sizes)
    last = list(tables.values())[-1]
    last["group"] = ["r", *np.resize(["p", "q"], len(last) - 1)]
    return tables


def total(fit):
    """The sum of the outcome, from a model with an intercept alone."""
    return fit.n * fit.coefficients[0].estimate


@contextmanager
def refused(rule, *words):
    with pytest.raises(fedfit.Refused) as caught:
        yield
    for each in (f"`{rule}` rule", "What to do: ", *words):
        assert each in str(caught.value)
