import pytest

from tests.deployment.tables import NAMES


@pytest.fixture
def ungranted(empty):
    """Three sites with default settings."""
    for name in NAMES:
        empty.add_site(name, trust=())
    return empty
