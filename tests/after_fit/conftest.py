import pytest

import fedfit
from tests.tables_for_fits import pooled, unlike_sites

SITES = unlike_sites(3, (300, 200, 160))


@pytest.fixture(scope="module")
def sites():
    with fedfit.rehearse(SITES) as rehearsal:
        yield rehearsal


@pytest.fixture(scope="module")
def table():
    return pooled(SITES)


@pytest.fixture(scope="module")
def logistic(sites):
    return sites.fit("binary ~ x1 + x2 + g", family="binomial")
