import uuid

import pytest

from tests.integration.kafka import running_kafka


@pytest.fixture(scope="session")
def kafka():
    """Apache Kafka, shared by all tests. One that stops it must start it again."""
    with running_kafka() as broker:
        yield broker


@pytest.fixture
def run_name():
    return f"test-{uuid.uuid4().hex[:12]}"
