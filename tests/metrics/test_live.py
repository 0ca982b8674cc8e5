import pytest

from newsreel_metrics import series
from newsreel_metrics.live import ArmFigures, LiveMetrics
from tests.metrics.scraping import scrape


def test_a_reply_on_the_deadline_is_in_time():
    metrics = LiveMetrics("live")
    for seconds in (0.0005, 0.1, 0.1001, 7):
        metrics.time_reply(seconds)
    buckets = scrape(metrics, series.LATENCY, "_bucket")
    assert [buckets[bound,] for bound in ("0.001", "0.08", "0.1", "1.0", "+Inf")] == [1, 1, 2, 3, 4]
    assert scrape(metrics, series.LATENCY, "_sum") == {(): pytest.approx(7.2006)}


def test_an_arm_that_served_nothing_has_no_rate():
    metrics = LiveMetrics("live")
    metrics.set_arms(
        [ArmFigures("a", "p", 200, 150, 4, 0.01, 0.04), ArmFigures("b", "p", 0, 0, 0, None, None)]
    )
    assert scrape(metrics, series.LISTS_SERVED) == {("p", "a"): 200, ("p", "b"): 0}
    assert scrape(metrics, series.LIVE_CTR) == {("p", "a"): 0.02}
    assert scrape(metrics, series.LIVE_CTR_HIGH) == {("p", "a"): 0.04}
    assert scrape(metrics, series.RECOMMENDATION_RATE) == {("p", "a"): 0.75}


def test_a_publishers_name_cannot_forge_a_sample():
    name = 'köln"} 1\nnewsreel_lists_served_total{publisher="x\\'
    metrics = LiveMetrics("live")
    metrics.set_arms([ArmFigures("a", name, 5, 5, 0, 0, 0.5)])
    assert scrape(metrics, series.LISTS_SERVED) == {(name, "a"): 5}
