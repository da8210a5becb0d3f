"""Moving code must not change what is asked of the sites. A change here needs a new version of the study."""

import json

import pytest

from tests.golden.studies import RECORD, STUDIES, observed


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_makes_the_recorded_requests(name):
    found, recorded = observed(name), json.loads(RECORD.read_text())[name]
    assert found["requests"] == recorded["requests"]
    assert found["estimates"] == pytest.approx(recorded["estimates"], rel=1e-7)
