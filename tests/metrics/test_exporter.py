import re
import socket
import subprocess
from urllib.request import urlopen

import pytest

from newsreel.errors import InputError
from newsreel_metrics import exporter, series
from newsreel_metrics.exporter import export, render
from newsreel_metrics.live import LiveMetrics
from newsreel_metrics.pipeline import PipelineMetrics
from newsreel_metrics.scores import ScoreMetrics
from tests.deployment.stack import program
from tests.integration.kafka import free_ports
from tests.needs import ROOT


def everything():
    return render(PipelineMetrics("a", "gateway"), ScoreMetrics("a", ["mpseq"]), LiveMetrics("a"))


def test_every_series_is_exported_once_and_documented():
    names = sorted(one.name for one in series.ALL)
    assert sorted(re.findall(r"^# TYPE (\w+)", everything().decode(), re.MULTILINE)) == names
    manual = (ROOT / "docs/dashboards.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_names_follow_the_conventions_of_prometheus():
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=everything(), capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


def test_metrics_stay_up_while_lingering_and_ctrl_c_ends_that_quietly(monkeypatch):
    (port,) = free_ports(1)
    seen = []

    def scrape_then_interrupt(seconds):
        with urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
            seen.append((seconds, b'newsreel_rejected_events_total{run="a"} 3.0' in reply.read()))
        raise KeyboardInterrupt

    monkeypatch.setattr(exporter, "sleep", scrape_then_interrupt)
    metrics = PipelineMetrics("a", "producer")
    with export(metrics, port=port, linger=30):
        metrics.count_rejected(3)
    assert seen == [(30, True)]


def test_a_failed_run_does_not_linger(monkeypatch):
    monkeypatch.setattr(exporter, "sleep", lambda seconds: pytest.fail("lingered"))
    with pytest.raises(ZeroDivisionError), export(port=free_ports(1)[0], linger=30):
        raise ZeroDivisionError


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"127.0.0.1:{port}: Address already in use"), export(port=port):
            pass
