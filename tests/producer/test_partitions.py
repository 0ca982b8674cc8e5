import pyarrow as pa
import pytest

from newsreel_producer.partitions import Partitioner

SIZES = {"small": 3, "large": 70, "second": 17, "third": 10}


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        (1, {0: ["third", "large", "small", "second", "large"]}),
        (2, {0: ["large", "large"], 1: ["third", "small", "second"]}),
        (9, {0: ["large", "large"], 1: ["second"], 2: ["third"], 3: ["small"]}),
    ],
)
def test_publishers_are_spread_by_size_and_keep_their_order(partitions, expected):
    events = pa.record_batch({"publisher": ["third", "large", "small", "second", "large"]})
    split = Partitioner(SIZES, partitions).split(events)
    assert {partition: part["publisher"].to_pylist() for partition, part in split} == expected
