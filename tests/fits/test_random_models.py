"""A slice of the differential benchmark, on the tables that statsmodels and scikit-learn ship."""

import pytest

from benchmarks.differential.__main__ import is_wrong, outcome
from benchmarks.differential.models import draw


@pytest.mark.parametrize("first", [0, 8, 16])
def test_a_model_of_each_family(first):
    outcomes = [outcome(draw(seed)) for seed in range(first, first + 8)]
    assert not [each for each in outcomes if is_wrong(*each)]
    assert sum(not isinstance(found, str) for _, found in outcomes) >= 4
