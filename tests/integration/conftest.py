import uuid

import pytest

from tests.integration.kafka import running_kafka
from tests.integration.rig import Rig, Sample


@pytest.fixture(scope="session")
def kafka():
    """Apache Kafka, shared by all tests. One that stops it must start it again."""
    with running_kafka() as broker:
        yield broker


@pytest.fixture
def run_name():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture
def rig(kafka, sample, run_name, tmp_path):
    with Rig(kafka, sample, run_name, tmp_path / "out") as made:
        yield made
        print(made.outputs())  # shown when the test has failed
