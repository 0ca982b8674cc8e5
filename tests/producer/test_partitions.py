import pyarrow as pa
import pytest

from newsreel_producer.partitions import choose_shape, evened_out, split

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
    parts = split(events, partitions, evened_out(SIZES, partitions))
    assert {partition: part["publisher"].to_pylist() for partition, part in parts} == expected


@pytest.mark.parametrize(
    ("publishers", "workers", "given", "shape"),
    [
        (4, 1, (None, None), (1, 1)),
        (4, 3, (None, None), (3, 1)),
        (1, 4, (None, None), (1, 4)),
        (1, 20, (None, None), (1, 8)),
        (4, 4, (None, 2), (2, 2)),
        (4, 4, (2, None), (2, 2)),
        (4, 0, (None, None), (4, 1)),
        (50, 0, (None, None), (8, 1)),
    ],
)
def test_workers_go_to_publishers_first_and_then_to_groups(publishers, workers, given, shape):
    assert choose_shape(publishers, 8, workers=workers, partitions=given[0], groups=given[1]) == shape
