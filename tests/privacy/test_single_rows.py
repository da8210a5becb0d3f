"""What an honest coordinator's own totals show of single rows, where a loss has a kink."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from fedfit.coordinator.rounds import Rounds
from fedfit_common.wire.arrays import encode
from fedfit_common.wire.v1.optimisers_pb2 import QuantileSplit
from fedfit_common.wire.v1.statistics_pb2 import Statistic
from tests.privacy.people import consortium, refused

TABLES = consortium(60, 60, 60)
ALL = pd.concat(TABLES.values(), ignore_index=True)
FORMULA, COLUMNS = "y ~ x + z + bmi", ["x", "z", "bmi"]


@pytest.fixture
def totals(monkeypatch):
    """Lists (statistic, totals, basis) as the coordinator reads them."""
    seen, honest = [], Rounds.sum

    def watched(rounds, statistic, shapes):
        found = honest(rounds, statistic, shapes)
        seen.append((statistic, {name: each.copy() for name, each in found.items()}, rounds._basis))
        return found

    monkeypatch.setattr(Rounds, "sum", watched)
    return seen


def rows_shown(vectors, basis, columns=COLUMNS):
    """The rows of whose columns some difference of two of the vectors is a multiple."""
    differences = [a - b for at, a in enumerate(vectors) for b in vectors[:at] if abs(a[0] - b[0]) > 1e-9]
    guesses = [(basis.centre + basis.scale * each / each[0])[1:] for each in differences]
    rows = ALL[columns].to_numpy()
    return {row for guess in guesses for row in np.flatnonzero(np.abs(rows - guess).max(axis=1) < 1e-6)}


@pytest.mark.parametrize("published", [False, True])
def test_quantile_admm_shows_rows_so_a_site_must_allow_it(totals, published):
    options = {"family": "quantile", "tau": 0.25, "method": "admm", "published": published}
    with fedfit.rehearse(TABLES) as sites, refused("quantile admm", "`quantile_admm = true`", "--method newton"):
        sites.fit(FORMULA, **options)
    assert not totals
    if not published:
        with fedfit.rehearse(TABLES, policy={"quantile_admm": True}) as sites:
            sites.fit("y ~ x + z", **options)
        gradients = [found["gradient"] for asked, found, _ in totals if asked.HasField("quantile_split")]
        assert rows_shown(gradients, totals[-1][2], ["x", "z"])


def test_nor_does_it_run_under_another_name(depart):
    split = Statistic(quantile_split=QuantileSplit(coefficients=encode([0.0] * 4), rho=1))
    depart(lambda federation, problem: federation.sum(split, {"gradient": (4,)}))
    with fedfit.rehearse(TABLES) as sites, refused("quantile admm"):
        sites.fit(FORMULA)
