import os

import pytest
from hypothesis import HealthCheck, settings

from tests.needs import SHARED, need

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def shared():
    """The folder with the real logs under `data` and their figures under `expected`."""
    need((SHARED / "data").is_dir(), "the real logs are absent; point NEWSREEL_TEST_DATA at them")
    return SHARED
