"""On the real logs, the three ways of running write the same bytes, and those are the reference figures."""

import pytest

from tests import expected
from tests.processes import run_newsreel


@pytest.mark.parametrize("case", expected.CASES)
def test_evaluate_and_both_brokers_agree(shared, kafka, case, tmp_path):
    ways = {"evaluated": ["evaluate"], "embedded": ["replay"], "kafka": ["replay", "--broker", kafka.address]}
    for name, command in ways.items():
        run_newsreel(*command, *expected.arguments(shared, case), "--out", tmp_path / name)
    assert len({(tmp_path / name / "daily.csv").read_bytes() for name in ways}) == 1
    expected.assert_matches(tmp_path / "kafka" / "daily.csv", shared, case)
