"""What an honest coordinator's own totals show of single rows, where a loss has a kink."""

import numpy as np
import pandas as pd
import pytest

import fedfit
from fedfit.rounds.summing import Rounds
from fedfit_common.maths.families import huber
from fedfit_common.statistics import median_search
from fedfit_common.statistics.declaration import STATISTICS
from fedfit_common.wire import ENCODING_MASKED_256, QuantileSplit, Statistic, decode, encode
from tests.privacy.people import consortium, refused

TABLES = consortium(60, 60, 60)
ALL = pd.concat(TABLES.values(), ignore_index=True)
FORMULA, COLUMNS = "y ~ x + z + bmi", ["x", "z", "bmi"]


@pytest.fixture
def totals(monkeypatch):
    """Lists (statistic, totals, basis) as the coordinator reads them."""
    seen, bases, honest = [], {}, Rounds.sum

    def watched(rounds, statistic, wanted):
        bases[rounds] = rounds._basis or bases.get(rounds)
        found = honest(rounds, statistic, wanted)
        seen.append((statistic, {name: each.copy() for name, each in found.items()}, bases[rounds]))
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
    depart(lambda federation, problem: federation.sum(split, ["gradient"]))
    with fedfit.rehearse(TABLES) as sites, refused("statistics", "`quantile_split`"):
        sites.fit(FORMULA)


def test_hubers_exact_hessians_would_show_rows_and_soft_ones_do_not(totals, monkeypatch):
    def shown():
        rows = set()
        with fedfit.rehearse(TABLES) as sites:
            for outcome in ("y", "log(y)", "I(y^2)", "I(y^3)"):
                totals.clear()
                sites.fit(f"{outcome} ~ x + z + bmi", family="huber", se="robust")
                hessians = [found["hessian"].reshape(4, 4)[0] for _, found, _ in totals if "hessian" in found]
                rows |= rows_shown(hessians, totals[-1][2])
        return rows

    assert not shown()
    monkeypatch.setattr(huber, "SOFTNESS", 1e-9)
    monkeypatch.setattr(huber, "SOFT_BEND", huber.K)
    assert shown()


@pytest.mark.parametrize("names", ["a", "ab", "abc"])
def test_hubers_search_shows_only_the_median(totals, tap, monkeypatch, names):
    def search():
        """The first round's margins, and the counts behind them less the lower middle rank."""
        totals.clear()
        with fedfit.rehearse(TABLES) as sites:
            sites.fit(FORMULA, family="huber", sites=list(names))
        asked, found, basis = next(each for each in totals if "margins" in each[1])
        rows, request = ALL.head(60 * len(names)), asked.median_search
        b = basis.original(decode(request.coefficients))
        sizes = np.sort(np.abs(rows.y - b[0] - rows[COLUMNS] @ b[1:]))
        return found["margins"][0], np.searchsorted(sizes, decode(request.edges)[0], "right") - len(rows) / 2 + 0.25

    passed = tap()
    (first, counts), (second, _) = search(), search()
    assert (np.sign(first) == np.sign(counts)).all()
    for other in (counts, second):  # the same request, under another secret
        assert abs(np.corrcoef(np.log(np.abs([first, other])))[0, 1]) < 0.3
    searches = [request.compute for _, request, _ in passed if request.compute.statistic.HasField("median_search")]
    assert {each.encoding for each in searches} == {ENCODING_MASKED_256}
    monkeypatch.setattr(median_search, "SPREAD", 0)
    np.testing.assert_allclose(*search())


def test_a_search_in_the_clear_is_refused(monkeypatch):
    unmasked = {name: each._replace(always_masked=False) for name, each in STATISTICS.items()}
    monkeypatch.setattr("fedfit.rounds.summing.STATISTICS", unmasked)
    with fedfit.rehearse(TABLES) as sites, refused("masks"):
        sites.fit(FORMULA, family="huber", sites="a,b")
