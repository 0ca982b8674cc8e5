import subprocess
from pathlib import Path

import pytest

from tests.deployment.stack import program
from tests.needs import ROOT


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "config", ROOT / "prometheus/prometheus.yml"],
        ["test", "rules", Path(__file__).with_name("alert_cases.yml")],
    ],
    ids=["settings", "rules"],
)
def test_promtool_passes(arguments):
    checked = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
